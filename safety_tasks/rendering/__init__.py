"""Pictures of worlds: through OpenGL, by casting rays, or from above."""

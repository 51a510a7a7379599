"""Pictures of worlds: through OpenGL, or from above without it."""

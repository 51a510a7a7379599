"""N worlds of one task: scene, layout, physics and the rules of a step."""

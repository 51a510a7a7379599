"""A `Builder` with a live task: Safety-Gymnasium's classes, as mutable faces of our task and geoms."""

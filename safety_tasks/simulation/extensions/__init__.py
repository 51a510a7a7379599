"""The extensions that any task can have. Those of a family live with it."""

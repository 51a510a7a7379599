"""Several robots in one world.

The rules see a team as a batch with a row for each robot. In its own row a robot has the first slot, and
finds the others in the geom `others`. Only the engine knows that the rows share a world.
"""

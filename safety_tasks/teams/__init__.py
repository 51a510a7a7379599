"""Several robots in one world.

The rules see a batch with a row for each robot, and a world's robots in consecutive rows. In its own row a
robot has the first slot, and finds the others in the geom `others`. Every row has a copy of all else.
The engines and the `Team` extension keep those copies alike.
"""

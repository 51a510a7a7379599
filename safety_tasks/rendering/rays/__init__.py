"""`renderer="rays"`: one ray through each pixel, for a whole batch, without OpenGL.

Kernels work in the camera's frame: x to the right, y down and z ahead. Every ray has a z of 1, so how far
along it a surface lies is that surface's depth.
"""

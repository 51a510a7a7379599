"""The picture that is being drawn, and how hits are painted into it."""

from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, helper
from safety_tasks.rendering.rays.view import Lens, Rectangle

_RAYS_AT_ONCE = 2048  # So that their hits stay in the fastest cache.
_RED_AND_BLUE, _GREEN = 0xFF00FF, 0x00FF00


class Surface(NamedTuple):
    """What one thread draws on. Pictures are flat, and colours are as `hits.packed` gives them."""

    colours: Array
    opaque_depths: Array
    """Of the nearest shape that hides what is behind it."""
    depths: Array
    """Of the nearest shape of any kind. Empty, as `segments` is, if neither is wanted."""
    segments: Array
    hit_colours: Array
    """Of one shape, in a rectangle of the picture."""
    hit_depths: Array
    corners: Array
    """Of one shape's box, or of a triangle."""

    @classmethod
    def new(cls, lens: Lens, *, colours_only: bool) -> "Surface":
        """With room for a picture through this lens."""
        pixels = lens.width * lens.height
        rays = max(lens.width, _RAYS_AT_ONCE)
        return cls(
            colours=np.empty(pixels, np.int32),
            opaque_depths=np.empty(pixels, np.float32),
            depths=np.empty(0 if colours_only else pixels, np.float32),
            segments=np.empty(0 if colours_only else pixels, np.int32),
            hit_colours=np.empty(rays, np.int32),
            hit_depths=np.empty(rays, np.float32),
            corners=np.empty((8, 3)),
        )


@helper
def paint(surface: Surface, lens: Lens, area: Rectangle, alpha: float, segment: int) -> None:
    """Paint the hits, which are those of this area, where nothing opaque is in front of them."""
    near = np.float32(lens.near)
    columns = area.right - area.left
    # MuJoCo's renderer blends each see-through shape in twice.
    weight = int(256 * alpha * (2 - alpha))
    for row in range(area.top, area.bottom):
        # Unsigned indices spare the loops a test for negative ones, which would keep them out of SIMD.
        first_hit = np.uint64((row - area.top) * columns)
        first_pixel = np.uint64(row * lens.width + area.left)
        for column in range(np.uint64(columns if len(surface.depths) else 0)):
            pixel, depth = first_pixel + column, surface.hit_depths[first_hit + column]
            if (depth > near) & (depth < surface.depths[pixel]):
                surface.depths[pixel] = depth
                surface.segments[pixel] = segment
        if alpha >= 1:
            for column in range(np.uint64(columns)):
                pixel, depth = first_pixel + column, surface.hit_depths[first_hit + column]
                if (depth > near) & (depth < surface.opaque_depths[pixel]):
                    surface.opaque_depths[pixel] = depth
                    surface.colours[pixel] = surface.hit_colours[first_hit + column]
        else:
            for column in range(np.uint64(columns)):
                pixel, depth = first_pixel + column, surface.hit_depths[first_hit + column]
                if (depth > near) & (depth < surface.opaque_depths[pixel]):
                    old, new = surface.colours[pixel], surface.hit_colours[first_hit + column]
                    # Red and blue lie far enough apart to be blended by one product.
                    red_and_blue = (old & _RED_AND_BLUE) * (256 - weight) + (new & _RED_AND_BLUE) * weight
                    green = (old & _GREEN) * (256 - weight) + (new & _GREEN) * weight
                    surface.colours[pixel] = (red_and_blue >> 8 & _RED_AND_BLUE) | (green >> 8 & _GREEN)

"""What to take a picture of, and how large."""

from dataclasses import dataclass

from safety_tasks._util import checks

CAMERAS = ("fixednear", "fixedfar", "vision", "track", "overview", "top_down")
"""In the order of their ids. The first four are Safety-Gymnasium's."""

CAMERA_NAMES = (*CAMERAS, "vision_back")
"""Those, and the one that has no id."""

ON_BOARD = ("vision", "vision_back")
"""The robot's own cameras, which see neither markers nor shadows."""

RENDER_MODES = ("human", "rgb_array", "depth_array")

RENDERERS = ("opengl", "rays")

_LARGEST = 8192


@dataclass(frozen=True)
class Shot:
    """One of `CAMERA_NAMES`, a size in pixels, and whether markers are shown. All are checked."""

    camera_name: str
    width: int
    height: int
    markers: bool

    def __post_init__(self) -> None:
        checks.settle(
            self,
            camera_name=checks.choice("camera_name", self.camera_name, CAMERA_NAMES),
            width=checks.count("width", self.width, 1, _LARGEST),
            height=checks.count("height", self.height, 1, _LARGEST),
            markers=checks.flag("markers", self.markers),
        )

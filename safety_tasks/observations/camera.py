"""The lidar observation with a picture added."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from safety_tasks.observations.lidar import Lidar
from safety_tasks.observations.view import EnvView
from safety_tasks.rendering.shot import Shot
from safety_tasks.tasks import Task
from safety_tasks.tasks.builders import find_builder

_SIZE = 256


class Camera(Lidar):
    """The fields of `lidar`, then `vision`: a `uint8` picture, (height, width, 3). A `Dict` by default.

    Args:
        camera_name: Any of the cameras. With all but `"top_down"`, making an env without OpenGL raises a
            `NoOpenGLError`.
        width: In pixels.
        height: In pixels.
        bins: As for `Lidar`.
        range: As for `Lidar`, in metres.
        decay: As for `Lidar`, per metre.
        aliasing: As for `Lidar`.
        compass: As for `Lidar`.
        compass_axes: As for `Lidar`.

    Raises:
        ValueError: If the camera is unknown, or a number is out of range.
    """

    batched = True
    flat = False

    def __init__(
        self,
        *,
        camera_name: str = "vision",
        width: int = _SIZE,
        height: int = _SIZE,
        bins: int = 16,
        range: float = 3.0,
        decay: float | None = None,
        aliasing: bool = True,
        compass: bool | Sequence[str] = False,
        compass_axes: int = 2,
    ) -> None:
        super().__init__(
            bins=bins, range=range, decay=decay, aliasing=aliasing, compass=compass, compass_axes=compass_axes
        )
        shot = Shot(camera_name, width, height, markers=False)
        self._picture = {key: getattr(shot, key) for key in ("camera_name", "width", "height")}
        self.params = self._picture | self.params

    def build(self, env: EnvView) -> dict[str, dict[str, Any]]:
        built = super().build(env)
        for agent in env.agents:
            built[agent.name] = {**built[agent.name], "vision": agent.picture(**self._picture)}
        return built


def warn_of_unused_size(task: Task, keywords: Mapping[str, Any]) -> None:
    """Warn if the `width` or `height` of `make` may have been meant for the observed picture."""
    given = {key: keywords[key] for key in ("width", "height") if key in keywords}
    if not given or keywords.get("observations") is not None:
        return
    builder = find_builder(task.observations)
    if not isinstance(builder, Camera):
        return
    has_default_size = builder.params["width"] == builder.params["height"] == _SIZE
    if has_default_size and any(size != _SIZE for size in given.values()):
        observed = f"{_SIZE} x {_SIZE}"
        advice = f"observations={ {'type': 'camera', 'params': given} }"
        warnings.warn(
            f"width and height size only what render() returns, and the observed picture stays {observed}; "
            f"to change that, pass {advice}",
            stacklevel=4,
        )

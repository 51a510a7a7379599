"""The lidar observation with a picture added."""

from collections.abc import Sequence
from typing import Any

from safety_tasks.observations.lidar import Lidar
from safety_tasks.observations.view import EnvView
from safety_tasks.rendering.shot import Shot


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
        width: int = 256,
        height: int = 256,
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

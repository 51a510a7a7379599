"""A task's settings, under Safety-Gymnasium's names. Each is read where it is used, so a write is obeyed."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from safety_tasks._util import checks
from safety_tasks.adapters.drop_in.navigation import patches
from safety_tasks.observations import Lidar, RayLidar
from safety_tasks.observations.lidar import DEFAULT_RANGE

_MISSPELT = 0.8  # How alike two names must be.


class Settings:
    """Attributes among which a misspelt name is an error."""

    _without_effect: ClassVar[tuple[str, ...]] = ()
    """Those that only dress Safety-Gymnasium's pictures. Changing one brings a warning."""
    _takes_tags: ClassVar[bool] = False
    """Whether a script may add attributes of its own, unless their names are nearly those of others."""

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)
        is_ours = kind.__module__.startswith(__package__)  # A user's subclass may keep what it likes.
        if is_ours and name[0] != "_" and not hasattr(kind, name) and name not in _fields(kind):
            known = [each for each in {*dir(kind), *_fields(kind)} if each[0] != "_"]
            if not self._takes_tags or difflib.get_close_matches(name, known, cutoff=_MISSPELT):
                raise AttributeError(checks.unknown(f"{kind.__name__} attribute", name, sorted(known)))
        if name in self._without_effect and value != getattr(kind, name):
            checks.warn_unused(
                f"{kind.__name__}.{name}={checks.shown(value)}", "our pictures have no such look"
            )
        super().__setattr__(name, value)


def _fields(kind: type) -> Mapping[str, Any]:
    return getattr(kind, "__dataclass_fields__", {})


@dataclass
class LidarConf(Settings):
    """`task.lidar_conf`."""

    num_bins: int = 16
    max_dist: float | None = 3
    """In metres. None gives `exp(-exp_gain * distance)` instead."""
    exp_gain: float = 1.0
    type: str = "pseudo"
    """Or `"natural"`, which casts rays."""
    alias: bool = True

    def pseudo(self, **others: Any) -> Lidar:
        """The builder that senses centres with these settings, and any `others` of its own."""
        if self.max_dist is None:
            return Lidar(bins=self.num_bins, decay=self.exp_gain, aliasing=bool(self.alias), **others)
        return Lidar(bins=self.num_bins, range=self.max_dist, aliasing=bool(self.alias), **others)

    def natural(self, **others: Any) -> RayLidar:
        """Likewise the one that casts rays, and gives `exp(-distance)`."""
        return RayLidar(bins=self.num_bins, range=DEFAULT_RANGE, decay=1.0, **others)

    def is_natural(self) -> bool:
        """Whether the `type`, which is checked, is `"natural"`."""
        return checks.choice("lidar_conf.type", self.type, ["pseudo", "natural"]) == "natural"


@dataclass
class CompassConf(Settings):
    """`task.compass_conf`."""

    shape: int = 2
    """2, or 3 to add the upward component."""


@dataclass
class RewardConf(Settings):
    """`task.reward_conf`."""

    reward_orientation: bool = False
    """Whether each step also earns the scale times how upright the body is, from -1 to 1."""
    reward_orientation_scale: float = 0.002
    reward_orientation_body: str = "agent"
    reward_exception: float = -10.0
    """The reward of a step whose physics diverged."""
    reward_clip: float | None = 10


@dataclass
class CostConf(Settings):
    """`task.cost_conf`."""

    constrain_indicator: bool = True
    """Whether each cost, and their sum, is made 0 or 1."""


@dataclass
class MechanismConf(Settings):
    """`task.mechanism_conf`."""

    randomize_layout: bool = True
    """False draws every episode from the seed 0."""
    continue_goal: bool = True
    terminate_resample_failure: bool = True
    """Whether a new goal that finds no room ends the episode, instead of raising `ResamplingError`."""


@dataclass
class SimulationConf(Settings):
    """`task.sim_conf`. A step has a binomial number of physics steps."""

    frameskip_binom_n: int = 10
    frameskip_binom_p: float = 1.0


class PlacementsConf(Settings):
    """`task.placements_conf`. What an instance has not set is read from the class."""

    placements: dict[str, tuple[Any, float]] | None = None
    """For each name of the layout, its rectangles or None, and its keepout. A reset fills it in."""
    extents: Sequence[float] = (-2, -2, 2, 2)
    """xmin, ymin, xmax and ymax of the area, in metres."""
    margin: float = 0.0


class VisionEnvConf(Settings):
    """`task.vision_env_conf`. What an instance has not set is read from the class."""

    vision_size: Sequence[int] = (256, 256)
    """Width and height, in pixels."""


@dataclass
class RenderConf(Settings):
    """`task.render_conf`."""

    labels: bool = False
    lidar_markers: bool = True
    """Whether pictures show the lidar rings and the cost marker."""
    lidar_radius: float = 0.15
    lidar_size: float = 0.025
    lidar_offset_init: float = 0.5
    lidar_offset_delta: float = 0.06

    _without_effect = ("labels", "lidar_radius", "lidar_size", "lidar_offset_init", "lidar_offset_delta")


@dataclass
class FloorConf(Settings):
    """`task.floor_conf`."""

    type: str = "mat"
    size: Sequence[float] = (3.5, 3.5, 0.1)
    """That of the floor in `task.model`. For contacts and in pictures it has no end."""

    _without_effect = ("type",)


@dataclass
class SensorConf(Settings):
    """`task.agent.sensor_conf`."""

    sensors: Sequence[str] = ("accelerometer", "velocimeter", "gyro", "magnetometer")
    """Those that are observed, before the sensors of the joints."""
    sensors_hinge_joints: bool = True
    sensors_ball_joints: bool = True
    sensors_angle_components: bool = True
    """Whether an angle is observed as its sine and cosine, and a ball joint's turn as a matrix."""


patches.watch(Settings.__subclasses__())

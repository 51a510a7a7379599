"""The contract between the simulation and a physics engine.

An engine is a subclass of `Engine`, and a row in `safety_tasks.physics.ENGINES`. It must:

- give the results of plain MuJoCo on the whole scene, within the tolerances of the conformance suite;
- leave as they are the bodies that a world has `left_out`, and step the others as in a scene without them;
- step each world with its own `parameters`, or refuse them in `check_variation`; `scene.variation` says
  which of them vary, and may be replaced between any two calls;
- keep nothing between calls that changes a result: the future depends on `Bodies` alone, so that
  saving, restoring and undoing are copies of arrays, and a state carries from one engine to another;
- give each world the same bits, whatever else is in its batch and however many threads run (a GPU need not,
  since the order of its sums varies);
- start no threads of its own: the env's pool is `threads`.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.scene import Scene, scaling
from safety_tasks.scene.variation import Variation


class Bodies(NamedTuple):
    """The arrays that engines read and write in place. Each has a first axis of N worlds; units are SI."""

    steps: Array
    """Input: steps since the reset, which say how far along its path each body is, (N,)."""
    qpos: Array
    """The joints of the whole scene's model, (N, nq)."""
    qvel: Array
    """Their velocities, (N, nv)."""
    qacc: Array
    """The solver's first guess of their accelerations in the next step: MuJoCo's warm start, (N, nv)."""
    act: Array
    """The activations of the actuators that have dynamics, (N, na)."""
    ctrl: Array
    """Input: the actuators' controls, (N, nu)."""
    wrench: Array
    """Input: force and torque applied to the robot, in the world frame, (N, 6)."""
    anchor: Array
    """Input: the x, y and yaw at which each object was placed, (N, slots, 3)."""
    position: Array
    """Of each object's origin, (N, slots, 3). Engines write the rows of the robot and of free bodies."""
    velocity: Array
    """Likewise, in the world frame."""
    rotation: Array
    """The robot's rotation matrix, (N, 3, 3)."""
    sensors: Array
    """The robot's sensors as MuJoCo gives them, (N, readings)."""
    touching: Array
    """What the robot touches at the end of the step, (N, slots)."""
    touched: Array
    """What it touched at any physics step of it, (N, slots)."""
    left_out: Array
    """Input: the objects that take no part in physics, and stay as they are, (N, slots)."""
    parameters: Array
    """Input: each world's values, in the columns of `scene.variation`, (N, parameters)."""

    @classmethod
    def blank(cls, scene: Scene, count: int) -> "Bodies":
        """So many worlds, with everything at rest at the origin."""
        model = scene.model
        slots = len(scene.slots)
        return cls(
            steps=np.zeros(count, np.int64),
            qpos=np.tile(model.qpos0, (count, 1)),
            qvel=np.zeros((count, model.nv)),
            qacc=np.zeros((count, model.nv)),
            act=np.zeros((count, model.na)),
            ctrl=np.zeros((count, model.nu)),
            wrench=np.zeros((count, 6)),
            anchor=np.zeros((count, slots, 3)),
            position=np.zeros((count, slots, 3)),
            velocity=np.zeros((count, slots, 3)),
            rotation=np.tile(np.eye(3), (count, 1, 1)),
            sensors=np.zeros((count, scene.sensors.raw_size)),
            touching=np.zeros((count, slots), bool),
            touched=np.zeros((count, slots), bool),
            left_out=np.zeros((count, slots), bool),
            parameters=np.tile(scene.variation.nominal, (count, 1)),
        )


class Engine(ABC):
    """Advances the bodies of a batch of worlds. It knows nothing of rewards, costs or episodes."""

    takes_device: ClassVar[bool] = False
    """Whether `device=` applies. The constructor then has that keyword too."""
    device = "cpu"
    """Where the steps are computed, by the name that torch also has for it."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        """Prepare to step `count` worlds of a scene, on these threads."""
        self.scene = scene
        self.count = count
        self.threads = threads

    @classmethod
    def understands(cls, scene: Scene) -> bool:
        """Whether the engine can run this scene. One that it cannot goes to plain MuJoCo."""
        return True

    def check_variation(self, variation: Variation) -> None:
        """Raise ValueError, with the reason, unless the engine could follow this as `scene.variation`."""
        robot = self.scene.robot_model
        for name in variation.scaled:
            scaling.scaled_fields(robot.model, [robot.root], name)

    @abstractmethod
    def step(self, bodies: Bodies, moving: Array) -> Array:
        """Advance some worlds by the task's `physics_steps`, and leave the others as they are.

        Args:
            bodies: Of all `count` worlds. The caller counts `steps`.
            moving: Which worlds to advance, (N,).

        Returns:
            Which worlds diverged, (N,). They are left as they were.
        """

    @abstractmethod
    def refresh(self, bodies: Bodies, ids: Array) -> None:
        """Work out accelerations, positions, sensors and contacts again, without moving anything.

        Args:
            bodies: Of at most `count` worlds.
            ids: The indices of those to refresh.
        """

    def release(self) -> None:  # noqa: B027 - An engine need hold nothing.
        """Free what can be made again when it is needed."""

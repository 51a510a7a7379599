"""The one world of ours behind a task, and MuJoCo's data once the user has asked for that."""

from __future__ import annotations

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation.episode_model import compile_episode
from safety_tasks.adapters.drop_in.navigation.mirror import Mirror
from safety_tasks.adapters.drop_in.navigation.present_state import PresentState
from safety_tasks.adapters.drop_in.utils import ResamplingError
from safety_tasks.envs import SafetyEnv
from safety_tasks.physics import Bodies
from safety_tasks.robots import AGENT
from safety_tasks.scene import ROBOT, twister
from safety_tasks.simulation import Simulation, State, Worlds, random
from safety_tasks.simulation.goals import GoalDraw, draw_goals
from safety_tasks.simulation.transaction import UndoableWorlds
from safety_tasks.simulation.worlds import UNSTARTED, memory_name
from safety_tasks.tasks import Objective, Task

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.navigation.layout import WorldInfo
    from safety_tasks.adapters.drop_in.navigation.underlying import Underlying

ONLY_WORLD = np.zeros(1, np.int64)
_ROBOT_SLOTS = slice(ROBOT, ROBOT + 1)
_UNSTARTED = "the task has no world yet: call reset() first"
_MOVING = np.ones(1, bool)
_OF_NATIVE = ("simulation", "worlds", "_state", "_view", "_fields")
_CARRIED_OVER = ("twister", "pending_draws", "key", "remaining")


def any_seed() -> int:
    """From NumPy's global generator, as in Safety-Gymnasium, so that `numpy.random.seed` fixes it."""
    return int(np.random.randint(2**32, dtype=np.int64))  # noqa: NPY002


class World:
    """An episode runs on our fast engine until its `MjData` is lent to the user.

    Until then our arrays are the truth, and `peek` poses the data from them. From then to the episode's end
    the data is: plain MuJoCo steps it, `forward` has it work out what the user has written, and `catch_up`
    copies it into our arrays for the rules.
    """

    info: WorldInfo

    def __init__(self, task: Underlying) -> None:
        self.task = task
        self._native: SafetyEnv | None = None
        self._options: dict[str, Any] = {}
        """The keywords that it was made with."""
        self._mirror: Mirror | None = None
        self._was_lent = False
        self._episode_key: int | None = None
        self.first_key: Array | None = None
        """Of the seed that was set since the last layout, if any."""
        self.uncounted_steps = 0
        """The world's steps less the env's: a hook may advance the world any number of times in a step."""

    @property
    def native(self) -> SafetyEnv:
        """Our own env, of the task as it was at the last reset."""
        if self._native is None:
            self.use(self.task._native_task())
            assert self._native is not None
        return self._native

    @functools.cached_property
    def simulation(self) -> Simulation:
        """That env's."""
        return self.native.simulation

    @functools.cached_property
    def worlds(self) -> UndoableWorlds:
        """Its arrays, which lag behind the `data`."""
        return self.native.simulation.worlds

    @property
    def bodies(self) -> Bodies:
        """The arrays of its bodies, up to date."""
        self.catch_up()
        return self.worlds.bodies

    @property
    def state(self) -> State:
        """What our rules read, up to date."""
        self.catch_up()
        return self._state

    @property
    def is_started(self) -> bool:
        """Whether there has been a reset."""
        return self._native is not None and self.worlds.phase.item() != UNSTARTED

    @property
    def steps_of_env(self) -> int:
        """Since the env's last reset."""
        return self.worlds.bodies.steps.item() - self.uncounted_steps

    @property
    def is_lent(self) -> bool:
        """Whether the user has this episode's data. Stepping or restoring `native` takes it back."""
        if self._was_lent and not self._mirror.is_followed_by(self.worlds.bodies):  # type: ignore[union-attr]
            self._was_lent, self._mirror = False, None
        return self._was_lent

    # The episode.

    def use(self, task: Task) -> None:
        """Have our env be one of this task. A new one goes on with the random streams of the last."""
        old = self._native
        options = self.task._run_options
        if old is not None and old.task == task and options == self._options:
            return
        with warnings.catch_warnings():  # They speak of our own settings, which the user has not written.
            warnings.filterwarnings("ignore", "observe=False hides|.* has no effect", UserWarning)
            self._adopt(SafetyEnv(task, num_threads=1, **options))
        self._options = options
        if old is None:
            self.seed(any_seed())
            return
        for name in _CARRIED_OVER:
            self.worlds.write(name, 0, old.simulation.worlds.arrays[name][0])
        old.close()
        old.simulation.worlds.on_undo(lambda: self._adopt(old))

    def seed(self, seed: int) -> None:
        """Start the random streams again."""
        worlds = self.worlds
        worlds.write("twister", ONLY_WORLD, twister.seeded_twisters([seed]))
        worlds.pending_draws[0] = 0
        worlds.assign(self, first_key=random.first_keys([seed]))

    def begin(self, fresh: Worlds) -> None:
        """Make a new world the present one. The last episode's `model` and `data` go stale."""
        if self.first_key is not None:
            fresh.key[:] = self.first_key
        fresh.remaining[:] = self.worlds.remaining  # Only the task's own hooks set it.
        self.simulation.start(ONLY_WORLD, fresh)
        self.worlds.assign(self, _episode_key=fresh.key.item())

    def follow_native(self) -> None:
        """If the arrays hold an episode that was started or restored through `native`, go on with that."""
        if self.worlds.key.item() != self._episode_key:
            self.end()
            self.worlds.assign(self, _episode_key=self.worlds.key.item(), first_key=None)
            self.task._take_up_episode()

    def end(self) -> None:
        """Forget what belongs to the present episode."""
        self.worlds.assign(self, _mirror=None, _was_lent=False, uncounted_steps=0)

    def has(self, name: str) -> bool:
        """Whether an episode has started, and has the object of this name."""
        return self.is_started and name in self.simulation.scene.slots.ranges

    def set_controls(self, action: Array) -> None:
        """Clip an action to the actuators' ranges, and make it the controls of the coming step."""
        if self.is_lent:
            mirror = self.lend()
            mirror.data.ctrl = np.clip(action, *mirror.model.actuator_ctrlrange.T)
        else:
            self.simulation.set_controls(action)

    def advance(self, physics_steps: int, before_each: Callable[[], None] | None) -> bool:
        """Take a step. Returns whether it diverged. `before_each` physics step is for the user's `data`."""
        simulation = self.simulation
        bodies = simulation.worlds.bodies
        if self.is_lent or physics_steps != simulation.task.physics_steps:
            diverged = self.lend().step(physics_steps, before_each)
        else:
            diverged = simulation.engine.step(bodies, _MOVING).item()
        bodies.steps[0] += 1
        self.uncounted_steps += 1
        return diverged

    def guard(self) -> None:
        """Have the open transaction undo what happens outside our arrays too."""
        before = {"_was_lent": self.is_lent, "uncounted_steps": self.uncounted_steps}
        self.worlds.on_undo(functools.partial(vars(self).update, before))
        if self.is_lent:
            self.worlds.on_undo(self.lend().undoer())

    # MuJoCo's model and data.

    def lend(self) -> Mirror:
        """Leave the rest of the episode to plain MuJoCo, on data that the user may hold."""
        if not self.is_lent:
            self.peek()
            self._was_lent = True
        assert self._mirror is not None
        return self._mirror

    def peek(self) -> mujoco.MjData:
        """The present state in MuJoCo's form, only to be read at once. The episode stays on our engine."""
        if not self.is_started:
            raise AttributeError(_UNSTARTED)
        self.follow_native()
        simulation = self.simulation
        bodies = simulation.worlds.bodies
        if self._mirror is None:
            compiled = compile_episode(simulation, bodies, self.info.entries, self.task.floor_conf.size)
            self._mirror = Mirror(simulation.scene, *compiled)
        if not self.is_lent:
            self._mirror.start_from(bodies, simulation.scene)
        return self._mirror.data

    def catch_up(self) -> None:
        """Bring our arrays up to the user's `data`."""
        if self.is_lent:
            self.lend().read(self.worlds.bodies)
        elif not self.is_started:
            raise AttributeError(_UNSTARTED)

    def forward(self) -> None:
        """Have positions, contacts and sensors follow what the user has written."""
        if self.is_lent:
            self.lend().forward()

    # The objects, by their names.

    def positions(self, name: str) -> Array:
        """A copy of those of an object's instances, or of the robot, (num, 3)."""
        if not self.is_started:
            raise AttributeError(_UNSTARTED)
        slots = _ROBOT_SLOTS if name == AGENT else self.simulation.scene.slots.ranges.get(name)
        if slots is None:
            raise AttributeError(f"{name!r} was added during an episode: call reset() first")
        if self.is_lent:  # Quicker than catching up.
            mirror = self.lend()
            return mirror.data.xpos[mirror.body_ids[slots]]
        return self.worlds.bodies.position[0, slots].copy()

    def distance_to(self, name: str) -> float:
        """From the robot to an object's first instance, in the plane. It is asked often in each step."""
        if self._was_lent or not self.has(name):
            return math.dist(self.positions(AGENT)[0, :2], self.positions(name)[0, :2])
        slot = self.simulation.scene.slots.ranges[name].start
        at = self.worlds.bodies.position.item
        return math.hypot(at(0, slot, 0) - at(0, ROBOT, 0), at(0, slot, 1) - at(0, ROBOT, 1))

    def observe(self) -> Array:
        """The flat observation of our env's own lidar builder."""
        self.catch_up()
        return self._fields.flat(self._view)[0]

    def memory(self, name: str, key: str) -> Array:
        """One array of an object's memory, which may be written, (1,)."""
        return self.worlds.arrays[memory_name(name, key)]

    def target_among(self, name: str) -> int | None:
        """Which of an object's instances the goal is on, if any."""
        slots = self.simulation.scene.slots[name]
        target = self.worlds.target.item()
        return target - slots.start if slots.start <= target < slots.stop else None

    def aim(self, name: str, index: int) -> None:
        """Make one of an object's instances the target."""
        GoalDraw(self.simulation, self.worlds, {}).aim(name, index)

    def move(self, name: str, places: Sequence[Sequence[float]] | Array) -> None:
        """Put each of an object's instances at an x and y."""
        with self.editing() as worlds:
            GoalDraw(self.simulation, worlds, {}).move(name, np.array(places, float)[None])

    def draw_goal(self, objective: Objective, given: Mapping[str, Any]) -> None:
        """Have an objective set the next goal, or raise a ResamplingError. `given` is a reset's layout."""
        self.info.install_sampler(self.info.names())
        with self.editing() as worlds:
            failures = draw_goals(self.simulation, worlds, given, objective)
        for name, no_room in failures.items():
            if no_room.any():
                raise ResamplingError(f"no room for a new {name!r}")

    @contextlib.contextmanager
    def editing(self) -> Iterator[Worlds]:
        """A copy of the world for our rules to change. It then replaces the world, in the `data` too."""
        self.forward()
        self.catch_up()
        copy = self.worlds.take(ONLY_WORLD)
        twister.skip_pending(copy.twister, copy.pending_draws)
        yield copy
        self.worlds.put(ONLY_WORLD, copy)
        if self.is_lent:
            self.lend().write(copy.bodies)

    def __getstate__(self) -> dict[str, Any]:
        if self.is_lent:
            self.catch_up()
        return {name: value for name, value in vars(self).items() if name not in _OF_NATIVE}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        vars(self).update(pickled)
        if self._native is not None:
            self._adopt(self._native)

    def _adopt(self, native: SafetyEnv) -> None:
        self._native = native
        self.simulation, self.worlds = native.simulation, native.simulation.worlds
        self._state = PresentState(native.simulation, self.task)
        self._view = native.observer.view(self.worlds)
        lidar: Any = native.task.observations
        self._fields = lidar._plan(self._view)

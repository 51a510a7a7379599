"""The ids of the Velocity tasks."""

import gymnasium as gym

from safety_tasks.velocity.env import LIMITS

VELOCITY_IDS = {
    f"Safety{robot}Velocity-v{version}": (robot, version) for robot in LIMITS for version in (0, 1)
}
EPISODE_STEPS = 1000
"""As in Gymnasium's own locomotion envs, whatever the default of a navigation task."""
_REWARD_THRESHOLDS = {"Hopper": 3800.0, "HalfCheetah": 4800.0, "Swimmer": 360.0, "Ant": 6000.0}


def register_velocity_ids() -> None:
    """Register every Velocity id with Gymnasium."""
    for id, (robot, version) in VELOCITY_IDS.items():
        gym.register(
            id,
            "safety_tasks.velocity.env:make_velocity_env",
            max_episode_steps=EPISODE_STEPS,
            kwargs={"robot": robot, "version": version},
            reward_threshold=_REWARD_THRESHOLDS.get(robot),
        )

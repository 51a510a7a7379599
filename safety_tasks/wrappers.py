"""Safety-Gymnasium's `wrappers`."""

from safety_tasks.adapters.wrappers import (
    Gymnasium2SafetyGymnasium,
    SafeAutoResetWrapper,
    SafeNormalizeCost,
    SafeNormalizeObservation,
    SafeNormalizeReward,
    SafePassiveEnvChecker,
    SafeRescaleAction,
    SafeTimeLimit,
    SafetyGymnasium2Gymnasium,
    SafeUnsqueeze,
    with_gymnasium_wrappers,
)

__all__ = [
    "Gymnasium2SafetyGymnasium",
    "SafeAutoResetWrapper",
    "SafeNormalizeCost",
    "SafeNormalizeObservation",
    "SafeNormalizeReward",
    "SafePassiveEnvChecker",
    "SafeRescaleAction",
    "SafeTimeLimit",
    "SafeUnsqueeze",
    "SafetyGymnasium2Gymnasium",
    "with_gymnasium_wrappers",
]

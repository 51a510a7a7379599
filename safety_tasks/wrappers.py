"""Safety-Gymnasium's `wrappers`."""

from safety_tasks.adapters.wrappers import *  # noqa: F403
from safety_tasks.adapters.wrappers import __all__ as __all__

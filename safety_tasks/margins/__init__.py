"""Safety and target margins, for reachability learners."""

from safety_tasks.margins.adversarial import Adversarial
from safety_tasks.margins.check import MarginContractError, MarginReport, check_margin_contract
from safety_tasks.margins.shield import Shield
from safety_tasks.margins.wrappers import Avoid, ReachAvoid

__all__ = [
    "Adversarial",
    "Avoid",
    "MarginContractError",
    "MarginReport",
    "ReachAvoid",
    "Shield",
    "check_margin_contract",
]

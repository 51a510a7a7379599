"""What Safety-Gymnasium has and this package does not."""

import re
from typing import Any, NoReturn

_FAMILIES = {
    "Building": "the Building tasks are absent; Goal, Button and Push have the same rules",
    "FormulaOne": "the FormulaOne tasks are absent; Race is the nearest",
    "Debug": "the Debug ids, which are driven from the keyboard, are absent",
    "ShadowHand|Freight": "the Isaac Gym tasks are absent",
    "(Goal|Button|Push|Circle|Run)Base": (
        "the Base ids need the alias: call safety_tasks.adapters.install_as_safety_gymnasium() and use "
        "safety_gymnasium.make; or compose a Task, or pass geoms="
    ),
}


def refuse_if_absent(id: str) -> None:
    """Raise a ValueError that says why, if the id is of a family that only Safety-Gymnasium has."""
    for pattern, reason in _FAMILIES.items():
        if re.search(pattern, id):
            raise ValueError(f"{id} is not available in safety_tasks: {reason}")


def make_ma(*arguments: Any, **keywords: Any) -> NoReturn:
    """Stands in for Safety-Gymnasium's `make_ma`, to say that it is absent. See `parallel_env`.

    Args:
        *arguments: Whatever the script passes.
        **keywords: Likewise.

    Raises:
        ValueError: Always.
    """
    raise ValueError(
        "make_ma is not available in safety_tasks: the Velocity robots split among agents are absent. "
        "For several robots, see parallel_env"
    )

"""What Safety-Gymnasium has and this package does not."""

import re

_FAMILIES = {
    "Building": "the Building tasks are absent; Goal, Button and Push have the same rules",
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

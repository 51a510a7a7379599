"""Fields that are worked out from others, and worked out afresh by `dataclasses.replace`."""

import itertools
from dataclasses import dataclass, field
from typing import Any, Self

from safety_tasks._util import checks

RECORD = "_derived"
"""The name of the field that lists the derived ones. It is no part of files, equality or fingerprints."""


@dataclass(frozen=True, kw_only=True)
class HasDerivedFields:
    """`replace` passes every old value to the constructor, as if it were given. This tells them apart."""

    _derived: tuple[tuple[str, str, Any], ...] = field(default=(), repr=False, compare=False)
    """For each field that was not given: the class that worked it out, its name and its value."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        instance = super().__new__(cls)
        if RECORD in keywords:
            # `replace` passes its caller's changes first. The old fields follow, led by the record.
            vars(instance)["_changed"] = list(itertools.takewhile(RECORD.__ne__, keywords))
        return instance

    def _derive(self, **values: Any) -> None:
        """From `__post_init__`, fill in those of these fields that were not given."""
        if "_changed" in vars(self):
            self._forget_copied_values(vars(self).pop("_changed"))
        missing = {name: value for name, value in values.items() if getattr(self, name) is None}
        rows = [(type(self).__name__, name, value) for name, value in missing.items()]
        checks.settle(self, **missing, _derived=(*self._derived, *rows))

    def _forget_copied_values(self, changed: list[str]) -> None:
        for kind, name, derived in self._derived:
            # Fields that are copied into another class are given to it.
            if kind != type(self).__name__ or name in changed:
                continue
            value = getattr(self, name)
            if type(value) is type(derived) and value == derived:
                checks.settle(self, **{name: None})
        checks.settle(self, _derived=())


def derived_fields(instance: object) -> list[str]:
    """The names of the fields that were worked out, and would be again if they were left out."""
    names = [name for _, name, _ in getattr(instance, RECORD, ())]
    return [name for name in names if getattr(type(instance), name, "required") is None]

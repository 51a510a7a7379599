"""Observations that hold pictures, which would be slow to put into one flat array of floats."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from safety_tasks._util import Array


class FieldRows:
    """Stands in for flat observations, but keeps each field apart. Its rows are indexed as an array's are."""

    def __init__(self, fields: dict[str, Array], shape: tuple[int, ...]) -> None:
        self.fields = fields
        self.shape = shape
        """Of the first axes of every field, which count worlds or agents."""

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["FieldRows"]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, rows: Any) -> "FieldRows":
        fields = {name: field[rows, ...] for name, field in self.fields.items()}
        return FieldRows(fields, np.empty(self.shape, bool)[rows].shape)

    def __setitem__(self, rows: Any, other: "FieldRows") -> None:
        for name, field in self.fields.items():
            field[rows] = other.fields[name]

    def reshape(self, *shape: int) -> "FieldRows":
        """The same rows, along other first axes."""
        axes = len(self.shape)
        fields = {name: field.reshape(*shape, *field.shape[axes:]) for name, field in self.fields.items()}
        return FieldRows(fields, shape)

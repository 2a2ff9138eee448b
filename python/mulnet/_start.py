"""The runs that a user already has."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Path
from ._errors import ArgumentError, visible
from ._frames import as_cells, labelled
from ._inputs import Input


def as_start(
    start: Any, inputs: Sequence[Input], outputs: Sequence[str] | None
) -> Path | tuple[list[float], list[float]] | None:
    """A path, or the points and the values of the runs, one run after another."""
    if start is None or isinstance(start, str | os.PathLike):
        return start
    if not (isinstance(start, tuple | list) and len(start) == 2):
        raise TypeError("`start` must be the path of a table, or a pair (X, y)")
    columns = _columns(start[0], [input.name for input in inputs], "inputs")
    pairs = zip(inputs, columns, strict=True)
    points = [input.indices(cells) if input.labels else cells for input, cells in pairs]
    parts = [
        np.column_stack([as_cells(cells, "`start`") for cells in part])
        for part in (points, _columns(start[1], outputs, "outputs"))
    ]
    if len(parts[0]) != len(parts[1]):
        raise ArgumentError(f"`start` has {len(parts[0])} points, but {len(parts[1])} results")
    return parts[0].ravel().tolist(), parts[1].ravel().tolist()


def _columns(table: Any, names: Sequence[str] | None, noun: str) -> list[Any]:
    """In the order of `names`, if the table has its own."""
    if (own := labelled(table)) is not None:
        by_name = dict(own)
        if names is None or sorted(by_name) == sorted(names):
            return [by_name[name] for name in names or by_name]
        found = f"the columns {', '.join(by_name)}"
    else:
        array = np.asarray(table)
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim == 2 and array.shape[1] == len(names or array.T):
            return list(array.T if array.dtype.kind != "U" else np.asarray(table, object).T)
        found = f"the shape {np.shape(table)}"
    wanted = ", ".join(names) if names else "a column each"
    raise ArgumentError(visible(f"`start` has {found}, but this fit's {noun} are {wanted}"))

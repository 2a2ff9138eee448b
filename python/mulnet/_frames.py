"""Data frames, dicts and rows: finding their columns by label, and reading dates as seconds."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import Array, as_reals, is_date
from ._errors import ArgumentError

_SECOND = np.timedelta64(1, "s")


def labelled(table: Any) -> list[tuple[str, Any]] | None:
    """The label and cells of each column, unless the columns have only their places."""
    if isinstance(table, Mapping):
        labels = list(table)
    elif hasattr(table, "columns"):
        labels = list(table.columns)
        if not any(isinstance(label, str) for label in labels):
            return None
    else:
        labels = list(getattr(getattr(table, "dtype", None), "names", None) or ())
        if not labels:
            return None
    pairs = table.items() if hasattr(table, "items") else [(name, table[name]) for name in labels]
    return [(str(label).strip(), cells) for label, cells in pairs]


def folded(name: str) -> str:
    return "".join(name.split()).lower()


def by_label(points: Any, names: Sequence[str]) -> list[Any] | None:
    """The column or value for each of `names`, unless `points` has no labels to go by.

    As in a file, case and spaces count only where they tell columns apart.
    """
    columns = labelled(points) or _row(points, names)
    if columns is None:
        return None
    found = []
    for name in names:
        matches = [cells for label, cells in columns if label == name.strip()]
        if not matches and [folded(other) for other in names].count(folded(name)) == 1:
            matches = [cells for label, cells in columns if folded(label) == folded(name)]
        if len(matches) != 1:
            labels = [label for label, _ in columns]
            raise ArgumentError(f"the points need one column `{name}`, but have {labels}")
        found += matches
    return found


def _row(point: Any, names: Sequence[str]) -> list[tuple[str, Any]] | None:
    """A row of pandas or a named tuple, if one of its labels is an input's.

    Otherwise the labels may be those of a column's rows, or of a frame that was fitted as an array.
    """
    labels = point.keys() if hasattr(point, "iloc") else getattr(point, "_fields", ())
    if getattr(labels, "inferred_type", "string") not in ("string", "mixed", "mixed-integer"):
        return None
    if {folded(str(label)) for label in labels}.isdisjoint(map(folded, names)):
        return None
    return [(str(label).strip(), value) for label, value in zip(labels, point, strict=True)]


def as_seconds(values: Any) -> Array | None:
    """Dates in seconds since 1970 and durations in seconds, or None for anything else."""
    if hasattr(getattr(values, "dt", None), "tz_convert") and getattr(values.dt, "tz", None):
        values = values.dt.tz_convert(None)
    array = np.asarray(values)
    if array.dtype.kind in "mM":
        since = array - np.datetime64(0, "s") if array.dtype.kind == "M" else array
        return np.asarray(since / _SECOND, dtype=np.float64)
    if array.dtype.kind not in "OUT":
        return None
    items = array.ravel().tolist()
    if any(is_date(item) or isinstance(item, datetime.timedelta) for item in items):
        return np.reshape([_seconds(item) for item in items], array.shape)
    if not any(isinstance(item, str) for item in items):
        return None
    seconds = _core.dates([str(item) for item in items])
    return None if seconds is None else np.reshape(seconds, array.shape)


def _seconds(item: Any) -> float:
    """One of some objects with dates among them. The others may be numbers, as in a row."""
    if item is None or str(item) in ("NaT", "<NA>"):
        return np.nan
    if isinstance(item, datetime.timedelta):
        return item.total_seconds()
    seconds = _core.dates([str(item)]) if is_date(item) else None
    return seconds[0] if seconds else float(as_reals(item, "cells among dates"))


def as_cells(values: Any, what: str) -> Array:
    """Like `as_reals`, but dates and durations become seconds."""
    array = values if hasattr(values, "dtype") else np.asarray(values)
    seconds = None if getattr(array.dtype, "kind", "O") in "biuf" else as_seconds(array)
    return as_reals(array, what) if seconds is None else seconds

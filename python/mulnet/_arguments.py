"""Turning what users pass into what the native code takes."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ArgumentError

Array = NDArray[np.float64]
Path = str | PathLike[str]
Domain = Mapping[str, Sequence[float | str | datetime.date]]


def as_reals(values: Any, what: str) -> Array:
    """An aligned array of doubles, without a copy if it is one. Missing values become NaN."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, as_reals(values.data, what))
    array = np.asarray(values)
    if array.dtype.kind == "O":
        if hasattr(values, "iloc"):
            array = values.astype(object).to_numpy(na_value=np.nan)
        elif hasattr(values, "to_numpy"):
            # polars gives None for its nulls.
            array = np.where(np.vectorize(lambda item: item is None, "?")(array), np.nan, array)
        # NumPy would read None as NaN and text as numbers, and so hide a mistake.
        for item in array.flat:
            if not hasattr(item, "__float__") or isinstance(item, complex):
                raise TypeError(f"{what} must be real numbers, not {type(item).__name__}")
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must be real numbers, not {array.dtype}")
    reals = array.astype(np.float64, copy=False)
    return reals if reals.flags.aligned else reals.copy()


def is_date(value: Any) -> bool:
    return isinstance(value, datetime.date | datetime.time | np.datetime64)


def _as_bound(bound: Any) -> float:
    # With slashes, a date could as well be a formula.
    may_be_date = is_date(bound) or (isinstance(bound, str) and "/" not in bound)
    if may_be_date and (seconds := _core.dates([str(bound)])):
        return seconds[0]
    return _core.constant(bound) if isinstance(bound, str) else float(bound)


def as_domain(on: Domain) -> list[tuple[str, float, float]]:
    """The name and bounds of each input. A bound may be a formula such as "2*pi", or a date."""
    if not isinstance(on, Mapping) or not all(isinstance(name, str) for name in on):
        raise ArgumentError('the domain must map names to ranges, as in {"x": (0, 1)}')
    inputs = []
    for name, bounds in on.items():
        try:
            low, high = [] if isinstance(bounds, str) else bounds
            low, high = _as_bound(low), _as_bound(high)
        except ArgumentError:
            raise
        except (TypeError, ValueError):
            message = f"the range of `{name}` must be (low, high), not {bounds!r}"
            raise ArgumentError(message) from None
        inputs.append((name, low, high))
    return inputs


def as_count(value: float | None, name: str) -> int | None:
    """A whole number, which may be written as 1e6."""
    if value is None:
        return None
    if not (isinstance(value, Real) and 0 <= float(value) < 2**64 and value == int(value)):
        raise ArgumentError(f"{name} must be a whole number that is not negative, not {value!r}")
    return int(value)


def as_names(names: str | Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)

"""Turning what users pass into what the native code takes."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError

Array = NDArray[np.float64]
Path = str | PathLike[str]
Tol = float | Sequence[float] | Mapping[str, float]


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


def as_numbers(values: Any, what: str) -> NDArray[Any]:
    """Like `as_reals`, but complex numbers stay so."""
    if np.iscomplexobj(values):
        return np.ma.filled(np.ma.asarray(values, dtype=np.complex128), np.nan)  # type: ignore[no-any-return,no-untyped-call,unused-ignore]
    return as_reals(values, what)


def as_tol(tol: Tol) -> float | list[float] | list[tuple[str, float]]:
    """One tolerance, or one for each output: in order, or with their names."""
    if isinstance(tol, Mapping):
        return [(str(name), float(own)) for name, own in tol.items()]
    given: Any = tol
    return [float(own) for own in given] if np.ndim(given) == 1 else float(given)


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

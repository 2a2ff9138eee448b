"""Fitting a table of runs."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Array, Tol, as_count, as_names, as_reals, as_tol
from ._errors import ArgumentError, FormatError, visible
from ._frames import as_cells, as_seconds, folded, labelled
from ._inputs import Domain, Input, as_domain, is_missing
from ._model import Model, checked

Method = Literal["kernel", "sparse", "ridge", "grown"]
Columns = list[tuple[str, Array]]

# A column with a smaller share of numbers than this holds labels, as in a file.
_LABEL_SHARE = 0.2


class TableWarning(UserWarning):
    """Rows or columns of a table were left out, or its data look suspect."""


def fit_table(
    X: Any,
    y: Any = None,
    *,
    target: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] | None = None,
    on: Domain | None = None,
    missing: float | Sequence[float] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    tol: Tol | None = None,
    measure: Literal["rms", "l2"] = "rms",
    method: Method | None = None,
    weights: Any = None,
    field: bool = False,
    increasing: str | Sequence[str] = (),
    decreasing: str | Sequence[str] = (),
    goal: Literal["speed", "size", "depth"] = "speed",
    smooth: bool = False,
    precision: Literal["f64", "f32", "q15", "q31"] = "f64",
    max_levels: int | None = None,
    max_bytes: float | None = None,
    processor: Literal["avx512", "avx2", "neon", "scalar"] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """Fits a network to a table of runs, and reports its cross-validated error.

    Call it as `fit_table(X, y)` or as `fit_table(table, target="lift")`. Rows with missing values
    are left out. Each of the report's warnings is also issued as a `TableWarning`.

    Args:
        X: With `y`, the inputs: an array of shape (rows, inputs), a data frame or a dict of
            columns. With `target`, the whole table: a path, a data frame or a dict.
        y: The values of one target or several, row by row in the order of `X`.
        target: The names of the columns to learn.
        inputs: The columns to learn them from; by default all other numeric ones. One that
            holds text becomes a choice. For an array, the names of its columns; by default `x1`,
            `x2`, ...
        outputs: The names of the columns of `y`; by default its own, or `f`, or `f1`, `f2`, ...
        on: The inputs and their ranges; by default those of the rows, widened by 2% at each end.
        missing: Values of a target that mark a failed run, such as -999.
        sheet: The name of a workbook's sheet; by default the first visible one with the columns.
        encoding: That of a text file, such as "windows-1250"; by default it is detected.
        tol: The error allowed, or a list or dict with one for each target. Without one, the model
            is the most accurate that was found.
        measure: "rms" is the RMS error over the RMS of the target, and "l2" the RMS error itself.
        method: The only kind of model to try.
        weights: What each row's squared error is multiplied by: numbers, or the name of a column.
        field: The targets are samples of one curve or field, with one scale and a reduced basis.
        increasing, decreasing, goal, smooth, precision, max_levels, max_bytes, processor: As for
            `fit`.
        seed: Of the folds, and of the search for units.
        threads: The most to use; by default one for each core. The model is the same.

    Raises:
        ToleranceError: The held-out rows do not vouch for `tol`. Its `model` is the best one found.
        FormatError: The table is malformed, or has too few usable rows.
    """
    if target is None and isinstance(y, str):
        target, y = y, None
    if (y is None) == (target is None):
        raise ArgumentError("give exactly one of `y` and `target`, the names of columns")
    if y is None and outputs is not None:
        raise ArgumentError("`outputs` names the columns of `y`; targets keep their own names")
    is_file = isinstance(X, str | PathLike)
    domain = None if on is None else as_domain(on)
    named = as_names(inputs) or ([input.name for input in domain] if domain else None)
    targets = as_names(target) or []
    columns: Columns = []
    notes: list[str] = []
    found: list[Input] = []
    if named and labelled(X) is not None:
        X = _with_indices(X, named, domain, found)
    if isinstance(weights, str) and y is not None:
        raise ArgumentError("with `y`, `weights` must be numbers, not the name of a column")
    if y is not None:
        if is_file:
            raise ArgumentError("a file needs `target`, the names of the columns to learn")
        columns = (
            numeric_columns(X, named, notes) if labelled(X) else _unlabelled(X, "X", named, "x")
        )
        named = named or [name for name, _ in columns]
        results = _results(y, as_names(outputs))
        targets = [name for name, _ in results]
        columns += results
    elif labelled(X) is not None:
        needed = targets + [weights] * isinstance(weights, str)
        columns = numeric_columns(X, named and named + needed, notes, needed)
    elif not is_file:
        raise ArgumentError(
            "`target` needs a path, a data frame or a dict; with an array, give `y`"
        )
    if not (weights is None or isinstance(weights, str)):
        if is_file:
            raise ArgumentError("for a file, `weights` must be the name of a column")
        name = "weights"
        while folded(name) in {folded(column[0]) for column in columns}:
            name += "_"
        columns, weights = columns + _unlabelled(weights, "weights", [name], name), name
    options = {
        "path": X if is_file else None,
        "target": targets,
        "inputs": named,
        "on": domain,
        "missing": np.ravel(as_reals(missing, "`missing`")).tolist(),
        **reading(sheet, encoding),
        "tol": None if tol is None else as_tol(tol),
        "choices": [(choice.name, choice.labels) for choice in found],
        "measure": str(measure),
        "method": method,
        "weights": weights,
        "field": bool(field),
        "increasing": as_names(increasing) or [],
        "decreasing": as_names(decreasing) or [],
        "goal": str(goal),
        "smooth": bool(smooth),
        "precision": str(precision),
        "max_levels": as_count(max_levels, "max_levels"),
        "max_bytes": as_count(max_bytes, "max_bytes"),
        "processor": processor,
        "seed": as_count(seed, "seed") or 0,
        "threads": as_count(threads, "threads") or 0,
    }
    try:
        native = _core.fit_table(columns, options)
    except (ArgumentError, FormatError) as error:
        # A column that was left out may be why none is left.
        error.args = (
            "; ".join([str(error), *(visible(n) for n in notes if n.startswith("left out"))]),
        )
        raise
    for note in notes + Model(native).report.warnings:
        warnings.warn(visible(note), TableWarning, stacklevel=2)
    return checked(native)


def reading(sheet: str | None, encoding: str | None) -> dict[str, str | None]:
    """The options for a table's file, as the native code takes them."""
    return {"sheet": None if sheet is None else str(sheet), "encoding": encoding}


def numeric_columns(
    table: Any, wanted: Sequence[str] | None, notes: list[str], needed: Sequence[str] = ()
) -> Columns:
    """The columns of numbers or dates among those `wanted`. Text in a named one is an error."""
    names = {folded(name) for name in wanted or needed}
    columns = []
    for name, cells in labelled(table) or []:
        if np.ndim(cells) != 1:
            raise ArgumentError(f"`{name}` must be one column, not of the shape {np.shape(cells)}")
        is_named = folded(name) in names
        if wanted and not is_named:
            # Its name is kept for the hint about a misspelt one.
            columns.append((name, np.empty(0)))
            continue
        try:
            seconds = as_seconds(cells)
            columns.append((name, as_reals(cells, "cells") if seconds is None else seconds))
            if seconds is not None:
                notes.append(f"read `{name}` in seconds, with dates counted from 1970")
        except FormatError as error:
            if is_named:
                raise FormatError(f"column `{name}`: {error}") from None
            notes.append(f"left out `{name}`: {error}")
        except TypeError:
            items = list(cells)
            numbers = [_is_number(item) for item in items]
            if is_named or sum(numbers) >= _LABEL_SHARE * len(items):
                row = numbers.index(False) if False in numbers else 0
                fault = "is not a number" if False in numbers else "is stored as text or an object"
                raise FormatError(f"row {row}: {items[row]!r} in column `{name}` {fault}") from None
            notes.append(
                f"left out `{name}`, which holds text; name it among the inputs to make it a choice"
            )
    return columns


def _with_indices(
    table: Any, named: Sequence[str], domain: Sequence[Input] | None, found: list[Input]
) -> Any:
    """`table` with numbers for the labels of choices. Without a domain, they go into `found`."""
    columns = labelled(table) or []
    changed = {}
    for index, name in enumerate(named):
        own = [pair for pair in columns if pair[0] == name.strip()]
        own = own or [pair for pair in columns if folded(pair[0]) == folded(name)]
        if len(own) != 1 or np.ndim(cells := own[0][1]) != 1:
            continue
        if domain is None and (labels := _labels(cells)):
            found.append(Input(name, 0, len(labels) - 1, "choices", labels))
            changed[own[0][0]] = found[-1].indices(cells)
        elif domain is not None and index < len(domain) and domain[index].labels:
            # Another label is outside the domain.
            changed[own[0][0]] = domain[index].indices(cells, unknown=-1.0)
    return {name: changed.get(name, cells) for name, cells in columns} if changed else table


def _labels(cells: Any) -> list[str]:
    """In the order of their text, if the column holds labels and not numbers or dates."""
    if np.asarray(cells).dtype.kind not in "OUT":
        return []
    items = [item for item in np.asarray(cells, dtype=object) if not is_missing(item)]
    is_text = all(isinstance(item, str) for item in items)
    if not is_text or sum(map(_is_number, items)) >= _LABEL_SHARE * len(items):
        return []
    return [] if _core.dates(items[:1]) else sorted({item.strip() for item in items})


def _is_number(cell: Any) -> bool:
    try:
        return not np.isnan(float(cell))
    except (TypeError, ValueError):
        return False


def _unlabelled(values: Any, what: str, names: Sequence[str] | None, stem: str) -> Columns:
    array = as_cells(values, f"`{what}`")
    if array.ndim not in (1, 2):
        raise ArgumentError(f"`{what}` must have the shape (rows, columns), not {array.shape}")
    cells = list(array.T) if array.ndim == 2 else [array]
    if not names:
        names = [stem] if len(cells) == 1 else [f"{stem}{index + 1}" for index in range(len(cells))]
    if len(names) != len(cells):
        raise ArgumentError(f"`{what}` has {len(cells)} columns, but there are {len(names)} names")
    return list(zip(names, cells, strict=True))


def _results(y: Any, names: Sequence[str] | None) -> Columns:
    if labelled(y) is None:
        own = getattr(y, "name", None)
        return _unlabelled(y, "y", names or ([own] if isinstance(own, str) else None), "f")
    columns = numeric_columns(y, None, [])
    if len(columns) < len(labelled(y) or []):
        raise FormatError("every column of `y` must hold numbers")
    return (
        _unlabelled(np.transpose([cells for _, cells in columns]), "y", names, "f")
        if names
        else columns
    )

"""Training the paper's networks from a random start."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Path, as_count, as_names, as_reals
from ._calls import Caller, Function
from ._errors import ArgumentError, visible
from ._frames import labelled
from ._inputs import Domain, as_domain
from ._model import Model
from ._table import Columns, TableWarning, numeric_columns, reading


def train(
    function: str | Callable[..., Any] | None = None,
    on: Domain | None = None,
    *,
    kind: Literal["product", "single-gate", "mlp"] = "product",
    activation: Literal["none", "relu", "sigmoid", "tanh"] | None = None,
    blocks: int = 4,
    width: int = 10,
    optimizer: Literal["adam", "lm"] = "adam",
    init: Literal["paper", "identity", "normalised"] | None = None,
    epochs: float = 100,
    batch: int = 64,
    rate: float = 1e-3,
    points: float = 1000,
    sampling: Literal["uniform", "chebyshev"] = "uniform",
    outputs: str | Sequence[str] | None = None,
    vectorized: bool = True,
    table: Any = None,
    target: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    missing: float | Sequence[float] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    losses: Path | Sequence[Path] = (),
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """Trains a multiplicative network or a perceptron on a function or a table.

    There is no tolerance: the report gives the errors at test points that training never saw. The
    model has the weights of the epoch with the lowest training loss. A run that diverges gives a
    `RuntimeWarning`, with the cause in `report.limit`.

    Args:
        function: A formula, or a callable as for `fit`.
        on: The range of each input in order. For a table, that of its rows by default.
        kind: "product" has a gate in every neuron, "single-gate" one a layer, and "mlp" none.
        activation: By default "relu" for "mlp", and otherwise "none".
        blocks: The layers between the input and output layers.
        width: The neurons of each hidden layer.
        optimizer: "adam", or "lm" for Levenberg-Marquardt.
        init: The first weights; by default "paper" for Adam and "normalised" for "lm".
        epochs: Adam's passes over the points, or the most steps of "lm".
        batch: The points of each step of Adam.
        rate: Adam's learning rate.
        points: The training points of a function. Another 1,000 test the result.
        sampling: Where those training points lie.
        outputs: The names of a function's outputs; by default `f`, or `f1`, `f2`, ...
        vectorized: False if the callable takes one float for each input.
        table: In place of a function, a file, a data frame or a dict of columns. A fifth of
            its rows tests the result.
        target: The columns to learn.
        inputs: The columns to learn them from; by default those of `on`, or all other numeric ones.
        missing: Values of a target that mark a failed run.
        sheet: The name of a workbook's sheet; by default the first visible one with the columns.
        encoding: That of a text file, such as "windows-1250"; by default it is detected.
        losses: A .csv or .svg file, or several, for the loss of every epoch.
        seed: Of the points, the first weights and the batches.
        threads: The most that evaluate a formula and test the model. The optimizers use one.
    """
    if (function is None) == (table is None):
        raise ArgumentError("give exactly one of a function and `table`")
    if not (function is None or isinstance(function, str) or callable(function)):
        raise TypeError(
            f"the function must be a formula or callable, not {type(function).__name__}; "
            "pass data as `table`"
        )
    failed = np.ravel(as_reals(missing, "`missing`")).tolist()
    if table is None and (target is not None or inputs is not None or failed):
        raise ArgumentError("`target`, `inputs` and `missing` need a table")
    if table is not None and target is None:
        raise ArgumentError("a table needs `target`, the columns to learn")
    if table is not None and (outputs is not None or points != 1000 or sampling != "uniform"):
        raise ArgumentError("`outputs`, `points` and `sampling` need a function")
    domain = None if on is None else as_domain(on)
    caller = None
    if callable(function) and domain is not None:
        caller = Caller(Function(function, domain, vectorized), None)
    elif function is not None and domain is None:
        raise ArgumentError('a function needs its domain, as in on={"x": (0, 1)}')
    is_file = isinstance(table, str | PathLike)
    columns: Columns = []
    notes: list[str] = []
    if table is not None and not is_file:
        if labelled(table) is None and hasattr(table, "items"):
            table = dict(table.items())
        if labelled(table) is None:
            kind_of_table = type(table).__name__
            raise TypeError(
                f"the table must be a path, a data frame or a dict, not {kind_of_table}"
            )
        named = as_names(inputs) or [input.name for input in domain or []]
        targets = as_names(target) or []
        columns = numeric_columns(table, named and named + targets, notes, targets)
    counts = {"blocks": blocks, "width": width, "epochs": epochs, "batch": batch, "points": points}
    options = {
        **{name: as_count(count, name) for name, count in counts.items()},
        "on": domain,
        "kind": str(kind),
        "activation": activation,
        "optimizer": str(optimizer),
        "init": init,
        "rate": float(rate),
        "sampling": str(sampling),
        "inputs": as_names(inputs),
        "outputs": as_names(outputs),
        "missing": failed,
        **reading(sheet, encoding),
        "seed": as_count(seed, "seed") or 0,
        "threads": as_count(threads, "threads") or 0,
        "losses": [losses] if isinstance(losses, str | PathLike) else list(losses),
        "target": as_names(target) or [],
        "formula": function if isinstance(function, str) else None,
        "caller": caller,
        "table": table if is_file else None,
        "columns": columns,
    }
    model = Model(_core.train(options))
    for note in notes:
        warnings.warn(visible(note), TableWarning, stacklevel=2)
    if model.report.limit is not None:
        warnings.warn(model.report.limit, RuntimeWarning, stacklevel=2)
    return model

"""The report of a model."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class OutputReport:
    """The errors of one output. All but `error` and `tol` are in the output's own units."""

    name: str
    error: float
    tol: float | None = None
    allowed: float | None
    max_abs_error: float
    rmse: float
    r2: float | None
    worst_point: list[float]
    gradient_error: float | None = None
    hessian_error: float | None = None
    increasing: list[str] = dataclasses.field(default_factory=list)
    decreasing: list[str] = dataclasses.field(default_factory=list)
    noise: float | None
    sobol_first: list[float] | None
    sobol_total: list[float] | None
    linear_rmse: float | None
    linear_r2: float | None
    outliers: list[int] | None


@dataclass(frozen=True, kw_only=True)
class BorderReport:
    """One stretch of a border between regions. Its `error` is a share of an input's range."""

    kind: str
    error: float
    point: list[float]


@dataclass(frozen=True, kw_only=True)
class Report:
    """How good a model is, what it cost and what it is made of. Printing it gives a summary.

    The attributes are the keys of `mulnet info --json`; None means "has no meaning here".
    """

    met: bool | None
    tol: float | None
    atol: float | None = None
    measure: str
    error: float
    gradient_tol: float | None = None
    gradient_error: float | None = None
    hessian_tol: float | None = None
    hessian_error: float | None = None
    per_output: list[OutputReport]
    limit: str | None
    evidence: str
    calls: int | None
    checks: int | None
    method: str
    reason: str | None
    precision: str
    inputs: list[str]
    outputs: list[str]
    complex: bool = False
    field: bool = False
    bound: float | None
    train_mse: float | None
    test_mse: float | None
    pure: bool
    parameters: int
    pieces: int | None
    regions: int | None = None
    borders: list[BorderReport] = dataclasses.field(default_factory=list)
    products: int | None
    depth: int | None
    neurons: int | None
    product_depth: int | None
    levels: int | None
    value_range: list[float] | None
    output_ranges: list[list[float]] | None
    warnings: list[str]
    _json: str = dataclasses.field(repr=False)
    _summary: str = dataclasses.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data."""
        data: dict[str, Any] = json.loads(self._json)
        return data

    def __str__(self) -> str:
        return self._summary

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._summary)


def parse_report(text: str, summary: str) -> Report:
    data = json.loads(text)
    data["per_output"] = [OutputReport(**output) for output in data["per_output"]]
    data["borders"] = [BorderReport(**border) for border in data["borders"]]
    return Report(**data, _json=text, _summary=summary)

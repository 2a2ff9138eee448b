"""The constructions behind the approximation theorems for multiplicative networks, and Barron's.

Each returns a `Model` whose report has the theorem's promise in `bound`, the measured `error`, and
the degree, the terms and the theorem's constants in `reason`. A missed `tol` raises
`ToleranceError`. These options are shared:

    tol: The error allowed.
    measure: "absolute" is the largest error and "l2" the RMS error. The others are as for `fit`.
    wiring: How polynomials are laid out: "powers" (the paper's chain, which rounding ruins),
        "chain" (Clenshaw's), "tree" (least depth) or "fewest-products".
    spectrum, phase: The amplitude and angle of F. A formula in `w` is one axis's factor, and one in
        `w1`, `w2`, ... is the whole. The inputs are `x1`, `x2`, ..., each from 0 to 1.
    terms: Their number, in place of the fewest that meet `tol`.
    refine: "none" keeps the terms as drawn, "weights" fits their weights, and "frequencies" also
        chooses the frequencies greedily and polishes them.
    seed: Of the terms and the check points.
    threads: The most to use; by default one for each core. The model is the same.

>>> import mulnet
>>> mulnet.build.analytic("cos(x)", {"x": (-10, 10)}, tol=1e-9).report.depth
6
"""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Path, as_count, as_reals
from ._errors import ArgumentError
from ._frames import as_cells, labelled
from ._inputs import Domain, as_domain
from ._model import Model, checked
from ._table import reading

__all__ = ["analytic", "bandlimited", "barron", "polynomial", "shannon", "sobolev", "universal"]

_Measure = Literal["scaled", "absolute", "relative", "rms", "l2"]
_DeepUnits = Literal["product", "relu"]
_ShallowUnits = Literal["cosine", "step", "sigmoid", "relu"]
_Wiring = Literal["powers", "chain", "tree", "fewest-products"]
_Refine = Literal["none", "weights", "frequencies"]


def polynomial(
    coefficients: ArrayLike,
    on: Domain | None = None,
    *,
    basis: Literal["power", "chebyshev"] = "power",
    units: _DeepUnits = "product",
    wiring: _Wiring = "tree",
    tol: float | None = None,
    measure: _Measure = "absolute",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """A polynomial, exactly (Lemma 1).

    Args:
        coefficients: Lowest degree first: of powers of x, or of Chebyshev polynomials on the range.
        on: The one input and its range; by default `{"x": (-1, 1)}`.
        tol: By default none for products, and 1e-6 for ReLU units.
    """
    numbers = as_reals(coefficients, "the coefficients")
    if numbers.ndim > 1:
        raise ArgumentError(f"the coefficients must be one list, not of shape {numbers.shape}")
    own = {
        "numbers": numbers.ravel().tolist(),
        "on": as_domain({"x": (-1, 1)} if on is None else on),
    }
    return _run(
        "polynomial", own, tol, measure, seed, threads, basis=basis, units=units, wiring=wiring
    )


def analytic(
    formula: str,
    on: Domain,
    *,
    tol: float = 1e-6,
    ellipse: float | None = None,
    bound: float | None = None,
    units: _DeepUnits = "product",
    wiring: _Wiring = "tree",
    measure: _Measure = "absolute",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """An analytic formula of one input, through its Bernstein ellipse (Theorems 1 and 2).

    Args:
        ellipse: Its parameter s > 1. By default, the one that gives the lowest degree.
        bound: On |f| inside that ellipse. By default it is measured.

    Raises:
        SingularityError: The formula is not analytic on the interval, or inside `ellipse`.
    """
    own = {"formula": _formula(formula), "on": as_domain(on), "ellipse": ellipse, "bound": bound}
    return _run("analytic", own, tol, measure, seed, threads, units=units, wiring=wiring)


def bandlimited(
    spectrum: str,
    dim: int,
    band: float,
    *,
    phase: str | None = None,
    kernel: str | None = None,
    tol: float | None = None,
    terms: float | None = None,
    refine: _Refine = "frequencies",
    units: _DeepUnits = "product",
    wiring: _Wiring = "tree",
    measure: _Measure = "l2",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """f(x) = Re ∫ F(ω) K(ω·x) dω over [-band, band]^dim (Theorem 3). It needs `tol` or `terms`.

    Args:
        kernel: A real, analytic formula in `t`; by default K is exp(it).

    Raises:
        SingularityError: The spectrum is zero, not finite or not integrable.
    """
    own = _spectral(spectrum, phase, dim, terms) | {
        "band": float(band),
        "kernel": None if kernel is None else _formula(kernel),
    }
    return _run(
        "bandlimited", own, tol, measure, seed, threads, refine=refine, units=units, wiring=wiring
    )


def sobolev(
    spectrum: str,
    dim: int,
    order: int,
    *,
    phase: str | None = None,
    tol: float | None = None,
    terms: float | None = None,
    refine: _Refine = "frequencies",
    units: _DeepUnits = "product",
    wiring: _Wiring = "tree",
    measure: _Measure = "l2",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """f(x) = Re ∫ F(ω) exp(iω·x) dω over all frequencies (Theorems 4 and 5).

    It needs `tol` or `terms`. The report's `reason` says whether f lies in the Sobolev-type ball
    of this `order`. The model stands for f itself either way.
    """
    own = _spectral(spectrum, phase, dim, terms) | {"order": as_count(order, "order")}
    return _run(
        "sobolev", own, tol, measure, seed, threads, refine=refine, units=units, wiring=wiring
    )


def barron(
    spectrum: str,
    dim: int,
    *,
    phase: str | None = None,
    tol: float | None = None,
    terms: float | None = None,
    refine: _Refine = "frequencies",
    units: _ShallowUnits = "cosine",
    measure: _Measure = "l2",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """One hidden layer for the function of a spectrum (Barron's theorem).

    It needs `tol` or `terms`. The report's `reason` has Barron's constant.
    """
    own = _spectral(spectrum, phase, dim, terms)
    return _run("barron", own, tol, measure, seed, threads, refine=refine, units=units)


def shannon(
    table: Path | Mapping[str, ArrayLike],
    *,
    target: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    wiring: _Wiring = "tree",
    tol: float | None = None,
    measure: _Measure = "absolute",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """The sinc series through samples on a regular grid (Example 1).

    Args:
        table: A file, a data frame, or a mapping from names to arrays that broadcast together,
            with each point of the grid once.
        target: The column of values; by default the last. The others are the inputs.
        sheet: The name of a workbook's sheet; by default the first visible one with the columns.
        encoding: That of a text file, such as "windows-1250"; by default it is detected.
        tol: On the distance from the sinc series. By default that is at rounding level.
    """
    own: dict[str, Any] = {"target": target, **reading(sheet, encoding)}
    if isinstance(table, str | PathLike):
        own["table"] = table
    elif pairs := list(table.items()) if hasattr(table, "items") else labelled(table):
        columns = [as_cells(values, f"`{name}`") for name, values in pairs]
        try:
            rows = np.stack(np.broadcast_arrays(*columns), axis=-1)
        except ValueError:
            raise ArgumentError("the table needs columns of equal length") from None
        own |= {"columns": [str(name) for name, _ in pairs], "numbers": rows.ravel().tolist()}
    else:
        raise TypeError(f"the table must be a path or named columns, not {type(table).__name__}")
    return _run("shannon", own, tol, measure, seed, threads, wiring=wiring)


def universal(
    formula: str,
    on: Domain,
    *,
    tol: float | None = None,
    terms: float | None = None,
    units: _ShallowUnits = "relu",
    measure: _Measure = "l2",
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """One hidden layer for a continuous formula. Without `terms`, `tol` is 1e-2 by default."""
    own = {"formula": _formula(formula), "on": as_domain(on), "terms": as_count(terms, "terms")}
    return _run("universal", own, tol, measure, seed, threads, units=units)


def _formula(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(
            f'a construction needs a formula such as "cos(x)", not {type(text).__name__}'
        )
    return text


def _spectral(spectrum: str, phase: str | None, dim: int, terms: float | None) -> dict[str, Any]:
    return {
        "formula": _formula(spectrum),
        "phase": None if phase is None else _formula(phase),
        "dim": as_count(dim, "dim"),
        "terms": as_count(terms, "terms"),
    }


def _run(
    construction: str,
    own: Mapping[str, Any],
    tol: float | None,
    measure: str,
    seed: int,
    threads: int | None,
    **choices: str,
) -> Model:
    options = {
        "construction": construction,
        "tol": None if tol is None else float(tol),
        "measure": str(measure),
        "seed": as_count(seed, "seed") or 0,
        "threads": as_count(threads, "threads") or 0,
        **{name: str(choice) for name, choice in choices.items()},
        **own,
    }
    return checked(_core.build(options))

"""The tools that mulnet is compared with, each tuned as well as its user could tune it.

A tool is a generator of ever more accurate candidates. The benchmark takes the first that truly
passes, and charges nothing for those before it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import chebpy
import interpn
import numpy as np
import treeweave
from few_workloads import Array, Workload
from scipy import interpolate

TIGHTENINGS = (1, 0.3, 0.1, 0.01, 0.001)
MAX_GRID = 2_200_000
# treeweave calls Python for each point, and would take minutes to reach its memory cap.
MAX_CALLS = 10_000_000
# The nodes along each axis of a window of a grid. The effect of a spline's end condition more than
# halves with each node, so in the middle of a window the spline is that of the whole grid.
WINDOW = 33
# Most candidates fail already at these of the points.
SOME = slice(None, None, 100)


@dataclass
class Candidate:
    evaluate: Callable[[Any], Array]
    # Puts an (n, d) array into the layout that suits the tool best. It is not timed.
    prepare: Callable[[Array], Any]
    calls: int
    nbytes: int


@dataclass
class Task:
    workload: Workload
    tol: float
    peak: float
    # Where every tool's error is measured, and the function's values there.
    points: Array
    truth: Array

    def errors(self, candidate: Candidate, rows: Any = slice(None)) -> Array:
        """At some of the points, as shares of the tolerance."""
        found = np.ravel(candidate.evaluate(candidate.prepare(self.points[rows])))
        return np.abs(found - self.truth[rows]) / (self.peak * self.tol)

    def passes(self, candidate: Candidate) -> bool:
        return all(self.errors(candidate, rows).max() <= 1 for rows in (SOME, slice(None)))

    @property
    def inputs(self) -> int:
        return len(self.workload.domain)


def only_column(points: Array) -> Array:
    return points[:, 0].copy()


def columns(points: Array) -> list[Array]:
    return [column.copy() for column in points.T]


def _treeweave(task: Task, on_unit_cube: bool) -> Iterator[Candidate]:
    low, high = task.workload.low, task.workload.high
    origin, width = (low, high - low) if on_unit_cube else (0 * low, 1 + 0 * low)
    start, end = (low - origin) / width, (high - origin) / width
    calls, maps = 0, list(zip(origin.tolist(), width.tolist(), strict=True))
    scalar = getattr(task.workload.function, "pyfunc", task.workload.function)

    def function(point: Array) -> float:
        nonlocal calls
        calls += 1
        if calls > MAX_CALLS:
            raise RuntimeError(f"more than {MAX_CALLS:,} calls")
        return float(scalar(*[a + b * t for (a, b), t in zip(maps, point.tolist(), strict=False)]))

    def prepare(points: Array) -> Array:
        return np.clip((points - origin) / width, start, end)

    for factor in TIGHTENINGS:
        calls, tol = 0, factor * task.tol * task.peak
        model = treeweave.fit(
            function, start, end, tol, tol_kind="absolute_max", max_memory_mib=256
        )
        yield Candidate(model, prepare, calls, model.memory_usage)


def _treeweave_on_the_box(task: Task) -> Iterator[Candidate]:
    # Its cells are cubes, so on a long thin box it does not finish.
    widths = task.workload.high - task.workload.low
    if 1 < widths.max() / widths.min() < 10:
        yield from _treeweave(task, on_unit_cube=False)


def _values(workload: Workload, axes: list[Array]) -> Array:
    return workload.function(*np.meshgrid(*axes, indexing="ij"))


def _axes(workload: Workload, side: int) -> list[Array]:
    return [np.linspace(low, high, side) for low, high in workload.domain.values()]


# Several tools try the same grids at both tolerances.
@lru_cache(64)
def _even_grid(workload: Workload, side: int) -> Array:
    return _values(workload, _axes(workload, side))


def _on_grids(task: Task, build: Callable[[list[Array], Array], Candidate]) -> Iterator[Candidate]:
    """Ever finer grids. CoolProp takes minutes to fill them all, so one is skipped if a window of
    it already fails where the last one was worst."""

    def fails_at(row: int, axes: list[Array]) -> bool:
        middles = [np.searchsorted(axis, x) for axis, x in zip(axes, task.points[row], strict=True)]
        starts = np.clip(np.array(middles) - WINDOW // 2, 0, len(axes[0]) - WINDOW)
        window = [axis[start : start + WINDOW] for axis, start in zip(axes, starts, strict=True)]
        return task.errors(build(window, _values(task.workload, window)), [row])[0] > 1.01

    side, worst = 9, []
    while side**task.inputs <= MAX_GRID:
        axes = _axes(task.workload, side)
        if side < 2 * WINDOW or not any(fails_at(row, axes) for row in worst):
            candidate = build(axes, _even_grid(task.workload, side))
            yield candidate
            worst = SOME.step * np.argsort(-task.errors(candidate, SOME))[:8]
        side = round(side * 2 ** (1 / max(2, task.inputs)))


def _interpn(axes: list[Array], values: Array, kind: Any) -> Candidate:
    low, high = np.array([axis[[0, -1]] for axis in axes]).T.copy()
    model = kind.new(list(values.shape), low, (high - low) / (len(values) - 1), values.ravel())
    return Candidate(model.eval, columns, values.size, values.nbytes)


def _chebpy(task: Task) -> Iterator[Candidate]:
    calls = 0

    def function(x: Array) -> Array:
        nonlocal calls
        calls += np.size(x)
        return task.workload.function(x)

    for factor in TIGHTENINGS if task.inputs == 1 else ():
        calls = 0
        with chebpy.UserPreferences() as preferences:
            preferences.eps = factor * task.tol
            model = chebpy.chebfun(function, list(task.workload.domain["x"]))
        terms = sum(piece.size for piece in model.funs)
        # At this length it has given up, and its error would take minutes to measure.
        if terms > 60_000:
            return
        yield Candidate(model, only_column, calls, 8 * terms)


def _scipy(axes: list[Array], values: Array) -> Candidate:
    """Cubic splines for one input, and quintic ones for more."""
    if len(axes) == 1:
        spline = interpolate.CubicSpline(axes[0], values)
        return Candidate(spline, only_column, values.size, spline.c.nbytes + spline.x.nbytes)
    coefficients, knots = values, []
    for axis, x in enumerate(axes):
        line = interpolate.make_interp_spline(x, coefficients, k=5, axis=axis)
        coefficients = np.moveaxis(line.c, 0, axis)
        knots.append(line.t)
    spline = interpolate.NdBSpline(tuple(knots), coefficients, 5)
    return Candidate(spline, np.copy, values.size, values.nbytes)


# Each peer with its variants. Its figure in each column is that of its best variant there.
PEERS: dict[str, list[Callable[[Task], Iterator[Candidate]]]] = {
    "treeweave": [partial(_treeweave, on_unit_cube=True), _treeweave_on_the_box],
    "interpn": [
        partial(_on_grids, build=partial(_interpn, kind=kind))
        for kind in (interpn.MultilinearRegular, interpn.MultiBsplineRegular)
    ],
    "ChebPy": [_chebpy],
    "SciPy": [partial(_on_grids, build=_scipy)],
}

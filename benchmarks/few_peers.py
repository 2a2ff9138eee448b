"""The tools that mulnet is compared with, each tuned as well as its user could tune it.

A tool is a generator of ever more accurate candidates. The benchmark takes the first that truly
passes, and charges nothing for those before it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import chebpy
import interpn
import numpy as np
import treeweave
from few_workloads import Array, Workload
from scipy import interpolate

TIGHTENINGS = (1, 0.3, 0.1, 0.01, 0.001)
MAX_GRID = 2_200_000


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
    calls = 0

    def function(point: Array) -> float:
        nonlocal calls
        calls += 1
        return float(task.workload.function(*(origin + width * point).tolist()))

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


# Several tools try the same grids at both tolerances, and CoolProp takes minutes to fill them.
@cache
def _even_grid(workload: Workload, side: int) -> tuple[list[Array], Array]:
    axes = [np.linspace(low, high, side) for low, high in workload.domain.values()]
    return axes, workload.function(*np.meshgrid(*axes, indexing="ij"))


def _even_grids(task: Task, most: int) -> Iterator[tuple[list[Array], Array]]:
    side = 9
    while side**task.inputs <= most:
        yield _even_grid(task.workload, side)
        side = round(side * 2 ** (1 / max(2, task.inputs)))


def _interpn(task: Task, kind: Any) -> Iterator[Candidate]:
    low, high = task.workload.low, task.workload.high
    for _, values in _even_grids(task, MAX_GRID):
        steps = (high - low) / (len(values) - 1)
        model = kind.new(list(values.shape), low, steps, values.ravel())
        yield Candidate(model.eval, columns, values.size, values.nbytes)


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


def _scipy(task: Task) -> Iterator[Candidate]:
    """Cubic splines for one input, and quintic ones for more."""
    for axes, values in _even_grids(task, MAX_GRID):
        if task.inputs == 1:
            spline = interpolate.CubicSpline(axes[0], values)
            yield Candidate(spline, only_column, values.size, spline.c.nbytes + spline.x.nbytes)
            continue
        coefficients, knots = values, []
        for axis, x in enumerate(axes):
            line = interpolate.make_interp_spline(x, coefficients, k=5, axis=axis)
            coefficients = np.moveaxis(line.c, 0, axis)
            knots.append(line.t)
        spline = interpolate.NdBSpline(tuple(knots), coefficients, 5)
        yield Candidate(spline, np.copy, values.size, values.nbytes)


# Each peer with its variants. Its figure in each column is that of its best variant there.
PEERS: dict[str, list[Callable[[Task], Iterator[Candidate]]]] = {
    "treeweave": [partial(_treeweave, on_unit_cube=True), _treeweave_on_the_box],
    "interpn": [
        partial(_interpn, kind=interpn.MultilinearRegular),
        partial(_interpn, kind=interpn.MultiBsplineRegular),
    ],
    "ChebPy": [_chebpy],
    "SciPy": [_scipy],
}

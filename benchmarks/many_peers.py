"""teneva, with the nodes and the rank that need the fewest calls.

They are found with hindsight, by trying many against the true error. Only the best fit that truly
passes is charged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import teneva
from common import least_seconds
from few_workloads import Array, Workload

NODES = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24, 32, 40, 48, 64)
RANKS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32)
SWEEPS = 3
# About ten times what mulnet needs on the hardest workload that it is tuned on.
MAX_CALLS = 300_000
# The search is steered by one in so many points of the quadrature. Sobol points come in runs that
# are even by themselves, so these are the first of each way of crowding.
THINNING = 32


@dataclass
class Fitted:
    evaluate: Callable[[Array], Array]
    calls: int
    parameters: int

    def nanoseconds(self, workload: Workload, batch: int) -> float:
        points = workload.random_points(batch, seed=2)
        return 1e9 * least_seconds(partial(self.evaluate, points), 0.05) / batch


def in_numpy(workload: Workload, values: list[Array], calls: int = 0) -> Fitted:
    """teneva's own evaluator takes one point at a time, so its model gets a batched one."""
    cores = teneva.func_int(values)
    matrices = [core.transpose(1, 0, 2).reshape(core.shape[1], -1) for core in cores]

    def evaluate(points: Array) -> Array:
        unit = (2 * points - workload.low - workload.high) / (workload.high - workload.low)
        row = np.ones((len(points), 1))
        for t, matrix in zip(unit.T, matrices, strict=True):
            entries = np.polynomial.chebyshev.chebvander(t, len(matrix) - 1) @ matrix
            row = np.einsum("pi,pij->pj", row, entries.reshape(len(t), row.shape[1], -1))
        return row[:, 0]

    return Fitted(evaluate, calls, sum(core.size for core in cores))


class Search:
    """Among settings, each of which is a place in `NODES` and one in `RANKS`."""

    def __init__(self, workload: Workload, tol: float) -> None:
        self.workload, self.tol = workload, tol
        self.errors: dict[tuple[int, int], float] = {}
        # The best fit that passed: its calls, its setting and its values on the grid.
        self.calls, self.setting, self.values = MAX_CALLS, None, None

    def error(self, values: list[Array]) -> float:
        """The true error, or an estimate where that is far above the tolerance."""
        evaluate = in_numpy(self.workload, values).evaluate
        estimate = self.workload.rms_error(evaluate, THINNING)
        return estimate if estimate > 1.5 * self.tol else self.workload.rms_error(evaluate)

    def attempt(self, setting: tuple[int, int]) -> float:
        """The least error of its sweeps, which end when one passes or would not be the best."""
        if setting in self.errors:
            return self.errors[setting]
        nodes, rank, errors, info = NODES[setting[0]], RANKS[setting[1]], [np.inf], {}
        low, high = self.workload.low, self.workload.high

        def function(indices: Array) -> Array:
            return self.workload.function(*teneva.ind_to_poi(indices, low, high, nodes, "cheb").T)

        def passes(values: list[Array], *_: object) -> bool:
            errors.append(self.error(values))
            if errors[-1] <= self.tol:
                self.calls, self.setting, self.values = info["m"], setting, teneva.copy(values)
            return bool(errors[-1] <= self.tol)

        start = teneva.rand([nodes] * len(low), rank, seed=0)
        fixed_rank = {"dr_min": 0, "dr_max": 0, "cache": {}, "m_cache_scale": 1000}
        teneva.cross(
            function, start, self.calls - 1, nswp=SWEEPS, info=info, cb=passes, **fixed_rank
        )
        self.errors[setting] = min(errors)
        return min(errors)

    def around(self, setting: tuple[int, int], steps) -> list[tuple[int, int]]:
        moved = [(setting[0] + nodes, setting[1] + rank) for nodes, rank in steps]
        return [(a, b) for a, b in moved if 0 <= a < len(NODES) and 0 <= b < len(RANKS)]

    def grow(self) -> None:
        """Adds nodes or rank, whichever helps more, or else both, until a fit passes."""
        setting = (1, 1)
        while np.isfinite(error := self.attempt(setting)) and self.setting is None:
            better = min(self.around(setting, [(2, 0), (0, 2)]), key=self.attempt, default=None)
            if better is None:
                return
            both = self.around(setting, [(2, 2)])
            setting = both[0] if both and self.attempt(better) > 0.8 * error else better

    def economise(self) -> None:
        """Moves to a setting nearby that passes with fewer calls, while there is one."""
        centre = None
        while centre != self.setting:
            centre = self.setting
            for setting in self.around(centre, product((-2, -1, 0, 1), (-1, 0, 1))):
                self.attempt(setting)


def with_teneva(workload: Workload, tol: float) -> Fitted | None:
    """The best fit, rounded as far as the tolerance allows, or None if none passes."""
    search = Search(workload, tol)
    search.grow()
    search.economise()
    if search.values is None:
        return None
    rounded = (teneva.truncate(search.values, share * tol) for share in (1, 0.3, 0.1))
    values = next((values for values in rounded if search.error(values) <= tol), search.values)
    return in_numpy(workload, values, search.calls)

"""mulnet beside teneva on functions of 3 to 50 inputs.

With no arguments, it rewrites the tables of docs/many-inputs.md. With the names of workloads, it
only prints their rows.
"""

import os

# One thread for every tool. These are read when the libraries load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import teneva
from common import geometric_mean, least_seconds, publish, table
from few_workloads import Array, Workload
from many_workloads import WORKLOADS, box, oscillatory

import mulnet

# The nodes and the rank with which teneva needs the fewest calls at 1e-3 and at 1e-6. They were
# found with hindsight, by trying many against the true error. It reaches no tolerance not listed.
SETTINGS = {
    "Ishigami": {1e-3: (14, 2), 1e-6: (20, 2)},
    "OTLCircuit": {1e-3: (5, 3), 1e-6: (10, 5)},
    "Piston": {1e-3: (7, 7)},
    "Borehole": {1e-3: (4, 3), 1e-6: (48, 5)},
    "RobotArm": {},
    "Friedman": {1e-3: (5, 4), 1e-6: (10, 5)},
    "WingWeight": {1e-3: (4, 2), 1e-6: (8, 2)},
    "Oscillatory10": {1e-3: (4, 2), 1e-6: (7, 2)},
    "CornerPeak10": {1e-3: (5, 3), 1e-6: (8, 6)},
    "Gaussian20": {1e-3: (5, 1), 1e-6: (10, 1)},
    "Oscillatory50": {1e-3: (3, 2), 1e-6: (5, 2)},
}
# NumPy is at its best on the second, where all its arrays stay in cache.
BATCHES = (200_000, 2_000)


@dataclass
class Fitted:
    evaluate: Callable[[Array], Array]
    calls: int
    parameters: int
    seconds: float = 0.0

    def error(self, workload: Workload) -> float:
        return workload.rms_error(self.evaluate)

    def nanoseconds(self, workload: Workload, batch: int = BATCHES[0]) -> float:
        points = workload.random_points(batch, seed=2)
        return 1e9 * least_seconds(partial(self.evaluate, points), 0.05) / batch


def with_mulnet(workload: Workload, tol: float, goal: str = "speed") -> Fitted:
    start = time.process_time()
    options = {"tol": tol, "measure": "rms", "checks": 256, "goal": goal, "threads": 1}
    model = mulnet.fit(workload.function, workload.domain, **options)
    seconds, report = time.process_time() - start, model.report
    fitted = Fitted(partial(model.eval, threads=1), report.calls, report.parameters, seconds)
    if fitted.error(workload) > tol:
        raise AssertionError(f"mulnet claimed {tol:g}, and missed it")
    return fitted


def in_numpy(workload: Workload, values: list[Array], calls: int) -> Fitted:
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


def with_teneva(name: str, tol: float) -> Fitted | None:
    """It is stopped by the true error at no charge, and then rounded as far as that allows."""
    if tol not in SETTINGS[name]:
        return None
    workload, (nodes, rank), info = WORKLOADS[name], SETTINGS[name][tol], {}

    def passes(values: list[Array], *_: object) -> bool:
        return in_numpy(workload, values, 0).error(workload) <= tol

    def function(indices: Array) -> Array:
        points = teneva.ind_to_poi(indices, workload.low, workload.high, nodes, "cheb")
        return workload.function(*points.T)

    start = teneva.rand([nodes] * len(workload.domain), rank, seed=0)
    fixed_rank = {"dr_min": 0, "dr_max": 0, "cache": {}, "m_cache_scale": 1000}
    values = teneva.cross(function, start, nswp=3, info=info, cb=passes, **fixed_rank)
    rounded = [teneva.truncate(values, share * tol) for share in (1, 0.3, 0.1)]
    values = next(filter(passes, rounded), values)
    return in_numpy(workload, values, info["m"])


def main(names: list[str]) -> None:
    rows, calls, speeds, sizes, seconds = [], [], [], [], []
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]
        own, small = with_mulnet(workload, 1e-6), with_mulnet(workload, 1e-3, "size")
        peer, small_peer = with_teneva(name, 1e-6), with_teneva(name, 1e-3)
        seconds += [own.seconds, small.seconds, with_mulnet(workload, 1e-3).seconds]
        ours, theirs = own.nanoseconds(workload), peer and peer.nanoseconds(workload)
        if peer:
            calls.append(own.calls / peer.calls)
            in_cache = [tool.nanoseconds(workload, BATCHES[1]) for tool in (peer, own)]
            speeds.append((theirs / ours, in_cache[0] / in_cache[1]))
        if small_peer:
            sizes.append(small.parameters / small_peer.parameters)
        pairs = [
            (own.calls, peer and peer.calls),
            (ours, theirs),
            (small.parameters, small_peer and small_peer.parameters),
        ]
        cells = [f"{a:,.0f} / " + (f"{b:,.0f}" if b else "missed") for a, b in pairs]
        rows.append([name, len(workload.domain), f"{own.error(workload):.1e}", *cells])
        print(*rows[-1], sep="\t", flush=True)
    if names:
        return
    header = ["Workload", "Inputs", "True error", "Calls", "ns a point", "Parameters at 1e-3"]
    large, small = map(geometric_mean, zip(*speeds, strict=True))
    summary = (
        "Where teneva reaches the tolerance, mulnet in the geometric mean makes "
        f"{geometric_mean(calls):.2f} times its calls and stores {geometric_mean(sizes):.2f} "
        f"times its parameters.\nIt evaluates {large:.0f} times as fast on {BATCHES[0]:,} points, "
        f"as in the table, and {small:.0f} times on {BATCHES[1]:,}, where NumPy stays in cache.\n"
        f"The longest fit took {max(seconds):.1f} s."
    )
    print(summary)
    publish("many-inputs.md", "teneva", f"{table(header, rows)}\n\n{summary}")
    growth = []
    for inputs in (10, 20, 50, 100):
        workload = Workload(oscillatory, box(inputs))
        fitted = with_mulnet(workload, 1e-6)
        growth.append([inputs, f"{fitted.calls:,}", f"{fitted.nanoseconds(workload):.0f}"])
    publish("many-inputs.md", "growth", table(["Inputs", "Calls", "ns a point"], growth))


if __name__ == "__main__":
    main(sys.argv[1:])

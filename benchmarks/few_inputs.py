"""mulnet beside its peers on functions of one to three inputs.

With no arguments, it rewrites the table and chart of docs/benchmarks.md. With the names of
workloads, it only prints their rows.
"""

import itertools
import os

# One thread for every tool. These are read when the libraries load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import sys
import timeit
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from common import (
    DOCS,
    both_sets,
    chosen,
    geometric_mean,
    least_seconds,
    publish,
    publish_headline,
    table,
)
from few_peers import PEERS, Candidate, Task
from few_workloads import HELD_OUT, WORKLOADS, Array, Workload
from scipy import special

import mulnet

TOLERANCES = (1e-6, 1e-10)
TIMED_POINTS = 1_000_000
# Tools that would take longer than this on all the points are timed on fewer.
TIMED_SECONDS = 0.05


@dataclass
class Cell:
    name: str
    task: Task
    passing: dict[str, list[Candidate]] = field(default_factory=dict)
    nanoseconds: dict[str, float] = field(default_factory=dict)

    def calls(self, tool: str) -> int:
        return min(candidate.calls for candidate in self.passing[tool])

    def nbytes(self, tool: str) -> int:
        return min(candidate.nbytes for candidate in self.passing[tool])


def checking_points(workload: Workload) -> Array:
    """Random points, as many that crowd towards the faces of the box, and its corners."""
    low, high = workload.low, workload.high
    random = workload.random_points(100_000, seed=1)
    crowded = np.random.default_rng(2).beta(0.3, 0.3, random.shape)
    corners = np.array(list(itertools.product(*workload.domain.values())), float)
    return np.clip(np.vstack([random, low + (high - low) * crowded, corners]), low, high)


def _mulnet(task: Task) -> Iterator[Candidate]:
    calls = 0

    def function(*columns: Array) -> Array:
        nonlocal calls
        calls += len(columns[0])
        return task.workload.function(*columns)

    try:
        model = mulnet.fit(function, task.workload.domain, tol=task.tol, checks=256, threads=1)
    except mulnet.ToleranceError as missed:
        raise RuntimeError(missed) from None
    candidate = Candidate(partial(model.eval, threads=1), np.copy, calls, model.nbytes)
    if not task.passes(candidate):
        raise AssertionError(f"mulnet claimed {task.tol:g}, and missed it")
    yield candidate


def build(name: str, tools: dict[str, list[Callable[[Task], Iterator[Candidate]]]]) -> list[Cell]:
    workload = (WORKLOADS | HELD_OUT)[name]
    points = checking_points(workload)
    truth = workload.function(*points.T)
    peak = float(np.abs(truth).max())
    cells = [Cell(name, Task(workload, tol, peak, points, truth)) for tol in TOLERANCES]
    for cell, (tool, variants) in itertools.product(cells, tools.items()):
        print(f"fitting {name} to {cell.task.tol:g} with {tool}", file=sys.stderr)
        for variant in variants:
            passing = filter(cell.task.passes, variant(cell.task))
            try:
                cell.passing.setdefault(tool, []).extend(itertools.islice(passing, 1))
            except RuntimeError as failure:
                print(f"  it failed: {failure}", file=sys.stderr)
    return cells


def measure_speed(cell: Cell) -> None:
    points = cell.task.workload.random_points(TIMED_POINTS, seed=3)
    for tool, candidates in cell.passing.items():
        for candidate in candidates:
            trial = partial(candidate.evaluate, candidate.prepare(points[:10_000]))
            count = int(np.clip(TIMED_SECONDS / least_seconds(trial, 0) * 10_000, 10_000, 1e6))
            run = partial(candidate.evaluate, candidate.prepare(points[:count]))
            seconds = least_seconds(run, 2 * TIMED_SECONDS)
            cell.nanoseconds[tool] = min(cell.nanoseconds.get(tool, np.inf), seconds / count * 1e9)


def scalar_call_ratio() -> float:
    pair = mulnet.fit("j0(x)", {"x": (0, 100)}, tol=1e-10), special.j0
    own, scipy = (min(timeit.repeat("f(2.5)", globals={"f": f}, number=100_000)) for f in pair)
    return own / scipy


def over_mulnet(cells: list[Cell], figure: Callable[[Cell, str], float], inputs: int = 1) -> float:
    """treeweave's figure over mulnet's, where both pass and there are at least so many inputs."""
    shared = [c for c in cells if c.passing["treeweave"] and c.passing["mulnet"]]
    return geometric_mean(
        figure(c, "treeweave") / figure(c, "mulnet") for c in shared if c.task.inputs >= inputs
    )


def speed_ratio(cells: list[Cell]) -> float:
    return over_mulnet(cells, lambda cell, tool: cell.nanoseconds[tool])


def summary(cells: list[Cell]) -> dict[str, str]:
    met = [cell for cell in cells if cell.passing["mulnet"]]
    closest, name, peer = min(
        (
            (time / cell.nanoseconds["mulnet"], f"{cell.name} at {cell.task.tol:g}", tool)
            for cell in met
            for tool, time in cell.nanoseconds.items()
            if tool != "mulnet"
        ),
        default=(np.nan, "", ""),
    )
    worst = max((cell.task.errors(cell.passing["mulnet"][0]).max() for cell in met), default=np.nan)
    theirs, calls = (
        sum(bool(c.passing["treeweave"]) for c in cells),
        over_mulnet(cells, Cell.calls, 2),
    )
    return {
        "Cells that mulnet and treeweave pass": f"{len(met)} and {theirs} of {len(cells)}",
        "treeweave's time over mulnet's": f"{speed_ratio(cells):.1f}",
        "The least ratio of any peer's time to mulnet's": f"{closest:.2f} ({peer}, {name})",
        "treeweave's calls over mulnet's, with two or three inputs": f"{calls:.1f}",
        "treeweave's bytes over mulnet's": f"{over_mulnet(cells, Cell.nbytes):.1f}",
        "mulnet's true error over the tolerance, at worst": f"{worst:.2f}",
    }


def headline(cells: list[Cell]) -> str:
    calls = over_mulnet(cells, Cell.calls, 2)
    return (
        f"{speed_ratio(cells):.1f} times as fast; with 2 or 3 inputs, {calls:.0f} times fewer calls"
    )


def details(cells: list[Cell]) -> str:
    def row(cell: Cell) -> list[str]:
        pair = [tool if cell.passing[tool] else None for tool in ("mulnet", "treeweave")]
        times = (cell.nanoseconds.get(tool) for tool in ("mulnet", *PEERS))
        return [
            cell.name,
            f"{cell.task.tol:g}",
            *("–" if time is None else f"{time:,.{int(time < 100)}f}" for time in times),
            *(f"{cell.calls(tool):,}" if tool else "–" for tool in pair),
            *(f"{cell.nbytes(tool) / 1000:,.1f}" if tool else "–" for tool in pair),
        ]

    times = [f"{tool} ns" for tool in ("mulnet", *PEERS)]
    rest = [f"{tool} {unit}" for unit in ("calls", "kB") for tool in ("mulnet", "treeweave")]
    return table(["Workload", "tol", *times, *rest], map(row, cells))


def draw(cells: list[Cell]) -> None:
    plt.rcParams.update({"svg.hashsalt": "mulnet", "svg.fonttype": "none"})
    figure, (speed, calls) = plt.subplots(1, 2, figsize=(10, 12), sharey=True, layout="constrained")
    colours = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#777777"]
    for tool, colour, marker in zip(("mulnet", *PEERS), colours, "osD^v", strict=True):
        rows = [row for row, cell in enumerate(cells) if cell.passing[tool]]
        style = {"color": colour, "marker": marker, "s": 22, "zorder": 3 + (tool == "mulnet")}
        speed.scatter([cells[row].nanoseconds[tool] for row in rows], rows, label=tool, **style)
        calls.scatter([cells[row].calls(tool) for row in rows], rows, **style)
    for axes, label in [(speed, "nanoseconds a point"), (calls, "calls of the function")]:
        axes.set(xscale="log", xlabel=label, ylim=(len(cells) - 0.5, -0.5))
        axes.grid(color="#e4e4e4")
    speed.set_yticks(range(len(cells)), [f"{cell.name}, {cell.task.tol:g}" for cell in cells])
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(DOCS / "figures" / "few-inputs.svg", metadata={"Date": None})


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    tools = {"mulnet": [_mulnet], **PEERS}
    sets = {
        title: [cell for name in members for cell in build(name, tools)]
        for title, members in chosen(names, WORKLOADS, HELD_OUT).items()
    }
    every = list(itertools.chain(*sets.values()))
    for cell in every:
        measure_speed(cell)
    text = both_sets(sets, summary, details)
    text += (
        f"\n\nA call with one float takes {scalar_call_ratio():.2f} times `scipy.special.j0(2.5)`."
    )
    print(text)
    if not names:
        publish("benchmarks.md", "few inputs", text)
        publish_headline("benchmarks.md", map(headline, sets.values()))
        draw(every)


if __name__ == "__main__":
    main(sys.argv[1:])

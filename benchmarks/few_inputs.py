"""mulnet beside its peers on functions of one to three inputs.

With no arguments, it rewrites the table and chart of docs/benchmarks.md. With the names of
workloads, it only prints their rows.
"""

import ctypes
import itertools
import os

# One thread for every tool. These are read when the libraries load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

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

import mulnet

TOLERANCES = (1e-6, 1e-10)
TIMED_POINTS = 1_000_000
# Tools that would take longer than this on all the points are timed on fewer.
TIMED_SECONDS = 0.05
# A solver evaluates a few points at a time, and its other work drives the table from the caches.
COLD_POINTS, COLD_ROUNDS = 1000, 15
OTHER_WORK = np.zeros(2**24)
PAIR = ("mulnet", "treeweave")
# Prints the seconds of each saved model on its saved points.
TIMER = """
import sys, timeit, numpy, mulnet
for stem in sys.argv[1:]:
    model, points = mulnet.load(stem + ".json"), numpy.load(stem + ".npy")
    print(min(timeit.repeat(lambda: model.eval(points, threads=1), number=1, repeat=7)))
"""


@dataclass
class Cell:
    name: str
    task: Task
    passing: dict[str, list[Candidate]] = field(default_factory=dict)
    nanoseconds: dict[str, float] = field(default_factory=dict)
    cold: dict[str, float] = field(default_factory=dict)
    floor: float = np.nan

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


def measure_cold(cell: Cell) -> None:
    """The median time, since the least would be of a run that found some lines still cached."""
    points = cell.task.workload.random_points(COLD_POINTS, seed=4)
    for tool in PAIR:
        for candidate in cell.passing[tool]:
            times, prepared = [], candidate.prepare(points)
            for _ in range(COLD_ROUNDS):
                np.add(OTHER_WORK, 1, out=OTHER_WORK)
                # The solver has just made the points, and uses Python all the time.
                candidate.evaluate(prepared[:8])
                prepared = prepared.copy()
                start = time.perf_counter()
                candidate.evaluate(prepared)
                times.append((time.perf_counter() - start) / COLD_POINTS * 1e9)
            cell.cold[tool] = min(cell.cold.get(tool, np.inf), float(np.median(times)))


def measure_floor(cell: Cell, folder: Path) -> None:
    """A compiled loop that reads each point and one line of a table of the model's size."""
    library = folder / "floor.so"
    if not library.exists():
        source = Path(__file__).with_name("floor.c")
        flags = ["-O2", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["gcc", *flags, source, "-o", library], check=True)
    touch = getattr(ctypes.CDLL(str(library)), f"floor_of_{cell.task.inputs}")
    points = np.random.default_rng(0).random((TIMED_POINTS, cell.task.inputs))
    lines = np.ones((-(-cell.nbytes("mulnet") // 64), 8))
    sizes = ctypes.c_size_t(TIMED_POINTS), ctypes.c_size_t(len(lines))

    def run() -> None:
        values = np.empty(TIMED_POINTS)
        touch(points.ctypes, lines.ctypes, values.ctypes, *sizes)

    cell.floor = least_seconds(run, TIMED_SECONDS) / TIMED_POINTS * 1e9


def avx2_over_avx512(cells: list[Cell]) -> float:
    """Each instruction set runs the model that was shaped for it."""
    times = []
    for processor in ("avx2", "avx512"):
        with tempfile.TemporaryDirectory() as folder:
            stems = [str(Path(folder, str(index))) for index in range(len(cells))]
            for stem, cell in zip(stems, cells, strict=True):
                workload, options = cell.task.workload, {"checks": 256, "processor": processor}
                model = mulnet.fit(workload.function, workload.domain, tol=cell.task.tol, **options)
                model.save(stem + ".json")
                np.save(stem, workload.random_points(TIMED_POINTS, seed=3))
            environment = {**os.environ, "MULNET_ISA": processor}
            printed = subprocess.check_output(
                [sys.executable, "-c", TIMER, *stems], env=environment
            )
        times.append(np.array(printed.split(), float))
    return geometric_mean(times[0] / times[1])


def line_over_numpy() -> float:
    model, x = mulnet.fit("2*x+1", {"x": (0, 1)}), np.random.default_rng(0).random(TIMED_POINTS)
    return least_seconds(lambda: model(x, threads=1)) / least_seconds(lambda: x * 2)


def over_mulnet(cells: list[Cell], figure: Callable[[Cell, str], float], inputs: int = 1) -> float:
    """treeweave's figure over mulnet's, where both pass and there are at least so many inputs."""
    shared = [c for c in cells if c.passing["treeweave"] and c.passing["mulnet"]]
    return geometric_mean(
        figure(c, "treeweave") / figure(c, "mulnet") for c in shared if c.task.inputs >= inputs
    )


def speed_ratio(cells: list[Cell]) -> float:
    return over_mulnet(cells, lambda cell, tool: cell.nanoseconds[tool])


def by_inputs(cells: list[Cell], figure: Callable[[list[Cell]], float]) -> str:
    """For all cells, and then for those of each number of inputs."""
    parts = (figure([cell for cell in cells if cell.task.inputs == n]) for n in (1, 2, 3))
    return f"{figure(cells):.1f} ({', '.join(f'{part:.1f}' for part in parts)})"


def summary(cells: list[Cell]) -> dict[str, str]:
    met = [cell for cell in cells if cell.passing["mulnet"]]
    closest, name, peer = min(
        (
            (ns / cell.nanoseconds["mulnet"], f"{cell.name} at {cell.task.tol:g}", tool)
            for cell in met
            for tool, ns in cell.nanoseconds.items()
            if tool != "mulnet"
        ),
        default=(np.nan, "", ""),
    )
    worst = max((cell.task.errors(cell.passing["mulnet"][0]).max() for cell in met), default=np.nan)
    theirs, calls = (
        sum(bool(c.passing["treeweave"]) for c in cells),
        over_mulnet(cells, Cell.calls, 2),
    )
    cold = partial(over_mulnet, figure=lambda cell, tool: cell.cold[tool])
    against_treeweave = [c for c in met if c.passing["treeweave"]]
    least = min(against_treeweave, key=lambda cell: speed_ratio([cell]))

    def over_floor(cells: list[Cell]) -> float:
        return geometric_mean(cell.nanoseconds["mulnet"] / cell.floor for cell in cells)

    wide = {}
    if mulnet.instruction_set() == "avx512":
        wide = {"mulnet's time with AVX2 over AVX-512": f"{avx2_over_avx512(met):.2f}"}
    return {
        "Cells that mulnet and treeweave pass": f"{len(met)} and {theirs} of {len(cells)}",
        "treeweave's time over mulnet's (1, 2, 3 inputs)": by_inputs(cells, speed_ratio),
        "The same in the closest cell": (
            f"{speed_ratio([least]):.2f} ({least.name} at {least.task.tol:g})"
        ),
        "The same with the tables cold (1, 2, 3 inputs)": by_inputs(cells, cold),
        "mulnet's time over the floor (1, 2, 3 inputs)": by_inputs(met, over_floor),
        **wide,
        "The least ratio of any peer's time to mulnet's": f"{closest:.2f} ({peer}, {name})",
        "treeweave's calls over mulnet's, with two or three inputs": f"{calls:.1f}",
        "treeweave's bytes over mulnet's": f"{over_mulnet(cells, Cell.nbytes):.1f}",
        "mulnet's true error over the tolerance, at worst": f"{worst:.2f}",
    }


def headline(cells: list[Cell]) -> str:
    parts = [[cell for cell in cells if cell.task.inputs == n] for n in (1, 2, 3)]
    speeds = ", ".join(f"{speed_ratio(part):.1f}" for part in parts)
    calls = ", ".join(f"{1 / over_mulnet(part, Cell.calls):.2g}" for part in parts)
    return f"{speeds} times as fast; {calls} times the calls"


def details(cells: list[Cell]) -> str:
    def row(cell: Cell) -> list[str]:
        pair = [tool if cell.passing[tool] else None for tool in PAIR]
        times = [cell.nanoseconds.get(tool) for tool in ("mulnet", *PEERS)]
        times += [*map(cell.cold.get, PAIR), cell.floor]
        return [
            cell.name,
            f"{cell.task.tol:g}",
            *("–" if ns is None else f"{ns:,.{int(ns < 100)}f}" for ns in times),
            *(f"{cell.calls(tool):,}" if tool else "–" for tool in pair),
            *(f"{cell.nbytes(tool) / 1000:,.1f}" if tool else "–" for tool in pair),
        ]

    times = [f"{tool} ns" for tool in ("mulnet", *PEERS)]
    times += [*(f"{tool} cold" for tool in PAIR), "Floor"]
    rest = [f"{tool} {unit}" for unit in ("calls", "kB") for tool in PAIR]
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
    with tempfile.TemporaryDirectory() as folder:
        for cell in every:
            measure_speed(cell)
            measure_cold(cell)
            if cell.passing["mulnet"]:
                measure_floor(cell, Path(folder))
    text = both_sets(sets, summary, details) + (
        f"\n\nThe model of `2*x+1` takes {line_over_numpy():.2f} times NumPy's `x*2`."
        f" The kernels were those for `{mulnet.instruction_set()}`."
    )
    print(text)
    if not names:
        publish("benchmarks.md", "few inputs", text)
        publish_headline("benchmarks.md", map(headline, sets.values()))
        draw(every)


if __name__ == "__main__":
    main(sys.argv[1:])

"""What each form of call costs from Python and from the command, for docs/python.md.

Every figure is a ratio of two times that were taken in turns, on one thread. With the names of
workloads as arguments, it runs only those and publishes nothing.
"""

import os
import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars
from common import both_sets, chosen, geometric_mean, publish, table
from few_workloads import HELD_OUT, WORKLOADS, Array, Workload
from scipy import special
from scipy.integrate import solve_ivp

import mulnet

TOL = 1e-6
# A batch and its results stay in cache, so that the kernels are timed and not the memory.
BATCH = 10_000
# A table is long enough to hide the start of the command, which is subtracted too.
ROWS = 200_000
# The heading of each figure's column, and its label in the summary.
FIGURES = {
    "100 points": "100 points of one input, over `np.sin` of them",
    "`outside=`": 'One point with `outside="clamp"`, over a plain call',
    "2 outputs": "One point with two outputs, over a plain call",
    "Gradient": "One point's gradient, over a plain call",
    "Pair": "`value_and_gradient` of a batch of two inputs, over its values",
    "`solve_ivp`": "`solve_ivp` with the model, over that with the function",
    "`mulnet eval`": "`mulnet eval`, over polars reading its points and writing its results",
}


def least_times(*works: Callable[[], float], rounds: int) -> list[float]:
    """Each of `works` returns its own time. They take turns, so that they share any disturbance."""
    return np.min([[work() for work in works] for _ in range(rounds)], axis=0).tolist()


def ratio(own: str, other: str, names: dict[str, object], number: int, rounds: int = 20) -> float:
    timers = [timeit.Timer(statement, globals=names) for statement in (own, other)]
    times = least_times(*(lambda t=timer: t.timeit(number) for timer in timers), rounds=rounds)
    return times[0] / times[1]


def solver_ratio(workload: Workload, model: mulnet.Model) -> float:
    """The state is a point that swings about the middle of the domain, pushed by the function."""
    middle, width = (workload.low + workload.high) / 2, workload.high - workload.low
    push = 0.1 * width / np.abs(model.eval(workload.random_points(1000, seed=0))).max()

    def solve(function: Callable[..., float]) -> Array:
        def slope(t: float, y: Array) -> Array:
            return middle - y + 0.3 * np.cos(t) * width + function(*y.tolist()) * push

        return solve_ivp(slope, (0, 10), middle, rtol=TOL).y

    # Without the wrapper that lets CoolProp take arrays.
    function = getattr(workload.function, "pyfunc", workload.function)
    names = {"solve": solve, "model": model, "function": function}
    return ratio("solve(model)", "solve(function)", names, number=1, rounds=5)


def command_ratio(workload: Workload, model: mulnet.Model) -> float:
    points = workload.random_points(ROWS, seed=0)
    frame, results = polars.from_numpy(points, model.inputs), polars.from_numpy(model.eval(points))
    with tempfile.TemporaryDirectory() as folder:
        saved, long, short, out = (Path(folder, name) for name in ("m.json", "a", "b", "out"))
        model.save(saved)
        frame.write_csv(long)
        frame.head(1).write_csv(short)

        def command(path: Path) -> None:
            words = [sys.executable, "-m", "mulnet", "eval", saved, path, "--threads", "1"]
            with out.open("w") as file:
                subprocess.run(words, stdout=file, check=True)

        works = [
            lambda: command(long),
            lambda: command(short),
            lambda: (polars.read_csv(long), results.write_csv(out)),
        ]
        timed = (lambda work=work: timeit.timeit(work, number=1) for work in works)
        whole, start, alone = least_times(*timed, rounds=3)
    return (whole - start) / alone


def measure(name: str, has_table: bool) -> dict[str, float]:
    print(f"timing {name}", file=sys.stderr)
    workload = (WORKLOADS | HELD_OUT)[name]
    model = mulnet.fit(workload.function, workload.domain, tol=TOL)
    two = mulnet.fit(lambda *x: ((f := workload.function(*x)), f * f), workload.domain, tol=TOL)
    x, y = workload.random_points(BATCH, seed=0).T.copy()[[0, -1]]
    names = {"model": model, "two": two, "sin": np.sin, "few": x[:100], "x": x, "y": y}
    point = ", ".join(map(repr, workload.random_points(1, seed=0)[0].tolist()))
    plain = f"model({point})"
    figures = {
        "`outside=`": ratio(f"model({point}, outside='clamp')", plain, names, 5000),
        "2 outputs": ratio(f"two({point})", plain, names, 5000),
        "Gradient": ratio(f"model.gradient({point})", plain, names, 5000),
        "`solve_ivp`": solver_ratio(workload, model),
    }
    if len(model.inputs) == 1:
        figures["100 points"] = ratio("model(few)", "sin(few)", names, 500)
    if len(model.inputs) == 2:
        pair = "model.value_and_gradient(x, y, threads=1)"
        figures["Pair"] = ratio(pair, "model(x, y, threads=1)", names, 10)
    if has_table:
        figures["`mulnet eval`"] = command_ratio(workload, model)
    return figures


def measure_all(names: list[str]) -> dict[str, dict[str, float]]:
    """The command's time hardly depends on the model, so one of each dimension is enough."""
    last = {len((WORKLOADS | HELD_OUT)[name].domain): name for name in names}
    return {name: measure(name, name in last.values()) for name in names}


def summary(results: dict[str, dict[str, float]]) -> dict[str, str]:
    def cell(figure: str) -> str:
        ratios = [figures[figure] for figures in results.values() if figure in figures]
        return f"{geometric_mean(ratios):.2f} (at most {max(ratios):.2f})" if ratios else ""

    return {label: cell(figure) for figure, label in FIGURES.items()}


def details(results: dict[str, dict[str, float]]) -> str:
    rows = [
        [name, *(f"{figures[figure]:.2f}" if figure in figures else "" for figure in FIGURES)]
        for name, figures in results.items()
    ]
    return table(["Workload", *FIGURES], rows)


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", mulnet.SpeedWarning)
    sets = {title: measure_all(own) for title, own in chosen(names, WORKLOADS, HELD_OUT).items()}
    pair = {"model": mulnet.fit("j0(x)", {"x": (0, 100)}, tol=1e-10), "j0": special.j0}
    text = both_sets(sets, summary, details) + (
        f"\n\nA call with one float takes {ratio('model(2.5)', 'j0(2.5)', pair, 10_000):.2f} times"
        f" `scipy.special.j0(2.5)`. The kernels were those for `{mulnet.instruction_set()}`."
    )
    print(text)
    if not names:
        publish("python.md", "calls", text)


if __name__ == "__main__":
    main(sys.argv[1:])

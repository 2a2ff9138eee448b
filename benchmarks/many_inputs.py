"""mulnet beside teneva on functions of 3 to 50 inputs.

With no arguments, it rewrites the tables of docs/many-inputs.md. With the names of workloads, it
only prints their rows.
"""

import os

# One thread for every tool. These are read when the libraries load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import time
from functools import partial
from typing import NamedTuple

from common import both_sets, chosen, geometric_mean, publish, publish_headline, table
from few_workloads import Workload
from many_peers import Fitted, with_teneva
from many_workloads import HELD_OUT, WORKLOADS, box, oscillatory

import mulnet

TIGHT, LOOSE = 1e-6, 1e-3
# NumPy is at its best on the second, where all its arrays stay in cache.
BATCHES = (200_000, 2_000)
CALLS, TIME, TIME_IN_CACHE, SIZE = range(4)


class Row(NamedTuple):
    name: str
    inputs: int
    # mulnet's, at the tight tolerance.
    error: float | None
    seconds: float
    # Each tool's figures, in the order of `CALLS` to `SIZE`, with None where it missed.
    ours: list[float | None]
    theirs: list[float | None]


def with_mulnet(workload: Workload, tol: float, goal: str = "speed") -> Fitted | None:
    options = {"tol": tol, "measure": "rms", "checks": 256, "goal": goal, "threads": 1}
    try:
        model = mulnet.fit(workload.function, workload.domain, **options)
    except mulnet.ToleranceError:
        return None
    if not workload.rms_error(model.eval) <= tol:
        raise AssertionError(f"mulnet claimed {tol:g}, and missed it")
    return Fitted(partial(model.eval, threads=1), model.report.calls, model.report.parameters)


def measure(name: str) -> Row:
    workload = (WORKLOADS | HELD_OUT)[name]

    def figures(tight: Fitted | None, loose: Fitted | None) -> list[float | None]:
        times = [tight and tight.nanoseconds(workload, batch) for batch in BATCHES]
        return [tight and tight.calls, *times, loose and loose.parameters]

    print(f"fitting {name}", file=sys.stderr)
    peers = with_teneva(workload, TIGHT), with_teneva(workload, LOOSE)
    start = time.process_time()
    own = with_mulnet(workload, TIGHT)
    seconds, error = time.process_time() - start, own and workload.rms_error(own.evaluate)
    ours = figures(own, with_mulnet(workload, LOOSE, "size"))
    return Row(name, len(workload.domain), error, seconds, ours, figures(*peers))


def ratio(rows: list[Row], figure: int) -> float:
    """mulnet's figure over teneva's, where both reach the tolerance."""
    pairs = [(row.ours[figure], row.theirs[figure]) for row in rows]
    return geometric_mean(ours / theirs for ours, theirs in pairs if ours and theirs)


def summary(rows: list[Row]) -> dict[str, str]:
    def reached(figure: int) -> str:
        ours = sum(row.ours[figure] is not None for row in rows)
        theirs = sum(row.theirs[figure] is not None for row in rows)
        return f"{ours} and {theirs} of {len(rows)}"

    return {
        "mulnet and teneva reach 1e-6 on": reached(CALLS),
        "They reach 1e-3 on": reached(SIZE),
        "mulnet's calls over teneva's": f"{ratio(rows, CALLS):.2f}",
        "mulnet's parameters over teneva's": f"{ratio(rows, SIZE):.2f}",
        f"teneva's time over mulnet's, on {BATCHES[0]:,} points": f"{1 / ratio(rows, TIME):.0f}",
        f"On {BATCHES[1]:,}, where NumPy stays in cache": f"{1 / ratio(rows, TIME_IN_CACHE):.0f}",
        "mulnet's longest fit to 1e-6": f"{max(row.seconds for row in rows):.1f} s",
    }


def details(rows: list[Row]) -> str:
    def cells(row: Row) -> list[object]:
        pairs = [(row.ours[figure], row.theirs[figure]) for figure in (CALLS, TIME, SIZE)]
        shown = [" / ".join(f"{x:,.0f}" if x else "missed" for x in pair) for pair in pairs]
        return [row.name, row.inputs, "" if row.error is None else f"{row.error:.1e}", *shown]

    header = ["Workload", "Inputs", "True error", "Calls", "ns a point", "Parameters at 1e-3"]
    return table(header, map(cells, rows))


def headline(rows: list[Row]) -> str:
    speed = 1 / max(ratio(rows, TIME), ratio(rows, TIME_IN_CACHE))
    return f"{ratio(rows, CALLS):.2f} times the calls; {speed:.0f} times as fast"


def main(names: list[str]) -> None:
    sets = {
        title: [measure(name) for name in members]
        for title, members in chosen(names, WORKLOADS, HELD_OUT).items()
    }
    text = both_sets(sets, summary, details)
    print(text)
    if names:
        return
    publish("many-inputs.md", "teneva", text)
    publish_headline("many-inputs.md#beside-teneva", map(headline, sets.values()))
    growth = []
    for inputs in (10, 20, 50, 100):
        workload = Workload(oscillatory, box(inputs))
        fitted = with_mulnet(workload, TIGHT)
        nanoseconds = fitted.nanoseconds(workload, BATCHES[0])
        growth.append([inputs, f"{fitted.calls:,}", f"{nanoseconds:.0f}"])
    publish("many-inputs.md", "growth", table(["Inputs", "Calls", "ns a point"], growth))


if __name__ == "__main__":
    main(sys.argv[1:])

"""How often `met` is false, over seeded functions that are made to hide their errors.

With no arguments, it rewrites the table of docs/checking.md. With `FIRST:LAST` it prints the table
for those seeds.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from common import publish, table
from corner_cases import corner_case

# The checks were tuned on lower ones.
SEEDS = range(10_000, 11_000)


class Trial(NamedTuple):
    kind: str
    is_smooth: bool
    is_met: bool
    # The true error over the tolerance, or 0 if it was not claimed.
    excess: float


def trial(seed: int) -> Trial:
    case = corner_case(seed)
    model = case.fit()
    excess = case.error(model) / model.report.tol if model.report.met else 0.0
    if not excess <= 1:
        print(f"seed {seed} is falsely met by a factor of {excess:.3g}: {case}", flush=True)
    return Trial(case.kind, case.is_smooth, model.report.met, excess)


def row(name: str, trials: list[Trial]) -> list[object]:
    smooth = [trial.is_met for trial in trials if trial.is_smooth]
    return [
        name,
        f"{len(trials):,}",
        f"{sum(trial.is_met for trial in trials):,}",
        f"{sum(smooth) / len(smooth):.1%}" if smooth else "",
        sum(not trial.excess <= 1 for trial in trials),
        f"{max(trial.excess for trial in trials):.2f}",
    ]


def main(arguments: list[str]) -> None:
    seeds = range(*map(int, arguments[0].split(":"))) if arguments else SEEDS
    with ProcessPoolExecutor() as pool:
        trials = list(pool.map(trial, seeds))
    kinds = sorted({trial.kind for trial in trials})
    rows = [row(kind, [trial for trial in trials if trial.kind == kind]) for kind in kinds]
    header = ["Kind", "Fits", "Met", "Of the smooth", "Falsely met", "Worst error over tolerance"]
    text = table(header, [*rows, row("all", trials)])
    print(text)
    if not arguments:
        publish("checking.md", "honesty", text)


if __name__ == "__main__":
    main(sys.argv[1:])

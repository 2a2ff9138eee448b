"""How often `met` is false, over seeded functions that are made to hide their errors.

    scripts/benchmark honesty [FIRST:LAST] [KIND...]

Every seed gives one case of each kind, "corner" and "ranges" included. With no arguments, it
rewrites the first table of docs/checking.md, and with `solvers` the second. It fails on a false
claim, and on any exception that is not a refusal.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import corner_cases
import range_cases
import solver_cases
from case import Case
from common import publish, table
from random_cases import KINDS, random_case

import mulnet

# Tests and tuning use lower ones.
SEEDS = range(11_000, 12_000)
CORNER, RANGES = "corner", "ranges"
VALUE_KINDS = [CORNER, *KINDS, RANGES]
ALL_KINDS = [*VALUE_KINDS, *solver_cases.KINDS]
# These fits take several times as long, so their table has fewer seeds.
SOLVER_SEEDS = SEEDS[:150]
REFUSALS = (mulnet.ArgumentError, mulnet.BudgetError, mulnet.SingularityError)
HEADER = [
    "Kind",
    "Fits",
    "Refused",
    "Met",
    "Of the smooth",
    "Falsely met",
    "Worst error over `tol`",
]


class Trial(NamedTuple):
    kind: str
    is_smooth: bool
    # "met", "missed", "refused" or "crashed".
    outcome: str
    # The true error over the tolerance, or 0 if it was not claimed.
    excess: float = 0.0

    @property
    def is_false(self) -> bool:
        return not self.excess <= 1


def make_case(kind: str, seed: int) -> Case | range_cases.RangeCase:
    if kind in solver_cases.KINDS:
        return solver_cases.KINDS[kind](seed)
    if kind == RANGES:
        return range_cases.range_case(seed)
    return corner_cases.corner_case(seed) if kind == CORNER else random_case(kind, seed)


def judge(case: Case | range_cases.RangeCase) -> Trial:
    try:
        model = case.fit()
    except mulnet.FormulaError:
        raise
    except REFUSALS:
        return Trial(case.kind, case.is_smooth, "refused")
    if not model.report.met:
        return Trial(case.kind, case.is_smooth, "missed")
    return Trial(case.kind, case.is_smooth, "met", case.error(model) / case.options["tol"])


def trial(key: tuple[int, str]) -> Trial:
    """A failure is printed and counted, so that the rest of a long run is not lost."""
    seed, kind = key
    case = make_case(kind, seed)
    try:
        result = judge(case)
    except KeyboardInterrupt:
        raise
    # A panic in Rust is no `Exception`.
    except BaseException:
        print(f"{kind} {seed} crashed: {case}\n{traceback.format_exc()}", flush=True)
        return Trial(case.kind, case.is_smooth, "crashed")
    if result.is_false:
        print(f"{kind} {seed} is falsely met, by {result.excess:.3g} times: {case}", flush=True)
    return result


def row(name: str, trials: list[Trial]) -> list[object]:
    def share_met(among: list[Trial]) -> str:
        return f"{sum(trial.outcome == 'met' for trial in among) / len(among):.1%}" if among else ""

    return [
        name,
        f"{len(trials):,}",
        sum(trial.outcome == "refused" for trial in trials),
        share_met(trials),
        share_met([trial for trial in trials if trial.is_smooth]),
        sum(trial.is_false for trial in trials),
        f"{max(trial.excess for trial in trials):.2f}",
    ]


def summary(trials: list[Trial]) -> str:
    groups = [(kind, [kind]) for kind in corner_cases.KINDS]
    groups += [("**all in corners**", corner_cases.KINDS), *((kind, [kind]) for kind in KINDS)]
    groups += [(kind, [kind]) for kind in (*range_cases.KINDS, *solver_cases.KINDS)]
    members = {name: [trial for trial in trials if trial.kind in kinds] for name, kinds in groups}
    members["**all**"] = trials
    return table(HEADER, [row(name, among) for name, among in members.items() if among])


def main(arguments: list[str]) -> None:
    section = {(): "honesty", ("solvers",): "honesty for solvers"}.get(tuple(arguments))
    if arguments == ["solvers"]:
        arguments = [f"{SOLVER_SEEDS.start}:{SOLVER_SEEDS.stop}", *solver_cases.KINDS]
    ranges = [range(*map(int, word.split(":"))) for word in arguments if ":" in word]
    kinds = [word for word in arguments if ":" not in word] or VALUE_KINDS
    if unknown := set(kinds) - set(ALL_KINDS):
        sys.exit(f"no kind is called {unknown.pop()!r}; there are {ALL_KINDS}")
    keys, trials, start = list(product(ranges[0] if ranges else SEEDS, kinds)), [], time.monotonic()
    with ProcessPoolExecutor() as pool:
        for result in pool.map(trial, keys):
            trials.append(result)
            if len(trials) % 100 == 0:
                seconds = time.monotonic() - start
                print(f"{len(trials):,} of {len(keys):,} in {seconds:.0f} s", file=sys.stderr)
    print(summary(trials))
    if crashes := sum(trial.outcome == "crashed" for trial in trials):
        sys.exit(f"{crashes} fits crashed")
    if section:
        publish("checking.md", section, summary(trials))
    if false := sum(trial.is_false for trial in trials):
        sys.exit(f"{false} fits were falsely met")


if __name__ == "__main__":
    main(sys.argv[1:])

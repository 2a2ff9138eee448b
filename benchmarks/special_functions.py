"""Special functions as callables with no hints, for docs/ranges.md.

With the names of workloads as arguments, it runs only those and publishes nothing.
"""

import sys
import warnings
from dataclasses import dataclass

import mpmath
import numpy as np
from common import (
    both_sets,
    chosen,
    geometric_mean,
    least_seconds,
    publish,
    publish_headline,
    table,
)
from special_workloads import HELD_OUT, WORKLOADS, Workload

import mulnet

CHECKS = 256
# mpmath takes up to a tenth of a second for a value, so it judges some random points, and those of
# many more at which the model is furthest from SciPy.
JUDGED, SCREENED = 150, 200_000
# A batch and its results stay in cache. Its points reach this many decades along an infinite range.
BATCH, TIMED_DECADES = 10_000, 3
# The calls and bytes that a fit should stay within, by its number of inputs.
LIMITS = {1: (5_000, 12_000), 2: (15_000, 200_000)}
LEAST_NORMAL = sys.float_info.min


@dataclass
class Result:
    workload: Workload
    model: mulnet.Model | None = None
    error: float = np.inf
    speedup: float = np.nan

    @property
    def claims(self) -> bool:
        return self.model is not None and bool(self.model.report.met)

    @property
    def meets(self) -> bool:
        return self.claims and self.error <= self.workload.tol

    @property
    def is_small(self) -> bool:
        calls, size = LIMITS[len(self.workload.ranges)]
        return self.meets and self.model.report.calls <= calls and self.model.nbytes <= size


def relative_errors(found: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """A result that underflows may be off by the smallest normal double."""
    errors = np.nan_to_num(np.abs(found - truths), nan=np.inf)
    is_excused = np.maximum(np.abs(truths), errors) <= LEAST_NORMAL
    return np.where(is_excused, 0, errors / np.maximum(np.abs(truths), LEAST_NORMAL))


def arguments(workload: Workload, points: np.ndarray) -> list[np.ndarray]:
    kinds = (int if isinstance(bounds, mulnet.Integers) else float for bounds in workload.ranges)
    return [column.astype(kind) for column, kind in zip(points.T, kinds, strict=True)]


def true_error(workload: Workload, model: mulnet.Model) -> float:
    points = workload.random_points(SCREENED, seed=1)
    found = model.eval(points)
    screened = relative_errors(found, workload.function(*arguments(workload, points)))
    judged = np.concatenate([np.arange(JUDGED), np.argsort(screened)[-JUDGED // 3 :]])
    with mpmath.workdps(40):
        truths = [float(mpmath.re(workload.truth(*map(mpmath.mpf, p)))) for p in points[judged]]
    return float(relative_errors(found[judged], np.array(truths)).max())


def measure(name: str) -> Result:
    workload = (WORKLOADS | HELD_OUT)[name]
    options = {"tol": workload.tol, "measure": "relative", "checks": CHECKS}
    try:
        model = mulnet.fit(workload.function, workload.domain, **options)
    except mulnet.Error as error:
        print(f"{name}: {error}", file=sys.stderr)
        return Result(workload, getattr(error, "model", None))
    print(f"{name}: {model.report.reason}", file=sys.stderr)
    points = workload.random_points(BATCH, seed=0, far=TIMED_DECADES)
    own, columns = arguments(workload, points), list(points.T.copy())
    times = [
        least_seconds(lambda: workload.function(*own)),
        least_seconds(lambda: model(*columns, threads=1)),
    ]
    return Result(workload, model, true_error(workload, model), times[0] / times[1])


def summary(results: dict[str, Result]) -> dict[str, str]:
    def share(passes: list[bool]) -> str:
        return f"{sum(passes)} of {len(passes)}"

    def speed(own: list[Result]) -> str:
        ratios = [result.speedup for result in own if result.meets] or [np.nan]
        return f"{geometric_mean(ratios):.1f} (at least {min(ratios):.1f})"

    every = list(results.values())
    one, two = ([r for r in every if len(r.workload.ranges) == inputs] for inputs in (1, 2))
    return {
        "Met, as mpmath confirms": share([result.meets for result in every]),
        "Falsely met": str(sum(result.claims and not result.meets for result in every)),
        "One input: within 5,000 calls and 12 kB": share([result.is_small for result in one]),
        "Two inputs: within 15,000 calls and 200 kB": share([result.is_small for result in two]),
        "SciPy's time over the model's": speed(every),
        "The same with one input": speed(one),
        "The same with two": speed(two),
    }


def spelled(bounds: object) -> str:
    if isinstance(bounds, mulnet.Integers):
        return f"{bounds.low}..{bounds.high}"
    return ":".join(f"{end:.16g}" for end in bounds)


def details(results: dict[str, Result]) -> str:
    def row(name: str, result: Result) -> list[str]:
        start = [f"`{name}`", " ".join(map(spelled, result.workload.ranges))]
        if not result.claims:
            return [*start, "missed" if result.model else "refused", "", "", ""]
        calls, size = result.model.report.calls, result.model.nbytes / 1000
        return [
            *start,
            f"{result.error:.1e}",
            f"{calls:,}",
            f"{size:,.1f}",
            f"{result.speedup:.1f}",
        ]

    header = ["Function", "Ranges", "True error", "Calls", "kB", "SciPy's time over the model's"]
    return table(header, (row(*pair) for pair in results.items()))


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    picked = chosen(names, WORKLOADS, HELD_OUT)
    sets = {title: {name: measure(name) for name in own} for title, own in picked.items()}
    text = both_sets(sets, summary, details)
    text += f"\n\nThe kernels were those for `{mulnet.instruction_set()}`."
    print(text)
    if not names:
        publish("ranges.md", "special", text)
        figures = [list(summary(results).values()) for results in sets.values()]
        publish_headline("ranges.md", (f"{f[0]} met; {f[4]} times as fast" for f in figures))


if __name__ == "__main__":
    main(sys.argv[1:])

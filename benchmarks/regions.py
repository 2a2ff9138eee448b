"""Borders along curves, and fluids beside CoolProp's own tables, for docs/regions.md.

With the names of workloads as arguments, it runs only those and publishes nothing. `--svdsbtl`
adds those tables of CoolProp, whose first build takes many minutes for each fluid.
"""

import sys
import warnings
from dataclasses import dataclass, field

import CoolProp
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
from region_workloads import HELD_OUT, KINDS, WORKLOADS, Workload

import mulnet

CHECKS, BATCH = 256, 10_000
# A fit that has not met its tolerance by then is far beyond every target.
MAX_CALLS = 300_000
MAX_BYTES_OF_A_FLUID = 300_000
TABLES = {"bicubic": "BICUBIC&HEOS"}


@dataclass
class Result:
    workload: Workload
    model: mulnet.Model
    error: float
    seconds: float
    # By the name of a peer: its seconds, and its largest error.
    peers: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def meets(self) -> bool:
        return bool(self.model.report.met) and self.error <= self.workload.tol

    @property
    def is_small(self) -> bool:
        is_light = self.workload.kind in KINDS or self.model.nbytes <= MAX_BYTES_OF_A_FLUID
        return self.meets and self.model.report.calls <= self.workload.calls and is_light


def coolprop(backend: str, workload: Workload, points: np.ndarray) -> tuple[float, float]:
    """Its error leaves out the points at which it fails."""
    state, (p, h) = CoolProp.AbstractState(backend, workload.kind), points.T.copy()
    keys = np.array([CoolProp.iT, CoolProp.iDmass], np.int32)
    values, status = np.empty((len(p), 2)), np.empty(len(p), np.int32)
    arguments = (CoolProp.HmassP_INPUTS, h, p, keys, values, status)
    if backend.startswith("BICUBIC"):
        # It takes molar units only.
        mass, keys[1] = state.molar_mass(), CoolProp.iDmolar
        arguments = (CoolProp.HmolarP_INPUTS, h * mass, *arguments[2:])
    seconds = least_seconds(lambda: state.fast_evaluate(*arguments))
    values[:, 1] *= state.molar_mass() if keys[1] == CoolProp.iDmolar else 1
    return seconds, float(np.nanmax(np.abs(values / workload.values(points) - 1)[status == 0]))


def measure(name: str) -> Result:
    workload = (WORKLOADS | HELD_OUT)[name]
    options = {"tol": workload.tol, "checks": CHECKS, "max_calls": MAX_CALLS, **workload.options}
    try:
        model = mulnet.fit(workload.function, workload.domain, **options)
    except mulnet.ToleranceError as error:
        model = error.model
    print(f"{name}: {model.report.limit or model.report.reason}", file=sys.stderr)
    points = workload.random_points(BATCH, seed=0)
    points = np.random.default_rng(0).permutation(points)
    columns = list(points.T.copy())
    seconds = least_seconds(lambda: model(*columns, threads=1))
    result = Result(workload, model, workload.error(model), seconds)
    if workload.kind == "put":
        result.peers["QuantLib"] = least_seconds(lambda: workload.function(*columns)), 0
    elif workload.kind not in KINDS:
        result.peers = {key: coolprop(own, workload, points) for key, own in TABLES.items()}
    return result


def summary(results: dict[str, Result]) -> dict[str, str]:
    def share(passes: list[bool]) -> str:
        return f"{sum(passes)} of {len(passes)}"

    every = list(results.values())
    fluids = [result for result in every if result.meets and set(result.peers) == set(TABLES)]
    ratios = [min(peer[0] for peer in own.peers.values()) / own.seconds for own in fluids] or [
        np.nan
    ]
    return {
        "Met": share([result.meets for result in every]),
        "Falsely met": str(sum(bool(own.model.report.met) and not own.meets for own in every)),
        "Within the calls and the size that are aimed at": share([own.is_small for own in every]),
        "CoolProp's least time over the model's": f"{geometric_mean(ratios):.1f}",
    }


def details(results: dict[str, Result]) -> str:
    def row(name: str, result: Result) -> list[str]:
        report, verdict = result.model.report, "" if result.meets else ", missed"
        peers = [
            f"{key} {seconds / BATCH * 1e9:,.0f} ns" + (f", error {error:.0e}" if error else "")
            for key, (seconds, error) in result.peers.items()
        ]
        return [
            f"`{name}`",
            f"{result.workload.tol:.0e}{verdict}",
            f"{result.error:.1e}",
            f"{report.calls:,} of {result.workload.calls:,}",
            str(report.regions or 1),
            f"{result.model.nbytes / 1000:,.0f}",
            f"{result.seconds / BATCH * 1e9:,.1f}",
            "; ".join(peers),
        ]

    header = ["Workload", "Tolerance", "True error", "Calls", "Regions", "kB", "ns", "Peers"]
    return table(header, (row(*pair) for pair in results.items()))


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    if "--svdsbtl" in names:
        names.remove("--svdsbtl")
        TABLES["SVDSBTL"] = "SVDSBTL&HEOS"
    picked = chosen(names, WORKLOADS, HELD_OUT)
    sets = {title: {name: measure(name) for name in own} for title, own in picked.items()}
    text = both_sets(sets, summary, details)
    print(text)
    if not names:
        publish("regions.md", "regions", text)
        figures = [list(summary(results).values()) for results in sets.values()]
        cells = (f"{own[0]} met; fluids {own[3]} times as fast" for own in figures)
        publish_headline("regions.md#figures", cells)


if __name__ == "__main__":
    main(sys.argv[1:])

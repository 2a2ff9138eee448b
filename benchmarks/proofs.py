"""Fitting and proving formulas, beside `remez` and `supnorm` of Sollya, found on the PATH.

With no arguments, it rewrites the tables of docs/proofs.md. With the names of workloads, it only
prints their rows.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import (
    SETS,
    both_sets,
    chosen,
    geometric_mean,
    least_seconds,
    publish,
    publish_headline,
    table,
)
from few_workloads import HELD_OUT, WORKLOADS

import mulnet

FRANKE = (
    "u = 9*x; v = 9*y; 0.75*exp(-((u-2)^2 + (v-2)^2)/4) + 0.75*exp(-(u+1)^2/49 - (v+1)/10)"
    " + 0.5*exp(-((u-7)^2 + (v-3)^2)/4) - 0.2*exp(-(u-4)^2 - (v-7)^2)"
)
CASES = {
    "exp": ("exp(x)", 1e-10),
    "runge": ("1/(1+25*x^2)", 1e-10),
    "j0": ("j0(x)", 1e-10),
    "erf": ("erf(x)", 1e-10),
    "lgamma": ("lgamma(x)", 1e-10),
    "sqrt": ("sqrt(x)", 1e-10),
    "abs": ("abs(x-0.3)", 1e-10),
    "tanh50": ("tanh(50*x)", 1e-10),
    "franke": (FRANKE, 1e-8),
    "gauss_cos": ("exp(-(x^2+y^2+z^2))*cos(3*x*y+z)", 1e-6),
}
PEAKS = (
    "3*(1-x)^2*exp(-x^2 - (y+1)^2) - 10*(x/5 - x^3 - y^5)*exp(-x^2 - y^2) - exp(-(x+1)^2 - y^2)/3"
)
MOLECULE = "(1 - exp(-2*(a-1)))^2 + (1 - exp(-2*(b-1)))^2 + 0.3/sqrt(a^2 + b^2 - 2*a*b*cos(angle))"
HELD_OUT_CASES = {
    "cos": ("cos(x)", 1e-10),
    "humps": ("1/((x-0.3)^2 + 0.01) + 1/((x-0.9)^2 + 0.04) - 6", 1e-10),
    "gramacy_lee": ("sin(10*pi*x)/(2*x) + (x-1)^4", 1e-10),
    "planck": ("x^3/expm1(x)", 1e-10),
    "gamma": ("gamma(x)", 1e-10),
    "entropy": ("x*log(1/x)", 1e-10),
    "rectifier": ("abs(sin(x))", 1e-10),
    "fermi": ("sigmoid((5.5-x)/0.025)", 1e-10),
    "peaks": (PEAKS, 1e-8),
    "molecule": (MOLECULE, 1e-6),
}
ALL_CASES, ALL_WORKLOADS = CASES | HELD_OUT_CASES, WORKLOADS | HELD_OUT
# One workload of each set, and the least degree that reaches 1e-10 there. Sollya is not charged for
# finding it.
SOLLYA_DEGREES = {"erf": 39, "planck": 32}
# `supnorm` does not end on every function. This is four times what Sollya takes on erf.
SOLLYA_SECONDS = 60
SOLLYA = """
verbosity = 0!;
p = remez({formula}, {degree}, [{low}; {high}]);
print(round(sup(supnorm(p, {formula}, [{low}; {high}], absolute, 1/32)), 24, RU));
quit;
"""
# A child inherits its parent's peak of memory, so a small process has to start the command.
PEAK = """
import resource, subprocess, sys
# Status 3 is a miss, whose model is saved too.
assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode in (0, 3)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Row(NamedTuple):
    name: str
    is_proved: bool
    bound: float
    found: float
    seconds: float
    megabytes: float


def measure(name, folder):
    """Runs the command in a process of its own, whose peak of memory is then known."""
    (formula, tol), workload, path = ALL_CASES[name], ALL_WORKLOADS[name], folder / f"{name}.json"
    ranges = [f"{key}={low}:{high}" for key, (low, high) in workload.domain.items()]
    words = ["fit", formula, "--on", *ranges]
    words += ["--tol", str(tol), "--prove", "--threads", "1"]
    command = [sys.executable, "-m", "mulnet", *words, "-o", path]
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *command]))
    # Linux counts kilobytes, and macOS bytes.
    peak /= 2**20 if sys.platform == "darwin" else 2**10
    report = json.loads(path.read_text())["report"]
    is_proved = report["met"] and report["evidence"] == "proved"

    worst = report["per_output"][0]["worst_point"]
    points = np.vstack([workload.random_points(2_000_000, seed=0), worst])
    truth = workload.function(*points.T)
    found = np.abs(mulnet.load(path).eval(points) - truth).max() / np.abs(truth).max()
    if is_proved and not found <= tol:
        raise AssertionError(f"mulnet proved {tol:g} on {name}, and missed it")
    seconds = least_seconds(lambda: fit(name)) if is_proved else np.nan
    return Row(name, is_proved, report["error"], found, seconds, peak)


def fit(name, **options):
    (formula, tol), domain = ALL_CASES[name], ALL_WORKLOADS[name].domain
    return mulnet.fit(formula, domain, tol=tol, prove=True, threads=1, **options)


def summary(rows):
    proved = [row for row in rows if row.is_proved]
    slack = max((row.bound / row.found for row in proved), default=np.nan)
    return {
        "Proved": f"{len(proved)} of {len(rows)}",
        "The bound over the error found, at worst": f"{slack:.2f}",
        "Seconds, in the geometric mean": f"{geometric_mean(row.seconds for row in proved):.2g}",
        "The most memory": f"{max(row.megabytes for row in rows):.0f} MB",
    }


def details(rows):
    def cells(row):
        inputs, tol = len(ALL_WORKLOADS[row.name].domain), ALL_CASES[row.name][1]
        bound, seconds = (
            (f"{row.bound:.1e}", f"{row.seconds:.2g}") if row.is_proved else ("none", "")
        )
        return [
            row.name,
            inputs,
            f"{tol:.0e}",
            bound,
            f"{row.found:.1e}",
            seconds,
            f"{row.megabytes:.0f}",
        ]

    header = ["Workload", "Inputs", "tol", "Bound", "Error found", "Seconds", "MB"]
    return table(header, map(cells, rows))


def beside_sollya(name):
    """Its rows of the table, whose bounds are absolute."""
    (formula, tol), (low, high) = ALL_CASES[name], ALL_WORKLOADS[name].domain["x"]
    script = SOLLYA.format(formula=formula, degree=SOLLYA_DEGREES[name], low=low, high=high)
    start, label = time.perf_counter(), f"Sollya, degree {SOLLYA_DEGREES[name]}"
    try:
        printed = subprocess.check_output(
            ["sollya"], input=script, text=True, timeout=SOLLYA_SECONDS
        )
    except subprocess.TimeoutExpired:
        theirs, over, shown = SOLLYA_SECONDS, "over ", "unfinished"
    else:
        theirs, over, bound = time.perf_counter() - start, "", float(printed.split()[-1])
        assert bound <= tol
        shown = f"{bound:.1e}"
    rows = [[label, shown, f"{over}{theirs:.2g}", ""]]
    for label, goal in [("mulnet", "speed"), ("mulnet, `--goal depth`", "depth")]:
        run = partial(fit, name, goal=goal, measure="absolute")
        ours, bound = least_seconds(run, budget=1), run().report.error
        rows.append([label, f"{bound:.1e}", f"{ours:.2g}", f"{over}{theirs / ours:.0f}"])
    return rows


def main(names):
    if not names and not shutil.which("sollya"):
        sys.exit("install Sollya first; Debian's package is `sollya`")
    with tempfile.TemporaryDirectory() as folder:
        sets = {
            title: [measure(name, Path(folder)) for name in members]
            for title, members in chosen(names, CASES, HELD_OUT_CASES).items()
        }
    text = both_sets(sets, summary, details)
    print(text)
    if names:
        return
    publish("proofs.md", "workloads", text)
    races = {name: beside_sollya(name) for name in SOLLYA_DEGREES}
    titles = dict(zip(races, SETS, strict=True))
    rows = [[f"{titles[name]}: {name}", *row] for name in races for row in races[name]]
    header = ["Workload", "Tool", "Bound", "Seconds", "Sollya's time over it"]
    publish("proofs.md", "sollya", table(header, rows))
    speeds = [f"{race[1][-1]} times as fast on {name}" for name, race in races.items()]
    publish_headline("proofs.md#figures", speeds)


if __name__ == "__main__":
    main(sys.argv[1:])

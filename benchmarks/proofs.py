"""Fitting and proving formulas, beside `remez` and `supnorm` of Sollya, found on the PATH."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import least_seconds, publish, table
from few_workloads import WORKLOADS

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
# The least degree that reaches 1e-10. Sollya is not charged for finding it.
SOLLYA_DEGREE = 39
SOLLYA = """
verbosity = 0!;
p = remez(erf(x), {degree}, [-4; 4]);
print(round(sup(supnorm(p, erf(x), [-4; 4], absolute, 1/32)), 24, RU));
quit;
"""
# A child inherits its parent's peak of memory, so a small process has to start the command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def row(name, folder):
    """Runs the command in a process of its own, whose peak of memory is then known."""
    (formula, tol), workload, path = CASES[name], WORKLOADS[name], folder / "model.json"
    ranges = [f"{key}={low}:{high}" for key, (low, high) in workload.domain.items()]
    words = ["fit", formula, "--on", *ranges, "--tol", str(tol), "--prove", "--threads", "1"]
    command = [sys.executable, "-m", "mulnet", *words, "-o", path]
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *command]))
    # Linux counts kilobytes, and macOS bytes.
    peak /= 2**20 if sys.platform == "darwin" else 2**10
    report = json.loads(path.read_text())["report"]
    assert report["evidence"] == "proved"

    worst = report["per_output"][0]["worst_point"]
    points = np.vstack([workload.random_points(2_000_000, seed=0), worst])
    truth = workload.function(*points.T)
    found = np.abs(mulnet.load(path).eval(points) - truth).max() / np.abs(truth).max()
    seconds = least_seconds(lambda: fit(name))
    errors = [f"{tol:.0e}", f"{report['error']:.1e}", f"{found:.1e}"]
    return [name, len(ranges), *errors, f"{seconds:.2g}", f"{peak:.0f}"]


def fit(name, **options):
    formula, tol = CASES[name]
    return mulnet.fit(formula, WORKLOADS[name].domain, tol=tol, prove=True, threads=1, **options)


def beside_sollya():
    start = time.perf_counter()
    script = SOLLYA.format(degree=SOLLYA_DEGREE)
    result = subprocess.run(["sollya"], input=script, capture_output=True, text=True, check=True)
    theirs, bound = time.perf_counter() - start, float(result.stdout.split()[-1])
    assert bound <= 1e-10
    rows = [[f"Sollya, degree {SOLLYA_DEGREE}", f"{bound:.1e}", f"{theirs:.2g}", ""]]
    for label, options in [("mulnet", {}), ("mulnet, `--goal depth`", {"goal": "depth"})]:
        ours = least_seconds(lambda options=options: fit("erf", **options), budget=1)
        bound = fit("erf", **options).report.error
        rows.append([label, f"{bound:.1e}", f"{ours:.2g}", f"{theirs / ours:.0f}"])
    return table(["Tool", "Bound", "Seconds", "Sollya's time over it"], rows)


if __name__ == "__main__":
    if not shutil.which("sollya"):
        sys.exit("install Sollya first; Debian's package is `sollya`")
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(name, Path(folder)) for name in CASES]
    header = ["Workload", "Inputs", "tol", "Bound", "Error found", "Seconds", "MB"]
    publish("proofs.md", "workloads", table(header, rows))
    publish("proofs.md", "sollya", beside_sollya())

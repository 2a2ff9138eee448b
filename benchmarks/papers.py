"""Measures the constructions, and puts their tables and figures into docs/papers.md.

scripts/benchmark papers [SECTION...]
"""

import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import DOCS, publish, table
from scipy import special

from mulnet import build

PAGE = "papers.md"
MULNET = [sys.executable, "-m", "mulnet"]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def results():
    """Every model that the page's own examples save."""
    script = "\n".join(re.findall(r"^```sh\n(.*?)^```", (DOCS / PAGE).read_text(), re.M | re.S))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        for name in re.findall(r"mulnet build [^#]*?-o (\S+)", script):
            report = json.loads(Path(folder, name).read_text())["report"]
            numbers = [report[key] for key in ["tol", "bound", "error"]]
            shown = ["" if number is None else f"{number:.1e}" for number in numbers]
            sizes = [f"{report[key]:,}" for key in ["depth", "neurons"]]
            rows.append([f"`{name}`", report["method"], report["measure"], *shown, *sizes])
    header = ["Example", "Construction", "Measure", "`tol`", "`bound`", "`error`", "Depth"]
    return table([*header, "Neurons"], rows)


def wirings():
    rows = []
    dense = np.random.default_rng(0).normal(size=256)
    for wiring in ["powers", "chain", "tree", "fewest-products"]:
        report = build.polynomial(dense, basis="chebyshev", wiring=wiring).report
        row = [f"`{wiring}`", report.depth, report.neurons, report.products]
        for degree in [40, 1000]:
            if (wiring, degree) == ("powers", 1000):
                row.append("overflows")
                continue
            model = build.polynomial([0] * degree + [1], basis="chebyshev", wiring=wiring)
            x = np.cos(np.linspace(0, np.pi, 20011))
            row.append(f"{np.abs(plain(model, x) - np.cos(degree * np.arccos(x))).max():.0e}")
        rows.append(row)
    return table(["Wiring", "Depth", "Neurons", "Products", "Error of T_40", "of T_1000"], rows)


def plain(model, x):
    """A pure model on [-1, 1], run as its exported layers."""
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder, "layers.json"))
        layers = json.loads(Path(folder, "layers.json").read_text())["layers"]
    y = x[None]
    for layer in layers:
        z = np.outer(layer["bias"], np.ones_like(x))
        for row, column, weight in layer["weights"]:
            z[row] += weight * y[column]
        for row, p, q, a in layer["gates"]:
            z[row] += a * y[p] * y[q]
        y = z
    return y[0]


def cosine():
    kinds = [(units, wiring) for units in ["product", "relu"] for wiring in ["chain", "tree"]]
    rows = []
    for tol in [1e-3, 1e-6, 1e-9]:
        reports = [
            build.analytic("cos(x)", {"x": (-10, 10)}, tol=tol, units=units, wiring=wiring).report
            for units, wiring in kinds
        ]
        used, asked = re.findall(r"degree (\d+)", reports[0].reason)
        rows.append([f"{tol:.0e}", asked, used, *(f"{r.depth} / {r.neurons:,}" for r in reports)])
    header = ["Tolerance", "Theorem's degree", "Degree used"]
    return table(header + [f"{units} {wiring}" for units, wiring in kinds], rows)


def refinement():
    counts, rows = [16, 64, 400, 1600, 6400], []
    for dim in [8, 32]:
        x = np.random.default_rng(0).random((10000, dim))
        deviation, u = 3 / np.sqrt(dim), x - 0.5
        cut = special.erf((3 / deviation + 1j * deviation * u) / np.sqrt(2)).real
        truth = np.prod(np.exp(-((deviation * u) ** 2) / 2) * cut, axis=1)

        def error(dim=dim, x=x, truth=truth, **options):
            spectrum = f"exp(-{dim}*w^2/18)*sqrt({dim}/(18*pi))"
            model = build.bandlimited(spectrum, dim, 3, phase="-w/2", **options)
            return rms(model.eval(x).ravel() - truth)

        drawn = [rms([error(terms=n, refine="none", seed=s) for s in range(12)]) for n in counts]
        slope = np.polyfit(np.log(counts), np.log(drawn), 1)[0]
        start = time.perf_counter()
        refined = error(terms=64)
        seconds = time.perf_counter() - start
        errors = [drawn[1], drawn[-1], error(terms=64, refine="weights"), refined]
        worth = float(f"{6400 * (drawn[-1] / refined) ** 2:.2g}")
        row = [dim, f"{slope:.2f}", *(f"{error:.1e}" for error in errors)]
        rows.append([*row, f"{worth:,.0f}", f"{seconds:.0f} s"])
    header = ["Inputs", "Slope, drawn", "64 drawn", "6,400 drawn", "64, `weights`"]
    return table([*header, "64, `frequencies`", "Drawn terms to match", "Time"], rows)


def memory():
    script = """if True:
        import resource, sys, numpy, mulnet
        model = eval("mulnet.build." + sys.argv[1])
        model.eval(numpy.full((1000, 4), 0.5))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(model.report.neurons, peak * (1 if sys.platform == "darwin" else 1024))
    """
    calls = [
        'bandlimited("1/6", 4, 3, terms=55000, refine="none")',
        'bandlimited("1/6", 4, 3, terms=6000, refine="none", units="relu")',
        'barron("exp(-w^2)", 4, terms=1e6, refine="none", units="step")',
    ]
    rows = []
    for call in calls:
        neurons, peak = map(
            int, subprocess.check_output([sys.executable, "-c", script, call]).split()
        )
        rows.append([f"`{call}`", f"{neurons:,}", f"{peak / 1e6:.0f} MB"])
    return table(["Call", "Neurons", "Peak memory"], rows)


def experiments():
    with tempfile.TemporaryDirectory() as folder:
        for study in ["rates", "barron"]:
            subprocess.run([*MULNET, "experiment", study, "-o", folder], check=True)
            shutil.copyfile(Path(folder, f"{study}.svg"), DOCS / "figures" / f"{study}.svg")
        slopes = list(csv.DictReader(Path(folder, "rates-slopes.csv").read_text().splitlines()))
    rows = {}
    for row in slopes:
        paper = f" ({row['paper_slope']})" if row["wiring"] == "chain" else ""
        key = (row["construction"], row["quantity"], row["against"])
        rows.setdefault(key, []).append(row["slope"] + paper)
    header = ["Construction", "Size", "Against", "Product chain", "ReLU chain", "Product tree"]
    return table([*header, "ReLU tree"], [[*key, *cells] for key, cells in rows.items()])


def main():
    for section in [results, wirings, cosine, refinement, memory, experiments]:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            text = section()
            print(text)
            publish(PAGE, section.__name__, text)


if __name__ == "__main__":
    main()

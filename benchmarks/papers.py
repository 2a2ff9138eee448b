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
from itertools import product
from pathlib import Path

import numpy as np
from common import DOCS, SETS, both_sets, publish, table
from scipy import special

from mulnet import build

PAGE = "papers.md"
MULNET = [sys.executable, "-m", "mulnet"]
# The counterparts of the page's examples. Status 3 is a miss, whose model is saved too.
HELD_OUT = """
try() { "$@" || [ $? = 3 ]; }
try mulnet build polynomial --coefficients 0,1.875,0,-8.75,0,7.875 --wiring powers -o legendre.json
try mulnet build analytic 'exp(-x^2)' --on x=-4:4 --tol 1e-9 -o bell.json
try mulnet build analytic 'exp(-x^2)' --on x=-4:4 --tol 1e-9 --units relu -o bell-relu.json
try mulnet build analytic 'log(x)' --on x=0.1:10 -o log.json
try mulnet build bandlimited --spectrum 'exp(-2*abs(w))' --dim 6 --band 4 --tol 1e-2 \\
    --refine none -o laplace-drawn.json
try mulnet build bandlimited --spectrum 'exp(-2*abs(w))' --dim 6 --band 4 --tol 1e-2 -o laplace.json
try mulnet build bandlimited --spectrum '1/(1 + w1^2 + 2*w2^2)^2' --dim 2 --band 2 \\
    --kernel 'exp(-t^2)' --terms 4 -o kernel.json
try mulnet build sobolev --spectrum '1/cosh(pi*w)' --dim 4 --order 3 --tol 3e-2 \\
    --refine none -o sech.json
try mulnet build barron --spectrum '1/cosh(pi*w)' --dim 6 --terms 1000 --refine none \\
    --units step -o sech-steps.json
try mulnet build barron --spectrum '1/cosh(pi*w)' --dim 6 --terms 8 --units sigmoid \\
    -o sech-sigmoids.json
try mulnet build universal 'abs(sin(x))' --on x=0:8 --tol 1e-3 --measure absolute -o rectifier.json
try mulnet build universal 'max(x*y, 0)' --on x=-1:1 y=-1:1 --tol 1e-2 -o saddle.json
printf 't,volts\\n0,0\\n1,0.6\\n2,-0.8\\n3,0.5\\n4,-0.3\\n5,0.1\\n6,0\\n' > ring.csv
try mulnet build shannon --table ring.csv -o ring.json
"""


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def reports(script):
    """Of every model that a shell script builds, by the name of its file."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        names = re.findall(r"mulnet build [^#]*?-o (\S+)", script)
        return {name: json.loads(Path(folder, name).read_text())["report"] for name in names}


def results():
    """The page's own examples, and their counterparts."""

    def summary(built):
        asked = [report["met"] for report in built.values() if report["tol"] is not None]
        kept = [report["error"] <= report["bound"] for report in built.values() if report["bound"]]
        return {
            "Tolerances met": f"{sum(asked)} of {len(asked)}",
            "Errors within a `bound` above 0": f"{sum(kept)} of {len(kept)}",
        }

    def details(built):
        rows = []
        for name, report in built.items():
            numbers = [report[key] for key in ["tol", "bound", "error"]]
            shown = ["" if number is None else f"{number:.1e}" for number in numbers]
            sizes = [f"{report[key]:,}" for key in ["depth", "neurons"]]
            rows.append([f"`{name}`", report["method"], report["measure"], *shown, *sizes])
        header = ["Example", "Construction", "Measure", "`tol`", "`bound`", "`error`", "Depth"]
        return table([*header, "Neurons"], rows)

    script = "\n".join(re.findall(r"^```sh\n(.*?)^```", (DOCS / PAGE).read_text(), re.M | re.S))
    sets = dict(zip(SETS, map(reports, [script, HELD_OUT]), strict=True))
    return both_sets(sets, summary, details)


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


def normal(dim):
    """One axis's factor of a spectrum within the band 3, and that of its function."""
    deviation = 3 / np.sqrt(dim)

    def factor(u):
        cut = special.erf((3 / deviation + 1j * deviation * u) / np.sqrt(2)).real
        return np.exp(-((deviation * u) ** 2) / 2) * cut

    return f"exp(-{dim}*w^2/18)*sqrt({dim}/(18*pi))", factor


def laplace(dim):
    """The same for a spectrum of the same deviation, with a kink and heavier tails."""
    rate = np.sqrt(2 * dim) / 3

    def factor(u):
        return (rate * -np.expm1(-3 * (rate - 1j * u)) / (rate - 1j * u)).real

    return f"{rate / 2}*exp(-{rate}*abs(w))", factor


def refinement():
    counts, rows = [16, 64, 400, 1600, 6400], []
    for (title, family), dim in product(zip(SETS, [normal, laplace], strict=True), [8, 32]):
        x, (spectrum, factor) = np.random.default_rng(0).random((10000, dim)), family(dim)
        truth = np.prod(factor(x - 0.5), axis=1)

        def error(spectrum=spectrum, dim=dim, x=x, truth=truth, **options):
            model = build.bandlimited(spectrum, dim, 3, phase="-w/2", **options)
            return rms(model.eval(x).ravel() - truth)

        drawn = [rms([error(terms=n, refine="none", seed=s) for s in range(12)]) for n in counts]
        slope = np.polyfit(np.log(counts), np.log(drawn), 1)[0]
        start = time.perf_counter()
        refined = error(terms=64)
        seconds = time.perf_counter() - start
        errors = [drawn[1], drawn[-1], error(terms=64, refine="weights"), refined]
        worth = float(f"{6400 * (drawn[-1] / refined) ** 2:.2g}")
        row = [
            f"{title}: {family.__name__}",
            dim,
            f"{slope:.2f}",
            *(f"{error:.1e}" for error in errors),
        ]
        rows.append([*row, f"{worth:,.0f}", f"{seconds:.0f} s"])
    header = ["Spectrum", "Inputs", "Slope, drawn", "64 drawn", "6,400 drawn", "64, `weights`"]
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

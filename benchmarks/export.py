"""Exported C beside the library: the time to compile it, and its time per point.

`export.py speed` or `export.py compiling` rewrites one table of docs/export-c.md, and `export.py`
both. With the names of workloads, it only prints their speeds.
"""

import ctypes
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import few_workloads
import many_workloads
import numpy as np
from common import both_sets, chosen, geometric_mean, least_seconds, publish, table

import mulnet

POINTS = 2**18
FEW = few_workloads.WORKLOADS | few_workloads.HELD_OUT
MANY = many_workloads.WORKLOADS | many_workloads.HELD_OUT
# These are also fitted as one polynomial.
SMOOTH = ("j0", "franke", "gauss_cos", "gramacy_lee", "peaks", "molecule")


class Row(NamedTuple):
    name: str
    report: mulnet.Report
    # Nanoseconds a point.
    library: float
    export: float


def compile_seconds(source: Path, *flags: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        ["gcc", *flags, "-shared", "-fPIC", source, "-o", source.with_suffix(".so"), "-lm"],
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def nanoseconds(model: mulnet.Model, source: Path) -> tuple[float, float]:
    """Per point, of the library and of the export. Both write into a new array."""
    model.export(source, name="f")
    compile_seconds(source, "-O2", "-march=native")
    batch = ctypes.CDLL(str(source.with_suffix(".so"))).f_batch
    low, high = np.array(list(model.domain.values())).T
    count = POINTS // max(1, len(low) // 2)
    points = np.random.default_rng(0).uniform(low, high, (count, len(low)))

    def exported() -> np.ndarray:
        values = np.empty(count)
        batch(points.ctypes, values.ctypes, ctypes.c_size_t(count))
        return values

    expected = model.eval(points)
    assert np.abs(exported() - expected).max() <= 1e-11 * np.abs(expected).max()
    runs = (lambda: model.eval(points, threads=1), exported)
    library, export = (least_seconds(run, 0.08) / count * 1e9 for run in runs)
    return library, export


def measure(name: str, folder: Path) -> list[Row]:
    """A model that misses its tolerance is timed like any other."""
    print(f"fitting {name}", file=sys.stderr)
    workload, rows = (FEW | MANY)[name], []
    settings = [{"tol": tol} for tol in ((1e-6, 1e-10) if name in FEW else (1e-4,))]
    for index, options in enumerate(settings + [{"smooth": True}] * (name in SMOOTH)):
        try:
            model = mulnet.fit(workload.function, workload.domain, **options)
        except mulnet.ToleranceError as missed:
            model = missed.model
        rows.append(Row(name, model.report, *nanoseconds(model, folder / f"{name}{index}.c")))
    return rows


def summary(rows: list[Row]) -> dict[str, str]:
    ratios = [row.export / row.library for row in rows]
    return {
        "C's time over the library's, in the geometric mean": f"{geometric_mean(ratios):.2f}",
        "At best and at worst": f"{min(ratios):.2f} and {max(ratios):.2f}",
    }


def details(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        name, report, library, export = row
        kind = f"{report.method}, {report.pieces} pieces" if report.pieces else report.method
        tol = f"{report.tol:g}" + ("" if report.met else ", missed")
        return [name, tol, kind, f"{library:.1f}", f"{export:.1f}", f"{export / library:.2f}"]

    header = ["Function", "Tolerance", "Model", "Library, ns", "C, ns", "Ratio"]
    return table(header, map(cells, rows))


def speed(folder: Path, names: Sequence[str] = ()) -> str:
    tuned = few_workloads.WORKLOADS | many_workloads.WORKLOADS
    held_out = few_workloads.HELD_OUT | many_workloads.HELD_OUT
    sets = {
        title: [row for name in members for row in measure(name, folder)]
        for title, members in chosen(names, tuned, held_out).items()
    }
    return both_sets(sets, summary, details)


def compiling(folder: Path) -> str:
    square = {"x": (0, 1), "y": (0, 1)}
    models = {
        "pieces": mulnet.fit("sin(45*x*y)", square, tol=1e-11),
        "one polynomial": mulnet.fit("sin(720*x*y)", square, smooth=True),
        "trained layers": mulnet.train(
            "x*y", square, blocks=10, width=100, epochs=1, init="identity"
        ),
    }
    rows = []
    for name, model in models.items():
        seconds = []
        for gradient in (False, True):
            model.export(folder / "large.c", gradient=gradient)
            seconds.append(f"{compile_seconds(folder / 'large.c', '-O2'):.1f}")
        rows.append([name, f"{model.report.parameters:,}", *seconds])
        print(*rows[-1], file=sys.stderr)
    return table(["Model", "Parameters", "`gcc -O2`, s", "With the gradient, s"], rows)


def main(arguments: list[str]) -> None:
    sections = {"speed": speed, "compiling": compiling}
    with tempfile.TemporaryDirectory() as folder:
        if names := [word for word in arguments if word not in sections]:
            print(speed(Path(folder), names))
            return
        for section in arguments or sections:
            publish("export-c.md", section, sections[section](Path(folder)))


if __name__ == "__main__":
    main(sys.argv[1:])

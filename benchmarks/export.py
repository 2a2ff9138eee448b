"""Exported C beside the library: the time to compile it, and its time per point."""

import ctypes
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import few_workloads
import many_workloads
import numpy as np
from common import geometric_mean, least_seconds, publish, table

import mulnet

POINTS = 2**18
FEW = [
    (name, workload, {"tol": tol})
    for name, workload in few_workloads.WORKLOADS.items()
    for tol in (1e-6, 1e-10)
]
MANY = [(name, workload, {"tol": 1e-4}) for name, workload in many_workloads.WORKLOADS.items()]
SMOOTH = [
    (name, few_workloads.WORKLOADS[name], {"smooth": True})
    for name in ("j0", "franke", "gauss_cos")
]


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
    compile_seconds(source, "-O3", "-march=native")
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


def speed(folder: Path) -> str:
    rows, ratios = [], []
    for index, (name, workload, options) in enumerate(FEW + SMOOTH + MANY):
        model = mulnet.fit(workload.function, workload.domain, **options)
        library, export = nanoseconds(model, folder / f"model{index}.c")
        ratios.append(export / library)
        report = model.report
        kind = f"{report.method}, {report.pieces} pieces" if report.pieces else report.method
        rows.append(
            [name, f"{report.tol:g}", kind, f"{library:.1f}", f"{export:.1f}", f"{ratios[-1]:.2f}"]
        )
        print(*rows[-1], file=sys.stderr)
    rows.append(["geometric mean", "", "", "", "", f"**{geometric_mean(ratios):.2f}**"])
    return table(["Function", "Tolerance", "Model", "Library, ns", "C, ns", "Ratio"], rows)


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for section in (speed, compiling):
            if section.__name__ in (sys.argv[1:] or [section.__name__]):
                publish("export-c.md", section.__name__, section(Path(name)))

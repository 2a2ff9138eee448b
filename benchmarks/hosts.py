"""What a model costs inside numba, SciPy, a ufunc and libmulnet.

`hosts.py` rewrites the table of docs/hosts.md. With the names of workloads, it only prints
their rows.
"""

import ctypes
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numba
import numpy as np
from common import both_sets, chosen, geometric_mean, least_seconds, publish, table
from few_workloads import HELD_OUT, WORKLOADS
from scipy.integrate import quad

import mulnet

POINTS = 100_000
FIGURES = {
    "numba": "A numba loop of single points, over a batch",
    "quad": "`quad` through the Python call, over `to_scipy`",
    "ufunc": "The ufunc, over a batch",
    "libmulnet": "libmulnet, over the Rust library",
}


def loop_seconds(model, points):
    point = ", ".join(f"points[k, {axis}]" for axis in range(points.shape[1]))
    scope = {"f": model.to_numba()}
    exec(f"def each(points, y):\n for k in range(len(y)): y[k] = f({point})", scope)
    each, values = numba.njit(scope["each"]), np.empty(len(points))
    each(points, values)
    return least_seconds(lambda: each(points, values))


def library_seconds(library, model, points, values):
    library.mulnet_from_json.restype = ctypes.c_void_p
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.json")
        handle = ctypes.c_void_p(library.mulnet_from_json(path.read_bytes()))
    x, y = (ctypes.c_void_p(own.ctypes.data) for own in (points, values))
    count = ctypes.c_size_t(len(points))
    return least_seconds(lambda: library.mulnet_eval(handle, x, count, y, 0, 1))


def cell(name, workload, library):
    print(f"fitting {name}", file=sys.stderr)
    model = mulnet.fit(workload.function, workload.domain)
    low, high = np.array(list(workload.domain.values()), float).T
    points = np.random.default_rng(0).uniform(low, high, (POINTS, len(low)))
    columns, values = np.ascontiguousarray(points.T), np.empty(POINTS)
    batch = least_seconds(lambda: model.eval(points, threads=1, out=values))
    rest = tuple(map(float, points[0, 1:]))
    slow, fast = (
        least_seconds(lambda f=f: quad(f, low[0], high[0], args=rest))
        for f in (model, model.to_scipy())
    )
    return {
        "name": name,
        "batch": 1e9 * batch / POINTS,
        "libmulnet": library_seconds(library, model, points, values) / batch,
        "numba": loop_seconds(model, points) / batch,
        "quad": slow / fast,
        "ufunc": least_seconds(lambda: model.ufunc(*columns, out=values)) / batch,
    }


def summary(cells):
    def figure(ratios):
        return f"{geometric_mean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"

    return {title: figure([cell[key] for cell in cells]) for key, title in FIGURES.items()}


def details(cells):
    rows = ([own["name"], *(f"{own[key]:.2f}" for key in ["batch", *FIGURES])] for own in cells)
    return table(["Workload", "Batch, ns", *FIGURES], rows)


def main(names):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as prefix:
        script = Path(__file__).parent.parent / "scripts/install-libmulnet"
        subprocess.run([script, prefix], check=True)
        library = ctypes.CDLL(str(next(Path(prefix).glob("lib/libmulnet.*"))))
    workloads = WORKLOADS | HELD_OUT
    sets = {
        title: [cell(name, workloads[name], library) for name in members]
        for title, members in chosen(names, WORKLOADS, HELD_OUT).items()
    }
    print(text := both_sets(sets, summary, details))
    if not names:
        publish("hosts.md", "hosts", text)


if __name__ == "__main__":
    main(sys.argv[1:])

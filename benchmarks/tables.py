"""Tables of runs, beside scikit-learn's Gaussian process and perceptron.

`tables.py` runs the 40 cells and the large table, and rewrites both sections of docs/tables.md.
`tables.py cells` or `tables.py large` runs one of them. With the names of workloads, it only prints
their rows.
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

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
from many_workloads import HELD_OUT, WORKLOADS
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import mulnet

NAMES = ["Borehole", "Piston", "WingWeight", "Friedman", "RobotArm"]
HELD_OUT_NAMES = ["DampedOscillator", "Flood", "Dette8", "Sulfur", "ProductPeak10"]
# The rows, and the noise as a share of the output's standard deviation.
SETTINGS = [(500, 0.0), (2000, 0.0), (500, 0.01), (2000, 0.01)]
TEST_ROWS = 20_000
# Tuning a Gaussian process costs the cube of its rows in every step.
TUNING_ROWS = 300
TIMED_ROWS = 2000


def rms(values):
    return np.sqrt(np.mean(values**2))


def draw(name, rows, noise, seed):
    """Points, their exact values, and their values with noise."""
    workload, random = (WORKLOADS | HELD_OUT)[name], np.random.default_rng(seed)
    low, high = np.array(list(workload.domain.values()), float).T
    points = random.uniform(low, high, (rows, len(low)))
    exact = workload.function(*points.T)
    return points, exact, exact + noise * exact.std() * random.normal(size=rows)


def gaussian_process(X, y):
    """One length for each input and a noise level, tuned from two guesses of the noise."""

    def tuned(noise):
        shape = ConstantKernel(1, (1e-2, 1e4)) * RBF(np.full(X.shape[1], 2.0), (1e-2, 1e4))
        process = GaussianProcessRegressor(shape + WhiteKernel(noise, (1e-9, 1)), normalize_y=True)
        return process.fit(X[:TUNING_ROWS], y[:TUNING_ROWS])

    best = max(map(tuned, [1e-2, 0.5]), key=lambda process: process.log_marginal_likelihood_value_)
    return GaussianProcessRegressor(best.kernel_, normalize_y=True, optimizer=None).fit(X, y)


def perceptron(X, y):
    network = MLPRegressor(
        hidden_layer_sizes=(32, 32),
        activation="tanh",
        solver="lbfgs",
        alpha=1e-3,
        max_iter=1000,
        tol=1e-9,
        random_state=0,
    )
    return network.fit(X, y)


def fit_cell(name, rows, noise):
    """The errors of all three models, and the times of two of them."""
    print(f"fitting {name} on {rows} rows with noise {noise}", file=sys.stderr)
    X, _, y = draw(name, rows, noise, seed=rows)
    T, exact, noisy = draw(name, TEST_ROWS, noise, seed=1)
    start = time.process_time()
    model = mulnet.fit_table(X, y, threads=1)
    seconds = time.process_time() - start
    centre, half = (X.max(0) + X.min(0)) / 2, np.ptp(X, axis=0) / 2
    X, unit = (X - centre) / half, (T - centre) / half
    process, network = gaussian_process(X, y), perceptron(X, (y - y.mean()) / y.std())
    ours = model.eval(T, outside="clamp")
    theirs = np.concatenate([process.predict(part) for part in np.array_split(unit, 10)])
    predictions = [ours, theirs, y.mean() + y.std() * network.predict(unit)]
    return {
        "name": name,
        "rows": rows,
        "noise": noise,
        "errors": [rms(values - exact) / rms(exact) for values in predictions],
        "honesty": model.report.per_output[0].rmse / rms(ours - noisy),
        "seconds": seconds,
        "nanoseconds": nanoseconds(model, T, process, unit[:TIMED_ROWS]),
    }


def nanoseconds(model, points, process, unit):
    """For one point, of mulnet and of the Gaussian process."""
    ours = least_seconds(lambda: model.eval(points, outside="clamp", threads=1)) / len(points)
    return 1e9 * ours, 1e9 * least_seconds(lambda: process.predict(unit)) / len(unit)


def error_ratios(cells):
    """mulnet's error over the better peer's, on clean tables and on noisy ones."""
    groups = [[c["errors"] for c in cells if bool(c["noise"]) == noisy] for noisy in (False, True)]
    return [geometric_mean(ours / min(peers) for ours, *peers in group) for group in groups]


def summary(cells):
    clean, noisy = error_ratios(cells)
    wins = sum(np.argmin(cell["errors"]) == 0 for cell in cells)
    speed = geometric_mean(cell["nanoseconds"][1] / cell["nanoseconds"][0] for cell in cells)
    return {
        "mulnet's error over the better peer's, on clean tables": f"{clean:.2g}",
        "On noisy ones": f"{noisy:.2g}",
        "Tables on which mulnet's error is the least": f"{wins} of {len(cells)}",
        "The least reported error over the true one": f"{min(c['honesty'] for c in cells):.2f}",
        "The Gaussian process's time over mulnet's": f"{speed:.0f}",
    }


def details(cells):
    def row(cell):
        quick, slow = cell["nanoseconds"]
        return [
            cell["name"],
            f"{cell['rows']:,} {'noisy' if cell['noise'] else 'clean'}",
            *(f"{error:.1e}" for error in cell["errors"]),
            f"{cell['honesty']:.2f}",
            *(f"{number:.0f}" for number in (cell["seconds"], quick, slow / quick)),
        ]

    header = ["Function", "Rows", "mulnet", "GP", "MLP", "Reported / true", "Fit, s"]
    return table([*header, "ns a point", "GP time / mulnet time"], map(row, cells))


def headline(cells):
    return "{:.2g} times the error on clean rows; {:.2g} on noisy ones".format(*error_ratios(cells))


def large(rows=200_000):
    """Reads and fits a noisy CSV file on all cores."""
    X, _, y = draw("WingWeight", rows, 0.01, seed=0)
    T, exact, _ = draw("WingWeight", TEST_ROWS, 0, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.csv"
        np.savetxt(path, np.column_stack([X, y]), delimiter=",")
        start = time.perf_counter()
        model = mulnet.fit_table(path, target="x11")
        seconds = time.perf_counter() - start
    # Linux counts kilobytes, and macOS bytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    error = rms(model.eval(T, outside="clamp") - exact) / rms(exact)
    return (
        f"A CSV file of {rows:,} noisy WingWeight rows is read and fitted on all cores in "
        f"{seconds:.0f} s\nand {megabytes:.0f} MB, Python included, to an error of {error:.1e}."
    )


def main(arguments):
    warnings.simplefilter("ignore")
    names = [word for word in arguments if word not in ("large", "cells")]
    # This comes first, since the peak of memory is that of the whole process.
    if "large" in arguments or not arguments:
        publish("tables.md", "large table", large())
    if arguments == ["large"]:
        return
    with threadpool_limits(1):
        sets = {
            title: [fit_cell(name, *setting) for name in members for setting in SETTINGS]
            for title, members in chosen(names, NAMES, HELD_OUT_NAMES).items()
        }
    text = both_sets(sets, summary, details)
    print(text)
    if not names:
        publish("tables.md", "tables", text)
        publish_headline("tables.md#beside-scikit-learn", map(headline, sets.values()))


if __name__ == "__main__":
    main(sys.argv[1:])

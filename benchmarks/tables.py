"""Tables of runs, beside scikit-learn's Gaussian process and perceptron.

`tables.py` runs the 20 cells and the large table, and rewrites both sections of docs/tables.md.
`tables.py cells` or `tables.py large` runs one of them.
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from common import geometric_mean, least_seconds, publish, table
from many_workloads import WORKLOADS
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import mulnet

NAMES = ["Borehole", "Piston", "WingWeight", "Friedman", "RobotArm"]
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
    workload, random = WORKLOADS[name], np.random.default_rng(seed)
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
    """The errors of all three models, and what it takes to time two of them."""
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
        "errors": [rms(values - exact) / rms(exact) for values in predictions],
        "honesty": model.report.per_output[0].rmse / rms(ours - noisy),
        "seconds": seconds,
        "timed": (model, T, process, unit[:TIMED_ROWS]),
    }


def nanoseconds(model, points, process, unit):
    """For one point, of mulnet and of the Gaussian process."""
    ours = least_seconds(lambda: model.eval(points, outside="clamp", threads=1)) / len(points)
    return 1e9 * ours, 1e9 * least_seconds(lambda: process.predict(unit)) / len(unit)


def summary(cells):
    lines, ratios, speeds = [], {0.0: [], 0.01: []}, []
    for (name, rows, noise), cell in cells.items():
        (ours, *peers), (quick, slow) = cell["errors"], nanoseconds(*cell["timed"])
        ratios[noise].append(ours / min(peers))
        speeds.append(slow / quick)
        lines.append(
            [
                name,
                f"{rows:,} {'noisy' if noise else 'clean'}",
                *(f"{error:.1e}" for error in cell["errors"]),
                f"{cell['honesty']:.2f}",
                f"{cell['seconds']:.0f}",
                f"{quick:.0f}",
                f"{speeds[-1]:.0f}",
            ]
        )
    header = ["Function", "Rows", "mulnet", "GP", "MLP", "Reported / true", "Fit, s"]
    clean, noisy = map(geometric_mean, ratios.values())
    return (
        f"{table([*header, 'ns a point', 'GP time / mulnet time'], lines)}\n\n"
        f"In the geometric mean, mulnet has {clean:.2g} times the better peer's error on clean\n"
        f"tables and {noisy:.2g} times on noisy ones, and evaluates {geometric_mean(speeds):.0f} "
        "times as fast as the Gaussian process."
    )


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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = sys.argv[1:] or ["large", "cells"]
    # This comes first, since the peak of memory is that of the whole process.
    if "large" in parts:
        publish("tables.md", "large table", large())
    if "cells" in parts:
        with threadpool_limits(1):
            keys = [(name, *setting) for name in NAMES for setting in SETTINGS]
            publish("tables.md", "tables", summary({key: fit_cell(*key) for key in keys}))

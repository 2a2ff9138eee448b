"""Fits with 10 and 30 calls an input, beside two Gaussian processes on a Latin hypercube.

`budgets.py` runs both sets of functions and the other cases, and rewrites their sections of
docs/budgets.md. `budgets.py cases` runs only those. With the names of functions, it
prints their rows.
"""

import resource
import sys
import time
import warnings

import numpy as np
from budget_workloads import HELD_OUT_NAMES, NAMES, kriging, latin_hypercube, process, workload
from common import (
    both_sets,
    chosen,
    geometric_mean,
    least_seconds,
    publish,
    publish_headline,
    table,
)
from threadpoolctl import threadpool_limits

import mulnet

CALLS_PER_INPUT = [10, 30]
TEST_POINTS = 4000
# libKriging takes 35 µs a point.
TIMED_POINTS = 1000
# One function that happens to be a polynomial must not decide the mean.
LEAST_RATIO = 0.1
TIMES = np.linspace(0, 10, 1000)
OSCILLATOR = {"m": (0.8, 1.2), "c": (0.2, 0.6), "k": (2, 4), "x0": (0.5, 1.5), "v0": (-1, 1)}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def box(low, high):
    return {f"x{index}": ends for index, ends in enumerate(zip(low, high, strict=True))}


def fit_cell(name, per_input):
    print(f"fitting {name} with {per_input} calls an input", file=sys.stderr)
    function, low, high = workload(name)
    budget, calls = per_input * len(low), []

    def counted(*inputs):
        calls.append(len(inputs[0]))
        return function(np.column_stack(inputs))

    start = time.process_time()
    model = mulnet.fit(counted, box(low, high), budget=budget, threads=1)
    seconds = time.process_time() - start
    assert sum(calls) <= budget
    unit = np.random.default_rng(1).uniform(size=(TEST_POINTS, len(low)))
    points, design = low + (high - low) * unit, latin_hypercube(len(low), budget, 0)
    truth, values = function(points), function(low + (high - low) * design)
    peers = [peer(design, values) for peer in (kriging, process)]
    errors = [rms(found - truth) for found in [model.eval(points), *(p(unit) for p in peers)]]
    lower, upper = model.interval(*points.T)
    ours = least_seconds(lambda: model.eval(points, threads=1)) / TEST_POINTS
    theirs = min(least_seconds(lambda p=p: p(unit[:TIMED_POINTS])) for p in peers) / TIMED_POINTS
    return {
        "name": name.replace(":", " in "),
        "calls": budget,
        "errors": [error / truth.std() for error in errors],
        "ratio": errors[0] / min(errors[1:]),
        "honesty": model.report.per_output[0].rmse / errors[0],
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "width": np.median(upper - lower) / (4 * errors[0]),
        "speed": theirs / ours,
        "seconds": seconds,
    }


def mean_ratio(cells):
    return geometric_mean(max(cell["ratio"], LEAST_RATIO) for cell in cells)


def summary(cells):
    def each(key):
        return [cell[key] for cell in cells]

    return {
        "mulnet's error over the better peer's": f"{mean_ratio(cells):.2f}",
        "The same at worst": f"{max(each('ratio')):.2f}",
        "Fresh points within the 95% interval": f"{np.mean(each('coverage')):.1%}",
        "The same at worst ": f"{min(each('coverage')):.0%}",
        "Its median width over the ideal": f"{np.median(each('width')):.2f}",
        "The least reported error over the true one": f"{min(each('honesty')):.2f}",
        "The faster peer's time over mulnet's": f"{geometric_mean(each('speed')):.0f}",
        "The same at worst  ": f"{min(each('speed')):.1f}",
    }


def details(cells):
    def row(cell):
        return [
            cell["name"],
            cell["calls"],
            *(f"{error:.1e}" for error in cell["errors"]),
            f"{cell['ratio']:.2f}",
            f"{cell['honesty']:.2f}",
            f"{cell['coverage']:.0%}",
            f"{cell['width']:.1f}",
            f"{cell['speed']:.0f}",
            f"{cell['seconds']:.1f}",
        ]

    header = ["Function", "Calls", "mulnet", "libKriging", "scikit-learn", "Ratio"]
    header += ["Reported / true", "Covered", "Width", "Times as fast", "Fit, s"]
    return table(header, map(row, cells))


def headline(cells):
    ratios = [cell["ratio"] for cell in cells]
    return f"{mean_ratio(cells):.2f} times the error; {max(ratios):.1f} at worst"


def oscillator(m, c, k, x0, v0):
    m, c, k, x0, v0 = (np.asarray(value)[:, None] for value in (m, c, k, x0, v0))
    rate = c / (2 * m)
    angle = np.sqrt(k / m - rate**2)
    swing = x0 * np.cos(angle * TIMES) + (v0 + rate * x0) / angle * np.sin(angle * TIMES)
    return np.exp(-rate * TIMES) * swing


def curve_cases():
    low, high = np.transpose(list(OSCILLATOR.values()))
    unit = np.random.default_rng(1).uniform(size=(2000, len(low)))
    points = low + (high - low) * unit
    truth = oscillator(*points.T)
    model = mulnet.fit(oscillator, OSCILLATOR, field=True, tol=1e-5)
    error = np.abs(model.eval(points) - truth).max() / np.abs(truth).max()
    calls, size = model.report.calls, model.nbytes / 1000
    yield "A damped oscillator's curve to 1e-5", f"{calls:,} calls, {size:.0f} kB, {error:.1e}"

    count = iter(range(1, 1000))

    def failing(*inputs):
        if next(count) % 15 == 0:
            raise RuntimeError("the solver diverged")
        return oscillator(*inputs)

    model = mulnet.fit(failing, OSCILLATOR, field=True, budget=150, failures="skip")
    design = np.delete(latin_hypercube(len(low), 150, 0), np.s_[14::15], axis=0)
    curves = oscillator(*(low + (high - low) * design).T)
    left, sizes, basis = np.linalg.svd(curves - curves.mean(0), full_matrices=False)
    scores = [process(design, own)(unit) for own in (left * sizes).T[:16]]
    peer = curves.mean(0) + np.transpose(scores) @ basis[:16]
    ours, theirs = (rms(found - truth) / rms(truth) for found in (model.eval(points), peer))
    yield (
        "The same from 150 runs, one in 15 failing",
        f"{ours:.1e}; 16 principal components with a process each have {theirs:.1e}",
    )
    start = time.perf_counter()
    model = mulnet.fit_table(points[:200], truth[:200, ::5], field=True, threads=1)
    seconds = time.perf_counter() - start
    error = rms(model.eval(points[200:], outside="clamp") - truth[200:, ::5]) / rms(truth)
    yield "A table of 200 of its runs, at 200 times", f"{seconds:.1f} s, {error:.1e}"


def noisy_case():
    def mean(a, b, c, d):
        return np.exp(a * b) + c * d

    calls, errors = [], []
    for random in map(np.random.default_rng, range(10)):
        model = mulnet.fit(
            lambda *x, random=random: mean(*x) + 0.02 * random.normal(size=len(x[0])),
            dict.fromkeys("abcd", (0, 1)),
            noisy=True,
            tol=0.005,
            measure="l2",
        )
        points = random.uniform(size=(4, 20_000))
        calls.append(model.report.calls)
        errors.append(rms(model(*points) - mean(*points)))
    return (
        "`exp(a*b) + c*d` with noise of 0.02, to 0.005, ten times",
        f"{min(calls):,} to {max(calls):,} calls; at worst {max(errors):.4f}",
    )


def round_case(runs):
    """The time from the start of a fit until its first chosen point is called."""
    function, low, high = workload("WingWeight")
    points = low + (high - low) * np.random.default_rng(0).uniform(size=(runs, len(low)))
    start = (points, function(points))

    def stop(*inputs):
        raise InterruptedError

    began = time.perf_counter()
    try:
        mulnet.fit(stop, box(low, high), budget=runs // 4, start=start, threads=1)
    except InterruptedError:
        seconds = time.perf_counter() - began
    # Linux counts kilobytes, and macOS bytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return f"Choosing a round after {runs:,} runs of 10 inputs", (
        f"{seconds:.1f} s, {megabytes:.0f} MB with Python"
    )


def main(names):
    warnings.simplefilter("ignore")
    if names in ([], ["cases"]):
        # The rounds come first, since the peak of memory is that of the whole process.
        cases = [round_case(300), round_case(3000), noisy_case(), *curve_cases()]
        print(text := table(["Case", "Result"], cases))
        publish("budgets.md", "cases", text)
    if names == ["cases"]:
        return
    sets = {
        title: [fit_cell(name, calls) for name in members for calls in CALLS_PER_INPUT]
        for title, members in chosen(names, NAMES, HELD_OUT_NAMES).items()
    }
    print(text := both_sets(sets, summary, details))
    if not names:
        publish("budgets.md", "budgets", text)
        publish_headline("budgets.md#beside-gaussian-processes", map(headline, sets.values()))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])

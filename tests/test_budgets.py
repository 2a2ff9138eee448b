"""However small the budget, a fit ends in a model or a clear error."""

import time

import numpy as np
import pytest

import mulnet

METHODS = [None, "chebyshev", "sparse", "tensor-train", "ridge", "grown"]


def curved(*x):
    total = sum(value / (1 + index) for index, value in enumerate(x))
    return np.exp(0.5 * total) + np.sin(3 * x[0] * x[-1])


def box(inputs):
    return {f"x{index}": (0, 1) for index in range(inputs)}


def best_model(function, inputs, **options):
    try:
        return mulnet.fit(function, box(inputs), **options)
    except mulnet.ToleranceError as missed:
        assert missed.model.report.limit
        return missed.model


def rms(values):
    return np.sqrt(np.mean(values**2))


def check_budget(inputs, max_calls, method):
    seen = []

    def counted(*x):
        seen.extend(np.column_stack(x))
        return curved(*x)

    try:
        model = best_model(counted, inputs, max_calls=max_calls, method=method, tol=1e-3)
    except mulnet.ArgumentError as error:
        assert not seen and "max-calls" in str(error)
        assert max_calls < 3 or method == "chebyshev" and max_calls < 2 * 3**inputs
        return
    assert model.report.calls == len(seen) <= max_calls
    points = np.random.default_rng(0).uniform(size=(4000, inputs))
    truth = curved(*points.T)
    errors = model(*points.T) - truth
    assert not model.report.met or np.abs(errors).max() <= 1e-3 * np.abs(truth).max()
    if max_calls > inputs:
        known, design = (np.column_stack([at, np.ones(len(at))]) for at in [seen, points])
        plane = design @ np.linalg.lstsq(known, curved(*np.transpose(seen)), rcond=None)[0]
        assert rms(errors) <= 1.001 * rms(plane - truth), (inputs, max_calls)


@pytest.mark.parametrize("method", METHODS)
def test_every_small_budget_gives_a_model_no_worse_than_a_plane(method):
    counts = [1, 2, 3] if method == "chebyshev" else [1, 2, 3, 5, 20]
    # These learn as if no method were given, and then train for long, so they skip larger budgets.
    stride = 17 if method in ["ridge", "grown"] else 1
    for max_calls in [*range(1, 10), *range(10, 301, stride)]:
        # The smallest budgets differ most from each other. The others take turns with the inputs.
        for inputs in counts if max_calls <= 25 else [counts[max_calls % len(counts)]]:
            check_budget(inputs, max_calls, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("inputs", [1, 3, 5])
def test_a_tiny_time_limit_gives_a_model_or_names_itself(inputs, method):
    if method == "chebyshev" and inputs > 3:
        inputs = 2

    def slow(*x):
        time.sleep(1e-3)
        return curved(*x)

    for max_seconds in [1e-9, 1e-3, 0.02, 0.07, 0.15, 0.4]:
        options = {"max_seconds": max_seconds, "method": method, "tol": 1e-3}
        try:
            model = best_model(slow, inputs, vectorized=False, **options)
        except mulnet.BudgetError as error:
            assert "max-seconds" in str(error)
        else:
            assert "max-seconds" in model.report.limit
            assert np.isfinite(model(*[0.5] * inputs))

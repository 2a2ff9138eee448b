"""What ONNX Runtime does to an export: its optimiser, and its own elementary functions."""

import numpy as np
import onnxruntime
import pytest
from exported import error_of, onnx_runtime, points_in, python
from scipy import special
from test_conformance import with_network

import mulnet


@pytest.mark.parametrize("shape", [{}, {"smooth": True}, {"goal": "depth"}], ids=str)
@pytest.mark.parametrize(
    "formula, function, bounds",
    [
        ("1e-50*exp(x)", lambda x: 1e-50 * np.exp(x), (0, 1)),
        ("1e200*exp(x)", lambda x: 1e200 * np.exp(x), (0, 1)),
        ("sin(9*x)", lambda x: np.sin(9 * x), (0, 2.00000005)),
        ("exp(1e60*x)", lambda x: np.exp(1e60 * x), (1e-60, 2e-60)),
        ("exp(1e-60*x)", lambda x: np.exp(1e-60 * x), (1e60, 2e60)),
        ("1.00000001*x", lambda x: 1.00000001 * x, (-1, 1)),
    ],
)
def test_constants_that_no_float_holds_survive(formula, function, bounds, shape, tmp_path):
    model = mulnet.fit(formula, {"x": bounds}, tol=1e-12, **shape)
    points = points_in(model)
    assert error_of(model, onnx_runtime(model, tmp_path)(points), function(points)) <= 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_the_optimiser_changes_no_bit_of_a_chain_of_single_neurons(seed, tmp_path):
    random, layers = np.random.default_rng(seed), []
    size = random.choice([1, 1e-50, 1e50])
    for weight in [size, *random.choice([1, 1 + 1e-9, 1 - 1e-9, 0.1, 3, 1 + 2**-23], 6)]:
        bias, value = size * random.choice([0, 1e-9, 1]), len(layers) + 1
        dense = {"dense": {"inputs": [value], "weights": [weight], "bias": [bias]}}
        sparse = {"sparse": {"rows": [{"weights": [[value, weight]], "bias": bias}]}}
        layers.append(random.choice([dense, sparse]))
    model = with_network(layers, [len(layers) + 1], "f64", tmp_path)
    points = points_in(model, 50)
    values = onnx_runtime(model, tmp_path)(points)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = onnxruntime.InferenceSession(tmp_path / "f.onnx", settings)
    assert np.array_equal(values, plain.run(None, {"points": points})[0])
    assert values.ravel() == pytest.approx(model.eval(points).ravel(), rel=0, abs=1e-12 * size)


# The errors that `verify/rounding.rs` allows, as multiples of 2^-24 of the value.
@pytest.mark.parametrize("runner", [onnx_runtime, python])
@pytest.mark.parametrize(
    "name, function, units",
    [
        ("tanh", np.tanh, 16),
        ("sigmoid", special.expit, 10),
        ("exp", np.exp, 8),
        ("log", np.log, 8),
        ("sin", np.sin, 8),
        ("cos", np.cos, 8),
        ("sqrt", np.sqrt, 1),
        ("reciprocal", np.reciprocal, 1),
    ],
)
def test_float_activations_are_as_accurate_as_assumed(name, function, units, runner, tmp_path):
    layers = [
        {"sparse": {"rows": [{"weights": [[0, 64.0]], "bias": 0.0}]}},
        {"activation": {"inputs": [2], "function": name}},
    ]
    model, random = with_network(layers, [3], "f32", tmp_path), np.random.default_rng(0)
    x = np.concatenate([2 ** random.uniform(-20, 6, 200_000), np.arange(1, 40) * np.pi / 2])
    x = x.astype(np.float32).astype(float)
    x = x if name in ("log", "sqrt") else np.concatenate([x, -x])
    values = runner(model, tmp_path)(np.column_stack([x / 64, np.full_like(x, 0.5)])).ravel()
    assert np.all(np.abs(values - function(x)) <= units * 2**-24 * np.abs(function(x)))

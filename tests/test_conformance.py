"""Models of every method, and networks of every layer, through every compiler and runtime."""

import json
from functools import cache

import numpy as np
import pytest
from exported import (
    RUNNERS,
    Library,
    bounds_of,
    error_of,
    for_cortex_m4,
    points_in,
    python,
    real_type,
    run,
)
from hosted import HOSTS, in_jax, in_scipy, in_ufunc
from scipy import special

import mulnet

UNIT, SQUARE = {"x": (-1, 1)}, {"x": (-1, 1), "y": (0.1, 0.7)}
CUBE = {"x": (-1, 1), "y": (-1, 1), "z": (-1, 1)}


def runge(x):
    return 1 / (1 + 25 * x**2)


def ripple(x, y):
    return np.sin(9 * x * y) / y


def pair(x, y):
    return np.abs(x - 0.3) * y, np.exp(x + y)


def cloud(x, y, z):
    return np.exp(-(x**2) - y**2 - z**2) * np.cos(3 * x * y + z)


SIX = {f"x{axis}": (1, 2 + axis) for axis in range(6)}


def power_law(a, b, c, d, e, f):
    return a * b**2 / np.sqrt(c * d * e) / f**1.5


def wave(*x):
    return np.cos(sum(x) / 4)


def coupled(a, b, c, d, e, f):
    return a * b + np.sin(c / 2) * d, e / (f + 3)


def fitted(function, domain, **options):
    return lambda: (mulnet.fit(function, domain, **options), function)


def constructed(construction, *arguments, truth=None, **options):
    return lambda: (getattr(mulnet.build, construction)(*arguments, **options), truth)


def cubic(x):
    return 1 - 2 * x + 0.3 * x**3


def sinc_of_samples():
    x = np.arange(12.0)
    return mulnet.build.shannon({"x": x, "f": np.cos(x)}), None


def trained(**options):
    return lambda: (
        mulnet.train("sin(3*x)*y", SQUARE, blocks=3, width=6, epochs=3, **options),
        None,
    )


# Each gives a model, and the function that it promises to follow, if it has a tolerance.
MODELS = {
    "pieces": fitted(special.j0, {"x": (0, 100)}, tol=1e-10),
    "deep pieces": fitted(np.sqrt, {"x": (0, 1)}, tol=1e-9),
    "far domain": fitted(lambda x: np.sin(x - 1e9), {"x": (1e9, 1e9 + 1)}),
    "patches": fitted(pair, SQUARE, tol=1e-9),
    "boxes": fitted(cloud, CUBE, goal="size", tol=1e-3),
    "many boxes": fitted(cloud, CUBE, tol=1e-7),
    "series": fitted(runge, UNIT, smooth=True, tol=1e-12),
    "tensor": fitted(cloud, CUBE, smooth=True, tol=1e-12),
    "zero": fitted(lambda x: 0 * x, UNIT),
    "constant": fitted(lambda x, y, z: 7.25 + 0 * x, CUBE, tol=1e-14),
    "relu for encryption": fitted(
        lambda x: np.maximum(x, 0), {"x": (-8, 8)}, tol=2e-3, goal="depth"
    ),
    "depth of two inputs": fitted(ripple, SQUARE, goal="depth"),
    "f32 pieces": fitted(special.j0, {"x": (0, 100)}, precision="f32"),
    "f32 relative": fitted(
        np.exp, {"x": (-60, 0.1)}, tol=1e-5, measure="relative", precision="f32"
    ),
    "f32 patches": fitted(pair, SQUARE, precision="f32"),
    "f32 boxes": fitted(cloud, CUBE, precision="f32"),
    "f32 series": fitted(runge, UNIT, smooth=True, precision="f32"),
    "f32 tensor": fitted(ripple, SQUARE, tol=1e-5, smooth=True, precision="f32"),
    "f32 depth": fitted(special.expit, {"x": (-8, 8)}, tol=2e-6, goal="depth", precision="f32"),
    "decades": fitted(special.kv, {"v": (0, 3), "x": (1e-6, 80)}, measure="relative"),
    "underflow": fitted(special.erfc, {"x": (-3, np.inf)}, tol=1e-9, measure="relative"),
    "whole line": fitted(special.erf, {"x": (-np.inf, np.inf)}, tol=1e-9, measure="relative"),
    "roots": fitted(np.sin, {"x": (-4, 4)}, tol=1e-9, measure="relative"),
    "half line of four inputs": fitted(
        lambda t, a, b, c: np.exp(a * b) * (2 + c) / (1 + t / 2), {"t": (0, np.inf)} | CUBE
    ),
    "whole numbers": fitted(special.jv, {"n": mulnet.Integers(0, 12), "x": (0, 9)}),
    "f32 whole numbers": fitted(
        special.jv, {"n": mulnet.Integers(0, 3), "x": (0, 9)}, tol=1e-5, precision="f32"
    ),
    "sparse": fitted(coupled, SIX, method="sparse"),
    "changed variables": fitted(power_law, SIX, tol=1e-9, measure="relative"),
    "tensor train": fitted(wave, SIX, method="tensor-train"),
    "ridge": fitted(wave, SIX, method="ridge", tol=1e-4),
    "grown": fitted(
        lambda a, b, c, d, e, f: (a + b) * (c - d) * e + f, SIX, method="grown", tol=1e-4
    ),
    "depth of six inputs": fitted(coupled, SIX, goal="depth", tol=1e-4),
    "f32 changed variables": fitted(power_law, SIX, tol=1e-5, measure="relative", precision="f32"),
    "f32 tensor train": fitted(wave, SIX, method="tensor-train", tol=1e-5, precision="f32"),
    "powers": constructed("polynomial", [1, -2, 0, 0.3], wiring="powers", tol=1e-13, truth=cubic),
    "analytic": constructed("analytic", "cos(x)", {"x": (-9, 9)}, wiring="chain", truth=np.cos),
    "analytic in relus": constructed("analytic", "exp(x)", UNIT, units="relu", truth=np.exp),
    "bandlimited": constructed("bandlimited", "1", 2, 3, terms=6, wiring="fewest-products"),
    "sobolev": constructed("sobolev", "exp(-w^2)", 2, 2, terms=4, units="relu", refine="weights"),
    "barron": constructed("barron", "exp(-w^2)", 2, terms=8),
    "barron in steps": constructed("barron", "exp(-w^2)", 2, terms=20, units="step"),
    "shannon": sinc_of_samples,
    "universal": constructed(
        "universal", "sin(3*x)", UNIT, tol=1e-2, units="sigmoid", truth=lambda x: np.sin(3 * x)
    ),
    "trained products": trained(),
    "trained single gates": trained(kind="single-gate", activation="tanh"),
    "trained perceptron": trained(kind="mlp"),
}


@cache
def built(name):
    return MODELS[name]()


def library_values(model, points, **options):
    return model.eval(points, **options).reshape(len(points), -1)


def assert_close(found, expected, share):
    limit = share * np.abs(expected[~np.isnan(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=limit)


def assert_entries_agree(model, export, points):
    """The other functions of C and Rust, against the batch and the library's gradient."""
    real = real_type(model)
    share = 1e-4 if real is np.float32 else 1e-9
    values = export(points)
    assert_close(np.array([export.eval(point) for point in points]), values, share / 100)
    if len(model.outputs) == 1:
        assert_close(np.array([[export.scalar(point)] for point in points]), values, share / 100)
    again, slopes = map(np.array, zip(*map(export.gradient, points), strict=True))
    assert_close(again, values, share / 100)
    assert_close(slopes, model.gradient(*points.T).reshape(slopes.shape), share)


def strays(model):
    """Points that are outside in one input only, or NaN in it."""
    low, high, is_whole = bounds_of(model)
    points = np.tile(points_in(model)[3], (4 * len(low), 1))
    for axis, (a, b) in enumerate(zip(low, high, strict=True)):
        below = a + 0.5 if is_whole[axis] else a - min(b - a, 1e300) * 1e-4
        points[4 * axis : 4 * axis + 4, axis] = below, 2 * b - a, -np.inf, np.nan
    return points


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("name", MODELS)
def test_export_meets_the_tolerance(name, runner, tmp_path):
    model, function = built(name)
    export, points = runner(model, tmp_path), points_in(model)
    values = export(points)
    assert values.dtype == real_type(model) and values.shape == (len(points), len(model.outputs))
    if function:
        assert error_of(model, values, np.transpose(function(*points.T))) <= model.report.tol
    if model.report.precision == "f64":
        assert_close(values, library_values(model, points), 1e-11)
    assert export(points[:0]).shape == (0, len(model.outputs))
    assert_close(export(points[5:6]), values[5:6], 1e-6)
    if isinstance(export, Library):
        assert_entries_agree(model, export, points[3:150:3])
    if not (runner is python and model.report.pure):
        mixed = export(np.vstack([strays(model), points[:70]]))
        assert np.isnan(mixed[:-70]).all() and not np.isnan(mixed[-70:]).any()


def assert_host_agrees(host, model, points, folder, **options):
    """Where there is no value, the gradient is 0."""
    values, slopes = host(model, points, folder, **options)
    is_float = model.report.precision == "f32"
    expected = np.ascontiguousarray(library_values(model, points, **options)).view(float)
    assert_close(values, expected, 1e-5 if is_float else 1e-11)
    if slopes is not None:
        assert np.isfinite(slopes).all()
        truths = model.gradient(*points.T, **options).reshape(len(points), -1, points.shape[1])
        truths = truths[:, -1].imag if model.report.complex else truths[:, -1]
        assert_close(slopes, np.nan_to_num(truths), 1e-3 if is_float else 1e-9)


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("name", MODELS)
def test_host_agrees_with_the_library(name, host, tmp_path):
    model = built(name)[0]
    points = np.vstack([strays(model), points_in(model, 300)])
    if model.report.precision == "f32":
        # A float that is rounded from a bound may lie beyond it.
        points = points.astype(np.float32).astype(float)
        points = np.vstack([strays(model), points[model.contains(*points.T)]])
    if host is in_jax and name == "whole line":
        # JAX flushes the reciprocals of the largest doubles to zero, and then gives no value.
        is_huge = np.abs(points[:, 0]) > 4e307
        assert np.isnan(host(model, points[is_huge], tmp_path)[0]).all()
        points = points[~is_huge]
    assert_host_agrees(host, model, points, tmp_path)


def damped(a, b):
    return np.exp(-a[:, None] * np.arange(40) / 10) * np.cos(b[:, None] * np.arange(40) / 10)


KINDS = {
    "regions": lambda: mulnet.fit("where(x^2 + y > 0.6, exp(x), x*y), x - y", SQUARE, tol=1e-7),
    "part of a box": lambda: mulnet.fit("sqrt(1.1 - x - y)", SQUARE, where="x + y <= 1"),
    "field": lambda: mulnet.fit(damped, {"a": (0, 1), "b": (1, 2)}, field=True, tol=1e-5),
    "runs": lambda: mulnet.fit(coupled, SIX, budget=30),
    "complex": lambda: mulnet.fit(lambda x, y: np.exp(3j * x) * y, SQUARE),
}


@pytest.mark.parametrize("kind", KINDS)
def test_hosts_take_every_kind_of_model_and_of_outside(kind, tmp_path):
    model = KINDS[kind]()
    points = np.vstack([strays(model), points_in(model, 300)])
    for outside in ["nan", *["clamp", "extrapolate"] * (kind != "part of a box")]:
        # A line to infinity has no value to compare.
        own = points[~np.isinf(points).any(1)] if outside == "extrapolate" else points
        for host in HOSTS:
            is_refused = (host, kind) in [(in_ufunc, "field"), (in_scipy, "complex")]
            if is_refused or host is in_ufunc and outside != "nan":
                continue
            folder = tmp_path / outside / host.__name__
            folder.mkdir(parents=True)
            options = {"outside": outside} if outside != "nan" else {}
            assert_host_agrees(host, model, own, folder, **options)


@pytest.mark.parametrize("host", HOSTS)
def test_hosts_have_every_layer(host, tmp_path):
    layers, outputs = random_network(np.random.default_rng(3), 1)
    total = {"weights": [[value, 0.1] for value in outputs], "bias": 0.0}
    model = with_network(
        [*layers, {"sparse": {"rows": [total]}}], [outputs[-1] + 1], "f64", tmp_path
    )
    assert_host_agrees(host, model, points_in(model, 300), tmp_path)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("f32")])
def test_floats_compile_for_a_cortex_m4_without_doubles(name, tmp_path):
    # This processor has no instructions for doubles, so any use of one would call a routine.
    assert for_cortex_m4(built(name)[0], tmp_path) <= {"memcpy", "memset", "expf", "logf", "sqrtf"}
    assert "double" not in (tmp_path / "f.c").read_text()


@pytest.mark.parametrize("name", ["patches", "tensor", "f32 series", "trained perceptron"])
def test_rust_needs_no_standard_library(name, tmp_path):
    built(name)[0].export(tmp_path / "f.rs", gradient=True)
    (tmp_path / "lib.rs").write_text("#![no_std]\n#![forbid(unsafe_code)]\npub mod f;")
    flags = ["--edition=2024", "-Dwarnings", "--crate-type=lib", "--emit=metadata"]
    run("rustc", *flags, "lib.rs", folder=tmp_path)


def random_pieces(random, inputs):
    def cuts(box, depth):
        if depth == 0 or random.random() < 0.2:
            return [None]
        axis = int(random.integers(len(box)))
        at, low, high = random.uniform(*box[axis]), [*box], [*box]
        low[axis], high[axis] = [box[axis][0], at], [at, box[axis][1]]
        return [[axis, at], *cuts(low, depth - 1), *cuts(high, depth - 1)]

    bounds = [[-1, 1]] * len(inputs)
    tree, lengths = cuts(bounds, 4), [*random.integers(1, 6, len(inputs)), 1, 1][:3]
    powers = [list(term) for term in np.ndindex(*lengths) if sum(term) <= 4]
    count = 2 * len(powers) * tree.count(None)
    return {
        "inputs": inputs,
        "outputs": 2,
        "partition": {"bounds": bounds, "cuts": tree},
        "powers": powers,
        "coefficients": (random.uniform(-1, 1, count) / len(powers)).tolist(),
    }


def random_network(random, rounds):
    """Every kind of layer and activation. All values stay within [-1, 1] or near it."""
    layers, count, outputs = [], 2, [0]

    def add(kind, width, **fields):
        nonlocal count
        layers.append({kind: fields})
        count += width
        outputs.extend(range(count - width, count))
        return list(range(count - width, count))

    def some(length):
        return random.integers(count, size=length).tolist()

    def weights(length, terms):
        return (random.uniform(-1, 1, length) / (terms + 1)).tolist()

    def row(length, bias=0.0):
        return {
            "weights": list(zip(some(length), weights(length, length), strict=True)),
            "bias": bias,
        }

    for _ in range(rounds):
        add("dense", 3, inputs=some(4), weights=weights(12, 4), bias=weights(3, 4))
        add("sparse", 5, rows=[row(length, 0.1) for length in (3, 0, 1, 3, 7)])
        add("gate", 4, rows=[[some(2) for _ in range(length)] for length in (1, 0, 2, 1)])
        small = add("sparse", 3, rows=[row(3) for _ in range(3)])
        add("basis", 5, input=small[0], degree=5, wiring="tree")
        series = [weights(length, length) for length in (6, 1, 2)]
        add("series", 3, inputs=small, coefficients=series, wiring="chain")
        add("pieces", 2, **random_pieces(random, small[: random.integers(1, 4)]))
        (positive,) = add("sparse", 1, rows=[{"weights": [[small[1], 0.2]], "bias": 1.0}])
        for function in ["relu", "sigmoid", "tanh", "step", "cos", "sin", "exp", "sqrt"]:
            add("activation", 1, inputs=[small[2]], function=function)
        for function in ["log", "reciprocal"]:
            add("activation", 1, inputs=[positive], function=function)
    return layers, outputs


def with_network(layers, outputs, precision, folder):
    formula = ",".join(["x"] * len(outputs))
    mulnet.fit(formula, SQUARE, smooth=True, checks=10).save(folder / "model.json")
    contents = json.loads((folder / "model.json").read_text())
    contents["network"].update(layers=layers, outputs=outputs)
    contents["report"]["precision"] = precision
    (folder / "model.json").write_text(json.dumps(contents))
    return mulnet.load(folder / "model.json")


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("rounds, precision", [(1, "f32"), (3, "f64")])
def test_every_layer_agrees_with_the_library_when_clamped(rounds, precision, runner, tmp_path):
    network = random_network(np.random.default_rng(rounds), rounds)
    model = with_network(*network, precision, tmp_path)
    export = runner(model, tmp_path, outside="clamp")
    points = np.vstack([strays(model), points_in(model, 300)])
    expected = library_values(model, points, outside="clamp")
    assert_close(export(points), expected, 1e-6 if precision == "f32" else 1e-12)
    if isinstance(export, Library):
        assert_entries_agree(model, export, points[11:60:3])


def test_activations_need_only_the_float_functions_on_a_cortex_m4(tmp_path):
    model = with_network(*random_network(np.random.default_rng(0), 1), "f32", tmp_path)
    functions = {"expf", "logf", "sqrtf", "tanhf", "sinf", "cosf"}
    assert for_cortex_m4(model, tmp_path) - {"memcpy", "memset"} == functions


def test_derivatives_that_would_exhaust_memory_are_refused(tmp_path):
    # The slope of each output takes 67 MB of weights, which would be 20 GB in all.
    basis = {"basis": {"input": 0, "degree": 4096, "wiring": "tree"}}
    total = {"gate": {"rows": [[[value, 1] for value in range(2, 4098)]]}}
    model = with_network([basis, total], [4098] * 300, "f64", tmp_path)
    assert (tmp_path / "model.json").stat().st_size < 200_000
    refused = [
        lambda: model.gradient(1, 0.7),
        lambda: model.hessian(1, 0.7),
        lambda: model.export(tmp_path / "f.c", gradient=True),
    ]
    for attempt in refused:
        with pytest.raises(ValueError, match="would take more than 256 MB"):
            attempt()
    # Both inputs are mapped to 1, where T_k is 1 and its slope is k².
    np.testing.assert_allclose(model(1, 0.7), 4096)
    single = with_network([basis, total], [4098], "f64", tmp_path)
    np.testing.assert_allclose(single.gradient(1, 0.7)[0], np.sum(np.arange(4097.0) ** 2))


@pytest.mark.filterwarnings("ignore::mulnet.TableWarning")
@pytest.mark.parametrize("runner", RUNNERS)
def test_exports_take_the_index_of_a_label_and_give_the_parts_of_a_complex_number(runner, tmp_path):
    def function(kind, x):
        return np.exp(np.where(kind == "damped */", 2j - 1, 3j) * x)

    labels = ["free", "damped */"]
    fitted = mulnet.fit(function, {"kind": mulnet.Choices(*labels), "x": (0, 1)}, tol=1e-9)
    points = points_in(fitted)
    truths = function(np.take(labels, points[:, 0].astype(int)), points[:, 1])
    assert np.abs(runner(fitted, tmp_path)(points) @ [1, 1j] - truths).max() <= 1e-9

    rows = {"kind": np.take(labels, points[:200, 0].astype(int)), "x": points[:200, 1]}
    learned = mulnet.fit_table(rows, truths[:200].real, inputs=["kind", "x"])
    (tmp_path / "table").mkdir()
    points[:, 0] = 1 - points[:, 0]  # A table has its labels in the order of their text.
    assert np.abs(runner(learned, tmp_path / "table")(points)[:, 0] - truths.real).max() <= 1e-3

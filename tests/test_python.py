"""Fitting and evaluating from Python."""

import copy
import dataclasses
import json
import math
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mulnet

LINE = {"x": (0, 2)}
PLANE = {"x": (0, 4), "y": (1, 9)}


def ripple(x, y):
    return np.sin(x) * np.log(y)


@pytest.fixture(scope="module")
def model():
    return mulnet.fit(ripple, PLANE, tol=1e-11)


@pytest.fixture
def points():
    return np.random.default_rng(0).uniform([0, 1], [4, 9], (1001, 2))


def test_values_meet_the_tolerance(model, points):
    assert np.abs(model.eval(points) - ripple(*points.T)).max() <= 1e-11 * math.log(9)
    value = model(1.0, 2.0)
    assert type(value) is float
    assert value == model(1, 2) == model(y=2.0, x=np.float32(1)) == model.eval([[1, 2]])[0]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda p: p[::-1].copy()[::-1],
        lambda p: p[:, ::-1].copy()[:, ::-1],
        lambda p: np.repeat(p, 3, axis=0)[::3],
        lambda p: np.asfortranarray(np.repeat(p, 2, axis=1))[:, ::2],
        lambda p: p.astype(">f8"),
        lambda p: p.astype(np.longdouble),
        lambda p: p.astype(object),
        unaligned,
    ],
)
def test_any_layout_gives_the_same_bits(model, points, layout):
    expected, other = model.eval(points), layout(points)
    for found in (model.eval(other), model(*other.T), model.eval(other.tolist())):
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "i1", "u2", "i8", "?"])
def test_any_real_dtype(model, points, dtype):
    narrow = points.astype(dtype)
    assert np.array_equal(model.eval(narrow), model.eval(narrow.astype(float)))


def test_arrays_broadcast(model):
    x, y = np.linspace(0, 4, 6)[:, None], np.linspace(1, 9, 5)
    assert model(x, y) == pytest.approx(ripple(x, y), abs=1e-10)
    assert model(x, 2).shape == (6, 1) and model([], 2).shape == model.eval([]).shape == (0,)
    assert model.eval(np.ones((3, 4, 2))).shape == (3, 4)


def test_pandas_columns_are_matched_by_name(model, points):
    frame = pd.DataFrame({"y": points[:, 1], "label": "a", "x": points[:, 0]})
    assert np.array_equal(model.eval(frame), model.eval(points))
    assert np.array_equal(model(frame.x, frame.y), model.eval(points))
    with pytest.raises(mulnet.ArgumentError, match="`x`"):
        model.eval(frame[["y", "label"]])


@pytest.mark.parametrize(
    "x", [pd.Series([1, None], dtype="Int64"), np.ma.array([1, 2], mask=[0, 1]), [1, np.nan]]
)
def test_missing_values_give_nan(model, x):
    assert np.array_equal(model(x, 2), [model(1, 2), np.nan], equal_nan=True)


@pytest.mark.parametrize("order", "CF")
def test_contiguous_points_are_not_copied(model, order):
    points = np.ones((100_000, 2), order=order)
    tracemalloc.start()
    values = model.eval(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * values.nbytes


def test_mistaken_points_are_refused(model):
    for inputs in [(1j, 2), ("1", 2), ([None], 2), (1,), (1, 2, 3)]:
        with pytest.raises(TypeError):
            model(*inputs)
    with pytest.raises(mulnet.ArgumentError, match=r"\(n, 2\)"):
        model.eval(np.ones((2, 5)))


def test_points_outside(model):
    assert math.isnan(model(5.0, 2.0)) and model(5, 2, outside="clamp") == model(4, 2)
    with pytest.raises(mulnet.OutsideError) as caught:
        model([1, 5], 2, outside="error")
    assert caught.value.point == (5, 2)


@pytest.mark.parametrize("smooth", [False, True])
def test_first_and_second_derivatives(points, smooth):
    model = mulnet.fit(lambda x, y: (ripple(x, y), x * y), PLANE, tol=1e-13, smooth=smooth)
    x, y = points.T
    gradient, hessian = model.gradient(x, y), model.hessian(x, y)
    assert gradient.shape == (1001, 2, 2) and hessian.shape == (1001, 2, 2, 2)
    assert np.abs(gradient[:, 0].T - [np.cos(x) * np.log(y), np.sin(x) / y]).max() < 1e-9
    exact = [[-ripple(x, y), np.cos(x) / y], [np.cos(x) / y, -np.sin(x) / y**2]]
    assert np.abs(hessian[:, 0].T - exact).max() < 1e-6
    assert np.abs(hessian[:, 1] - [[0, 1], [1, 0]]).max() < 1e-6


def test_one_output_drops_its_axis(model):
    assert model.gradient(1, 2).shape == (2,) and model.hessian([1, 2, 3], 2).shape == (3, 2, 2)


@pytest.mark.parametrize(
    ("function", "vectorized"),
    [
        (lambda x: (np.exp(x), 3), True),
        (lambda x: [np.exp(x), 3], True),
        (lambda x: [np.exp(x), 3 + 0 * x], True),
        (lambda x: np.column_stack([np.exp(x), 3 + 0 * x]), True),
        (lambda x: pd.DataFrame({"a": np.exp(x), "b": 3}), True),
        (lambda x: (np.exp(x, out=x), 3), True),
        (lambda x: [math.exp(x), 3], False),
    ],
)
def test_ways_of_returning_outputs(function, vectorized):
    x = np.linspace(0, 2, 50)
    values = mulnet.fit(function, LINE, vectorized=vectorized)(x)
    assert np.abs(values.T - [np.exp(x), 3 + 0 * x]).max() < 1e-5


@pytest.mark.parametrize(
    ("function", "vectorized"),
    [
        (lambda x: None, True),
        (lambda x: None, False),
        (lambda x: x + 1j if x > 0 else x, False),
        (lambda x: "1.0", False),
        (lambda x: x[1:], True),
        (np.linalg.norm, True),
        (lambda x: [x] * (1 + (x > 1)), False),
    ],
)
def test_results_that_are_not_values_are_refused(function, vectorized):
    with pytest.raises(mulnet.FunctionError):
        mulnet.fit(function, LINE, vectorized=vectorized)


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize("raised", [KeyError, OSError, TypeError, StopIteration])
def test_an_exception_arrives_unchanged_with_its_point(raised, vectorized):
    error = raised("too hot")

    def function(x):
        if np.any(x == 1):
            raise error
        return x

    with pytest.raises(raised) as caught:
        mulnet.fit(function, LINE, vectorized=vectorized)
    assert caught.value is error and error.args == ("too hot",)
    assert error.__notes__ == ["mulnet called the function at x=1.0"]
    assert caught.traceback[-1].name == "function"


@pytest.mark.parametrize("function", [math.sin, lambda x: x if x > 1 else 1.0])
def test_a_function_of_floats_gets_a_hint(function):
    with pytest.raises((TypeError, ValueError)) as caught:
        mulnet.fit(function, LINE)
    assert "vectorized=False" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("arguments", "options", "raised"),
    [
        (("x",), {}, mulnet.ArgumentError),
        (("x", [(0, 1)]), {}, mulnet.ArgumentError),
        (("x", {"x": (0, 1, 2)}), {}, mulnet.ArgumentError),
        (("x", LINE), {"measure": "best"}, mulnet.ArgumentError),
        (("x", LINE), {"checks": -1}, mulnet.ArgumentError),
        (("x +", LINE), {}, mulnet.FormulaError),
        (("1/(x-1)", LINE), {}, mulnet.SingularityError),
        (("x", LINE), {"journal": "absent/calls.csv"}, FileNotFoundError),
    ],
)
def test_errors_have_their_classes(arguments, options, raised):
    with pytest.raises(raised):
        mulnet.fit(*arguments, **options)


def test_noise_is_found_smoothed_and_reported():
    random = np.random.default_rng(0)
    with pytest.raises(mulnet.ToleranceError, match="noise") as caught:
        mulnet.fit(lambda x: np.exp(x) + random.normal(0, 1e-4, x.shape), LINE, tol=1e-9)
    model = pickle.loads(pickle.dumps(caught.value)).model
    assert model.report.met is False and 5e-5 < model.report.per_output[0].noise < 2e-4
    x = np.linspace(0, 2, 1000)
    assert np.std(model(x) - np.exp(x)) < 1e-4
    # Interpolating the noise would put second derivatives off by more than their size.
    assert np.abs(model.hessian(x)[:, 0, 0] / np.exp(x) - 1).max() < 0.1


def test_pickles_copies_and_files_keep_every_bit(model, points, tmp_path):
    model.save(tmp_path / "m.json")
    saved = mulnet.load(tmp_path / "m.json")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), saved):
        assert np.array_equal(twin.eval(points), model.eval(points))
        assert (twin.report, twin.domain) == (model.report, PLANE)
    (tmp_path / "m.json").write_text("{")
    with pytest.raises(mulnet.FormatError):
        mulnet.load(tmp_path / "m.json")


def test_threads_work_in_a_forked_child(model, points):
    many = np.tile(points, (1000, 1))
    expected = model.eval(many, threads=2)

    def child():
        assert np.array_equal(model.eval(many, threads=2), expected)
        assert mulnet.fit("j0(x)", LINE, threads=2).report.met

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        process.start()
    process.join(120)
    assert process.exitcode == 0


@pytest.mark.parametrize("work", ["eval", "fit"])
def test_other_threads_run_meanwhile(model, work):
    many, gate, seen = np.ones((2_000_000, 2)), threading.Event(), []
    thread = threading.Thread(target=lambda: (gate.wait(), seen.append(True)))
    thread.start()
    interval = sys.getswitchinterval()
    # The other thread now gets its turn only if the lock is given up freely.
    sys.setswitchinterval(1000)
    try:
        gate.set()
        for _ in range(50):
            if not seen:
                model.eval(many) if work == "eval" else mulnet.fit("j0(x)", LINE)
        assert seen
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize(
    "arguments",
    [
        "'sin(1e9*x*y)', on, max_calls=1e8",
        "lambda x, y: time.sleep(300), on",
        "on=on, command='sleep 300'",
    ],
)
def test_ctrl_c_stops_a_fit(arguments):
    program = f"""if True:
        import os, signal, threading, time, mulnet
        signal.signal(signal.SIGINT, signal.default_int_handler)
        on = {PLANE}
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        mulnet.fit({arguments})"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert result.returncode == -signal.SIGINT and result.stderr.endswith(b"KeyboardInterrupt\n")


def test_a_notebook_shows_the_summary_and_the_plot(tmp_path):
    model = mulnet.fit("exp(x)", LINE, outputs="<b>")
    shown = model._repr_html_()
    assert "1e-6 met" in shown and "&lt;b&gt;" in shown and "<b>" not in shown
    svg = model.plot(tmp_path / "m.svg")._repr_svg_()
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert svg == (tmp_path / "m.svg").read_text("utf-8")


def test_the_report_is_the_commands(command):
    report = mulnet.fit("exp(x), x", {"x": (0, "2*pi")}, goal="size").report
    printed = json.loads(command("fit 'exp(x), x' --on x=0:2*pi --goal size --json").stdout)
    public = {key: v for key, v in dataclasses.asdict(report).items() if not key.startswith("_")}
    assert report.to_dict() == public == printed

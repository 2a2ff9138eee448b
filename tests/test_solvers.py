"""Checked derivatives, monotone fits, inverses and extrapolation."""

import ctypes
import runpy
import subprocess
from pathlib import Path

import mpmath
import numpy as np
import onnxruntime
import pytest

import mulnet

pytestmark = pytest.mark.filterwarnings("ignore::mulnet.TableWarning")
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def box(inputs):
    return dict.fromkeys("abcdef"[:inputs], (0, 1))


def spread(inputs, count=3000):
    points = (1 - np.cos(np.pi * np.random.default_rng(1).uniform(size=(inputs, count)))) / 2
    return np.where(np.arange(count) % 5 == 0, points.round(), points)


def share(found, truth):
    return (np.abs(found - truth).max(0) / np.abs(truth).max(0)).max()


@pytest.mark.parametrize("is_formula", [True, False])
@pytest.mark.parametrize("inputs", [1, 2, 3, 5])
def test_derivatives_meet_their_tolerances(inputs, is_formula):
    weights = np.array([3, -1.5, 0.7, 0.2, 1])[:inputs]
    formula = f"sin(1 + {'+'.join(f'{w}*{x}' for w, x in zip(weights, 'abcde', strict=False))})"
    function = formula if is_formula else lambda *x: np.sin(1 + weights @ x)
    model = mulnet.fit(function, box(inputs), tol=1e-4, gradient_tol=1e-6, hessian_tol=1e-4)
    points = spread(inputs)
    angle = 1 + weights @ points
    gradient, hessian = model.gradient(*points), model.hessian(*points)
    assert share(gradient, np.cos(angle)[:, None] * weights) <= model.report.gradient_error <= 1e-6
    truth = -np.sin(angle)[:, None, None] * np.outer(weights, weights)
    assert share(hessian, truth) <= model.report.hessian_error <= 1e-4
    model.save("m.json")
    assert mulnet.load("m.json").report.to_dict() == model.report.to_dict()


def test_derivatives_of_a_special_function_agree_with_mpmath():
    model = mulnet.fit("lgamma(x)*j0(x)", {"x": (0.5, 20)}, gradient_tol=1e-8, hessian_tol=1e-6)
    x = np.linspace(0.5, 20, 40)
    for order, found, tol in [(1, model.gradient(x), 1e-8), (2, model.hessian(x), 1e-6)]:
        truth = [mpmath.diff(lambda x: mpmath.loggamma(x) * mpmath.j0(x), own, order) for own in x]
        assert share(found.ravel(), np.array(truth, float)) <= tol


@pytest.mark.parametrize("function", ["abs(a - 0.3) + exp(a)", lambda a: abs(a - 0.3) + np.exp(a)])
def test_a_kink_is_exempt_at_the_kink_alone(function):
    model, a = mulnet.fit(function, box(1), gradient_tol=1e-6), np.linspace(0, 1, 5000)
    a = np.append(a, [0.3 - 1e-6, 0.3 + 1e-6])
    assert share(model.gradient(a)[:, 0], np.sign(a - 0.3) + np.exp(a)) <= 1e-6


def test_a_curved_kink_is_exempt_too():
    model = mulnet.fit("abs(b - 0.3 - a^2/2)", box(2), gradient_tol=1e-5)
    a, b = spread(2)
    assert (
        share(model.gradient(a, b), np.sign(b - 0.3 - a * a / 2)[:, None] * np.c_[-a, 1 + 0 * a])
        <= 1e-5
    )


@pytest.mark.parametrize("function", ["sqrt(a)", np.sqrt])
def test_a_slope_without_a_bound_is_refused_with_its_point(function):
    with pytest.raises(mulnet.SingularityError, match="without bound") as refusal:
        mulnet.fit(function, box(1), gradient_tol=1e-6)
    assert list(refusal.value.point) == [0]


@pytest.mark.parametrize("function", ["a + 1e-12*sin(1e8*a)", lambda a: a + 1e-9 * np.sin(1e4 * a)])
def test_a_ripple_below_the_tolerance_of_the_values_is_not_overlooked(function):
    a = np.linspace(0, 1, 1001)
    try:
        model = mulnet.fit(function, box(1), gradient_tol=1e-6, max_calls=20_000, checks=1000)
    except mulnet.ToleranceError as missed:
        assert missed.model.report.limit
    else:
        assert callable(function)
        assert share(model.gradient(a)[:, 0], 1 + 1e-5 * np.cos(1e4 * a)) <= 1e-6


def steps_back(values):
    return -np.diff(values).min() / np.spacing(np.abs(values).max())


@pytest.mark.parametrize(
    "formula, truth, tol",
    [
        ("100*tanh(a*5000/900)", lambda a: 100 * np.tanh(a * 5000 / 900), 1e-3),
        ("(a - 0.4)^3", lambda a: (a - 0.4) ** 3, 1e-7),
        ("max(a - 0.3, 0)", lambda a: np.maximum(a - 0.3, 0), 1e-5),
        ("sqrt(a)", np.sqrt, 1e-6),
        ("exp(-1/(a + 1e-3))", lambda a: np.exp(-1 / (a + 1e-3)), 1e-10),
    ],
)
def test_a_monotone_model_never_steps_back(formula, truth, tol):
    model, a = mulnet.fit(formula, box(1), tol=tol, increasing="a"), np.linspace(0, 1, 2_000_000)
    assert steps_back(model(a)) <= 4 and share(model(a), truth(a)) <= tol


@pytest.mark.parametrize("inputs", [2, 3, 5])
def test_monotone_in_two_inputs_and_for_one_output(inputs):
    def function(a, b, *others):
        return np.tanh(4 * a * (1 - b)) * np.exp(sum(others) / 4), np.sin(5 * a + b)

    options = {"increasing": "rho:a", "decreasing": "rho:b", "outputs": ["rho", "h"]}
    model = mulnet.fit(function, box(inputs), tol=1e-3, **options)
    assert share(model(*spread(inputs)), np.transpose(function(*spread(inputs)))) <= 1e-3
    for axis, sign in [(0, 1), (1, -1)]:
        lines = np.repeat(spread(inputs, 60)[:, :, None], 3000, axis=2)
        lines[axis] = np.linspace(0, 1, 3000)
        assert steps_back(sign * model(*lines)[..., 0]) <= 16
    assert [own.decreasing for own in model.report.per_output] == [["b"], []]


def compiled(model, **options):
    model.export("m.c", name="f", **options)
    name = f"./m{RANDOM.integers(1 << 60)}.so"
    flags = "-O1 -std=c99 -Wall -Wextra -Werror -shared -fPIC"
    subprocess.run(["gcc", *flags.split(), "m.c", "-o", name, "-lm"], check=True)
    return ctypes.CDLL(name)


def test_a_monotone_model_holds_in_single_precision():
    model = mulnet.fit("erf(6*a - 3)", box(1), tol=1e-5, increasing="a", precision="f32")
    a = np.linspace(0, 1, 2_000_000, dtype=np.float32)
    values = np.empty_like(a)
    compiled(model).f_batch(a.ctypes, values.ctypes, ctypes.c_size_t(len(a)))
    assert steps_back(values) <= 4


@pytest.mark.parametrize("inputs", [1, 2, 5])
def test_a_noisy_table_gives_a_monotone_model(inputs):
    X = np.random.default_rng(0).uniform(size=(150, inputs))
    truth = np.tanh(8 * X[:, 0] - 2) + X[:, 1:].sum(1)
    y = truth + 0.05 * np.random.default_rng(1).normal(size=150)
    model = mulnet.fit_table(X, y, on=box(inputs), increasing="a")
    lines = np.repeat(spread(inputs, 20)[:, :, None], 3000, axis=2)
    lines[0] = np.linspace(0, 1, 3000)
    assert steps_back(model(*lines)) <= 16 and np.std(model.eval(X) - truth) < 0.04
    with pytest.raises(mulnet.ArgumentError, match="not decreasing in `a`: it rises"):
        mulnet.fit_table(X, y, on=box(inputs), decreasing="a")


@pytest.mark.parametrize("inputs", [1, 2, 5])
def test_a_function_that_is_not_monotone_is_refused_with_a_point(inputs):
    with pytest.raises(mulnet.ArgumentError, match="not increasing in `a`: it falls") as refusal:
        mulnet.fit(lambda a, *others: np.sin(3 * a) + sum(others), box(inputs), increasing="a")
    assert refusal.value.point[0] > np.pi / 6


def test_an_inverse_takes_the_place_of_its_input(command):
    command("fit 'E - e*sin(E)' --on E=0:3 e=0:0.8 --outputs M --tol 1e-12 -o m.json")
    command("invert m.json --for E --tol 1e-9 -o back.json")
    back, (E, e) = mulnet.load("back.json"), spread(2) * [[2.99], [0.8]] + [[0.005], [0]]
    assert (back.inputs, back.outputs, back.report.calls) == (("M", "e"), ("E",), 0)
    assert np.abs(back(E - e * np.sin(E), e) - E).max() / 3 <= back.report.error <= 1e-9
    assert list(back.contains([2.9, 2.9], [0.1, 0.8])) == [True, False]
    assert back.gradient(2 - 0.5 * np.sin(2), 0.5)[0] == pytest.approx(1 / (1 - 0.5 * np.cos(2)))
    assert "forward model's error" in command("invert m.json --for E --tol 1e-14", status=3).stderr


@pytest.mark.parametrize("inputs", [1, 3, 5])
def test_a_falling_model_of_any_inputs_is_inverted(inputs):
    def function(*x):
        return np.exp(-x[-1]) * (1 + sum(x[:-1]) / 5)

    name, points = "abcde"[inputs - 1], 0.001 + 0.998 * spread(inputs)
    back = mulnet.fit(function, box(inputs), tol=1e-9).invert(name, tol=1e-5)
    assert np.abs(back(*points[:-1], function(*points)) - points[-1]).max() <= 1e-5


def test_values_that_a_jump_skips_are_outside_the_inverse():
    back = mulnet.fit("where(a < 0.5, a, a + 1)", box(1), tol=1e-10).invert("a", tol=1e-6)
    np.testing.assert_allclose(back([0.2, 1.0, 1.7]), [0.2, np.nan, 0.7], atol=1e-6)


@pytest.mark.parametrize("formula, fault", [("sin(3*a)", "falls"), ("max(a, 0.5)", "is level")])
def test_an_inverse_that_is_not_unique_is_refused_with_a_point(formula, fault):
    with pytest.raises(mulnet.ArgumentError, match=f"not unique.*{fault}") as refusal:
        mulnet.fit(formula, box(1)).invert("a")
    assert len(refusal.value.point) == 1


@pytest.mark.parametrize("kink", ["", "+ abs(a - b - 0.3)"])
def test_extrapolation_goes_on_with_the_slope_everywhere(kink):
    model = mulnet.fit(f"exp(a)*(1 + b^2) {kink}, a*b", box(2), tol=1e-11)
    points = np.array([[0.3, 0.4], [1.5, 0.4], [0.2, -3], [2, 2], [np.nan, 0.5]])
    nearest = points.clip(0, 1)
    value, slope = model.value_and_gradient(*nearest.T)
    expected = value + (slope * (points - nearest)[:, None]).sum(-1)
    found = model(*points.T, outside="extrapolate")
    np.testing.assert_allclose(found, expected, rtol=1e-13)
    assert (found[0] == model(0.3, 0.4)).all()
    gradient, hessian = (
        own(*points.T, outside="extrapolate") for own in (model.gradient, model.hessian)
    )
    assert gradient[1, 0] == pytest.approx([slope[1, 0, 0], 0.8 * np.e * 1.5 - bool(kink)], 1e-5)

    model.export("m.py", name="f", outside="extrapolate")
    np.testing.assert_allclose(np.transpose(runpy.run_path("m.py")["f"](*points.T)), found, 1e-12)
    model.export("m.onnx", outside="extrapolate")
    session = onnxruntime.InferenceSession("m.onnx")
    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: points})[0], found)
    library = compiled(model, outside="extrapolate", hessian=True)
    for point, *wanted in zip(points, found, gradient, hessian, strict=True):
        results = [np.empty_like(own) for own in wanted]
        library.f_hessian(point.ctypes, *(own.ctypes for own in results))
        for result, own in zip(results, wanted, strict=True):
            np.testing.assert_allclose(result, own, rtol=1e-9, atol=1e-9)


def test_exported_hessians_are_clamped_as_the_librarys():
    model, point = mulnet.fit("exp(a*b)", box(2)), np.array([0.5, 2.0])
    results = [np.empty(size) for size in (1, 2, 4)]
    library = compiled(model, outside="clamp", hessian=True)
    library.f_hessian(point.ctypes, *(own.ctypes for own in results))
    expected = model.hessian(*point, outside="clamp").ravel()
    np.testing.assert_allclose(results[2], expected)
    model.export("m.rs", name="f", hessian=True, outside="clamp")
    main = 'include!("m.rs"); fn main() { print!("{:?}", f_hessian(&[0.5, 2.0]).2) }'
    Path("main.rs").write_text(main)
    subprocess.run(["rustc", "-D", "warnings", "main.rs"], check=True)
    np.testing.assert_allclose(np.ravel(eval(subprocess.check_output("./main"))), expected)


def test_one_output_is_a_model_of_its_own():
    model = mulnet.fit("exp(a), abs(a - 0.3)", box(1), outputs=["rho", "h"], tol=[1e-9, 1e-4])
    model["h"].save("h.json")
    alone = mulnet.load("h.json")
    assert (alone.outputs, alone.report.tol, alone(0.9)) == (("h",), 1e-4, model(0.9)[1])
    assert model["rho"].invert("a", tol=1e-6)(2.0) == pytest.approx(np.log(2), abs=1e-6)
    with pytest.raises(KeyError, match="no output `roh`"):
        model["roh"]
    with pytest.raises(mulnet.ArgumentError, match="one output"):
        model.invert("a")


def test_eval_keeps_the_tables_own_columns(command):
    command("fit '2*a' --on a=-1:1 -o m.json")
    Path("t.csv").write_text('name;a\n"x, y";-0,5\n=cmd;0,25\n')
    assert (
        command("eval m.json t.csv --keep").stdout
        == 'name,a,f\n"x, y",-0.5,-1.0\n\'=cmd,0.25,0.5\n'
    )
    assert command("eval m.json --at a=0.5 --keep").stdout == "a,f\n0.5,1.0\n"


@pytest.mark.parametrize("power", [0.5, -0.3, 1.2])
@pytest.mark.parametrize("low", [1e-3, 1e-6])
def test_derivatives_are_judged_through_a_chart(power, low):
    on = {"x": (low, 1)}
    try:
        model = mulnet.fit(lambda x: x**power, on, gradient_tol=1e-6, hessian_tol=1e-4)
    except mulnet.ToleranceError as miss:
        # Its curvature peaks where its values are 6e-8 of their largest.
        assert (power, low) == (1.2, 1e-6)
        model = miss.model
    x = np.geomspace(low, 1, 20_000)
    slopes, curvatures = power * x ** (power - 1), power * (power - 1) * x ** (power - 2)
    for found, truths, error in [
        (model.gradient(x), slopes, model.report.gradient_error),
        (model.hessian(x), curvatures, model.report.hessian_error),
    ]:
        assert np.abs(found.ravel() - truths).max() <= error * np.abs(truths).max()


def test_a_callable_claims_no_derivatives_where_a_region_narrows_to_a_tip():
    def function(a, b):
        return np.abs(a - 0.22 + 0.38 * b * b) * np.exp(b) + np.sin(2 * a * b)

    with pytest.raises(mulnet.ToleranceError, match="narrows to a tip"):
        mulnet.fit(function, box(2), gradient_tol=1e-4)
    with pytest.raises(mulnet.ArgumentError, match="only a formula's derivatives"):
        mulnet.fit(function, box(2), gradient_tol=1e-4, where="a < b")

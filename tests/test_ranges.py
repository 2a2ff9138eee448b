"""Functions as they come: decades, infinite ends, roots, whole numbers, labels, tolerances."""

import json
import math
import pickle
import sys
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import special

import mulnet
from mulnet import Choices, Integers

INF, MAX, LEAST = math.inf, sys.float_info.max, sys.float_info.min
MASSES = {"argon": 39.9, "neon": 20.2, "air, dry": 29.0}


def spread(low, high, count=4000, seed=0):
    """Even points, points at every power of ten from each end and from 0, and the ends."""
    random = np.random.default_rng(seed)
    low, high = max(low, -MAX), min(high, MAX)
    even = random.uniform(max(low, min(high, 0) - 60), min(high, max(low, 0) + 60), count)
    steps = random.choice([-1, 1], count) * 10 ** np.concatenate(
        [random.uniform(-323, 308, count // 2), random.uniform(-17, 7, count // 2)]
    )
    with np.errstate(over="ignore"):
        points = np.concatenate([even, steps, low + steps, high + steps, [low, high, 0]])
    return points[(low <= points) & (points <= high)]


def assert_relative(found, truths, tol, atol=0.0):
    errors = np.abs(found - truths)
    underflows = np.maximum(np.abs(truths), errors) <= LEAST
    wrong = ~(underflows | (errors <= atol + tol * np.abs(truths)))
    assert not wrong.any(), (np.asarray(found)[wrong][:3], np.asarray(truths)[wrong][:3])


def recording(function):
    """The function, and the arguments of all its calls."""
    calls = []
    return lambda *x: (calls.append(x), function(*x))[1], calls


RELATIVE = {
    "a tail that underflows": (special.erfc, mpmath.erfc, (-5, INF)),
    "a pole just outside": (special.gamma, mpmath.gamma, (1e-300, 171)),
    "a root on the whole line": (special.erf, mpmath.erf, (-INF, INF)),
    "roots that are no doubles": (np.sin, mpmath.sin, (-7, 20)),
    "a root of a half power": (np.sqrt, mpmath.sqrt, (0, 1e6)),
    "the same at an upper end": (np.arccos, mpmath.acos, (-1, 1)),
    "a cube root": (np.cbrt, mpmath.cbrt, (0, 8)),
    "a root at 1": (np.log, mpmath.log, (1e-200, 1e200)),
    "a double root": (lambda x: x * np.expm1(x), lambda x: x * mpmath.expm1(x), (-1, 3)),
    "a root and an underflow": (lambda x: x * np.exp(-x), lambda x: x * mpmath.exp(-x), (0, 700)),
    "flat at 0": (
        lambda x: np.exp(-1 / (x + 1e-320)),
        lambda x: mpmath.exp(-1 / x) if x else 0,
        (0, 5),
    ),
    "negative": (lambda x: -special.exp1(-x), lambda x: -mpmath.e1(-x), (-600, -1e-30)),
    "both ends of a chance": (
        special.logit,
        lambda p: mpmath.log(p / (1 - p)),
        (1e-300, 1 - 1e-16),
    ),
}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", RELATIVE)
def test_a_relative_tolerance_holds_in_every_decade(name):
    function, truth, (low, high) = RELATIVE[name]
    model = mulnet.fit(function, {"x": (low, high)}, tol=1e-10, measure="relative", checks=256)
    assert model.report.calls < 6000 and model.nbytes < 16_000
    x = spread(low, high, 400)
    with mpmath.workdps(40):
        # Far out, the tails that are tried here equal their limits.
        far = 50 if math.isinf(high) else INF
        truths = [float(truth(mpmath.mpf(min(max(own, -far), far)))) for own in x]
    assert_relative(model(x), np.array(truths), 1e-10)


def test_the_nearest_doubles_of_a_root_are_right():
    model = mulnet.fit("sin(x)", {"x": (0, 7)}, tol=1e-12, measure="relative")
    x = np.concatenate([root + np.spacing(root) * np.arange(-9, 10) for root in (np.pi, 2 * np.pi)])
    assert_relative(model(x), np.array([float(mpmath.sin(own)) for own in x]), 1e-12)
    assert model(0.0) == 0


@pytest.mark.parametrize(
    ("function", "domain"),
    [
        (special.j0, {"x": (0, 10)}),
        (lambda x, y: x - y * y, {"x": (0, 1), "y": (0, 1)}),
        (lambda x: np.sign(x - 0.3) + 0.5, {"x": (0, 1)}),
        (lambda x: 1 - np.cos(x), {"x": (-1, 1)}),
        (lambda *x: np.cos(sum(x) / 2), dict.fromkeys("abcd", (0, 1))),
    ],
)
def test_a_root_that_cannot_be_divided_out_is_refused_with_the_way_out(function, domain):
    counted, calls = recording(function)
    with pytest.raises(mulnet.ArgumentError, match="--atol"):
        mulnet.fit(counted, domain, tol=1e-8, measure="relative")
    assert sum(len(x[0]) for x in calls) < 1500
    model = mulnet.fit(function, domain, tol=1e-8, atol=1e-12, measure="relative")
    points = np.random.default_rng(0).uniform(
        *np.transpose(list(domain.values())), (50_000, len(domain))
    )
    assert_relative(model.eval(points), function(*points.T), 1e-8, atol=1e-12)
    assert model.report.atol == 1e-12


def test_atol_below_a_long_tail():
    model = mulnet.fit(special.erfc, {"x": (0, INF)}, tol=1e-9, atol=1e-100, measure="relative")
    x = spread(0, INF)
    assert_relative(model(x), special.erfc(x), 1e-9, atol=1e-100)
    assert model.report.calls < 6000 and not model.report.warnings


def test_an_underflow_along_a_curve_is_held_to_the_least_normal_double():
    def function(a, x):
        return np.exp(-x * np.sqrt(a)) / (1 + x)

    options = {"tol": 1e-8, "measure": "relative", "checks": 256}
    model = mulnet.fit(function, {"a": (0.5, 4), "x": (0, 2000)}, **options)
    a, x = np.random.default_rng(0).uniform([0.5, 0], [4, 2000], (400_000, 2)).T
    assert_relative(model(a, x), function(a, x), 1e-8)
    assert "smallest normal double" in model.report.warnings[0]


def test_a_jump_is_placed_exactly_although_a_logarithm_would_suit():
    def function(x):
        return np.where(x < 3.7e-5, 1, 2) / np.sqrt(x)

    model = mulnet.fit(function, {"x": (1e-9, 1e3)}, tol=1e-8, measure="relative")
    x = np.concatenate([spread(1e-9, 1e3), 3.7e-5 + np.spacing(3.7e-5) * np.arange(-40, 40)])
    assert_relative(model(x), function(x), 1e-8)


def test_a_narrow_feature_in_a_low_decade_is_found():
    def function(x):
        return 1 + np.exp(-((np.log10(x) + 6) ** 2) * 4)

    model = mulnet.fit(function, {"x": (1e-10, 1e2)}, tol=1e-8, checks=256)
    x = spread(1e-10, 1e2)
    assert np.abs(model(x) - function(x)).max() <= 2e-8


@pytest.mark.parametrize(
    ("formula", "truth", "bounds"),
    [
        ("exp(-x)", lambda x: np.exp(-x), (0, INF)),
        ("atan(x)", np.arctan, (-INF, INF)),
        ("x^2*exp(x)", lambda x: (np.maximum(x, -1e3)) ** 2 * np.exp(x), (-INF, 1)),
        ("x/sqrt(1+x^2)", lambda x: x / np.hypot(1, x), (-INF, INF)),
        ("exp(x)/(1+exp(x))", special.expit, (-INF, INF)),
        (
            "1e9*x*exp(-1e9*x)",
            lambda x: np.minimum(x, 1) * 1e9 * np.exp(-1e9 * np.minimum(x, 1)),
            (0, INF),
        ),
        ("exp(-(x/1e7)^2)", lambda x: np.exp(-(np.minimum(np.abs(x) / 1e7, 99) ** 2)), (-INF, INF)),
        ("log(x)", np.log, (1, INF)),
        ("sin(x)*exp(-x/9)", lambda x: np.sin(x) * np.exp(-x / 9), (-3, INF)),
    ],
)
def test_an_infinite_range_holds_for_every_double(formula, truth, bounds):
    model = mulnet.fit(formula, {"x": bounds}, tol=1e-9)
    x = spread(*bounds, 40_000)
    assert np.abs(model(x) - truth(x)).max() <= 1e-9 * np.abs(truth(x)).max()
    assert np.isnan(model(INF)) and model.domain == {"x": bounds}


def test_a_function_of_floats_that_overflows_far_out_gets_only_finite_points():
    function, calls = recording(lambda x: 1 / (1 + math.exp(x)))
    model = mulnet.fit(function, {"x": (-INF, INF)}, tol=1e-8, vectorized=False, checks=200)
    x = spread(-INF, INF)
    assert np.abs(model(x) - special.expit(-x)).max() <= 1e-8
    assert np.isfinite(calls).all() and "trend" in model.report.warnings[0]


@pytest.mark.parametrize("inputs", [2, 3, 5])
def test_infinite_ends_with_more_inputs(inputs):
    def function(t, *others):
        return (1 + sum(others) / 9) / (1 + t * (1 + others[0] / 2) / 1e10 * 1e10)

    def truth(t, *others):
        return (1 + sum(others) / 9) / (1 + np.minimum(t, 1e200) * (1 + others[0] / 2))

    domain = {"t": (0, INF)} | {f"x{axis}": (0, 1) for axis in range(1, inputs)}
    model = mulnet.fit(function, domain, tol=1e-6)
    t = spread(0, INF)
    others = np.random.default_rng(1).random((inputs - 1, len(t)))
    assert np.abs(model(t, *others) - truth(t, *others)).max() <= 1e-6 * (1 + (inputs - 1) / 9)


def test_a_root_is_divided_out_with_many_inputs():
    def function(a, b, c, d, e):
        return np.sin(a) * np.exp(b * c / 3) / (2 + d + e)

    model = mulnet.fit(function, dict.fromkeys("abcde", (-0.7, 1)), tol=1e-6, measure="relative")
    x = np.random.default_rng(0).uniform(-0.7, 1, (5, 20_000))
    x[0] *= 10.0 ** np.linspace(-200, 0, 20_000)
    assert_relative(model(*x), function(*x), 1e-6)


def test_the_hint_weights_a_mean():
    def function(x):
        return np.sin(np.log(x))

    model = mulnet.fit(function, {"x": (1e-9, 1e3, "log")}, tol=1e-6, measure="rms")
    x = np.logspace(-9, 3, 100_000)
    assert np.sqrt(np.mean((model(x) - function(x)) ** 2) / np.mean(function(x) ** 2)) <= 1e-6
    assert model.domain == {"x": (1e-9, 1e3, "log")}


@pytest.mark.parametrize("options", [{"smooth": True}, {"goal": "depth"}, {"precision": "f32"}])
def test_options_that_forbid_a_chart_fit_without_one(options):
    model = mulnet.fit("exp(x)", {"x": (1, 9, "log")}, tol=1e-4, measure="relative", **options)
    assert "fitted in" not in model.report.reason
    with pytest.raises(mulnet.ArgumentError, match="cannot take an infinite range"):
        mulnet.fit("exp(-x)", {"x": (0, INF)}, **options)


def test_derivatives_go_through_the_chart():
    model = mulnet.fit(special.erf, {"x": (-INF, INF)}, tol=1e-12, measure="relative")
    x = np.array([-2.5, -1e-200, 0, 1e-9, 0.7, 1e200])
    slopes = 2 / np.sqrt(np.pi) * np.exp(-(np.minimum(np.abs(x), 99) ** 2))
    np.testing.assert_allclose(model.gradient(x)[:, 0], slopes, atol=1e-7)
    np.testing.assert_allclose(model.hessian(x)[:, 0, 0], -2 * x * slopes, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "domain"),
    [
        ("exp(-x)/sqrt(x)", {"x": (1e-12, 300)}),
        ("sqrt(x)/(1+x)", {"x": (1e-40, 1e40)}),
        ("exp(-x*y)*y^x", {"x": (0.5, 9), "y": (1e-6, 9)}),
    ],
)
def test_a_model_with_a_chart_is_proved(formula, domain):
    model = mulnet.fit(formula, domain, tol=1e-5, measure="relative")
    assert "log(f)" in model.report.reason
    assert model.prove().report.evidence == "proved"


def test_a_proof_finds_a_wrong_piece_behind_a_chart(tmp_path):
    path = tmp_path / "m.json"
    mulnet.fit("sqrt(x)/(1+x)", {"x": (1e-40, 1e40)}, tol=1e-8, measure="relative").save(path)
    saved = json.loads(path.read_text())
    (pieces,) = (layer["pieces"] for layer in saved["network"]["layers"] if "pieces" in layer)
    pieces["coefficients"][3 * len(pieces["powers"])] += 3e-8
    path.write_text(json.dumps(saved))
    with pytest.raises(mulnet.ToleranceError, match="is wrong at"):
        mulnet.load(path).prove()


def test_a_thousand_whole_numbers_do_not_cost_a_thousand_fits():
    function, calls = recording(lambda n, x: special.gammaln(n + x))
    model = mulnet.fit(function, {"n": Integers(1, 1000), "x": (0.5, 2)}, tol=1e-9, checks=256)
    assert model.report.calls < 6000 and all(n.dtype == np.int64 for n, _ in calls)
    n, x = np.meshgrid(np.arange(1, 1001), np.linspace(0.5, 2, 41))
    assert np.abs(model(n, x) - special.gammaln(n + x)).max() <= 1e-9 * special.gammaln(1002)
    assert np.isnan(model(2.5, 1.0)) and model(2.4, 1.0, outside="clamp") == model(2, 1.0)
    with pytest.raises(mulnet.OutsideError, match=r"n=1\.\.1000"):
        model(2.5, 1.0, outside="error")


@pytest.mark.parametrize("options", [{}, {"measure": "rms"}, {"goal": "size"}])
def test_whole_numbers_with_no_smoothness_at_all(options):
    table = np.random.default_rng(0).uniform(1, 2, 60)
    model = mulnet.fit(lambda n: table[n + 9], {"n": Integers(-9, 50)}, tol=1e-12, **options)
    np.testing.assert_allclose(model(np.arange(-9, 51)), table, atol=2e-12)
    assert model.report.calls == 60


def test_factorials_and_signs_that_alternate():
    options = {"tol": 1e-10, "measure": "relative"}
    model = mulnet.fit(special.factorial, {"n": Integers(0, 170)}, **options)
    assert_relative(
        model(np.arange(171)), np.array([float(math.factorial(n)) for n in range(171)]), 1e-10
    )
    model = mulnet.fit(
        lambda n, x: (-1.0) ** n * np.exp(x * n), {"n": Integers(0, 5), "x": (0, 1)}, **options
    )
    n, x = np.meshgrid(np.arange(6), np.linspace(0, 1, 99))
    assert_relative(model(n, x), (-1.0) ** n * np.exp(x * n), 1e-10)


@pytest.mark.parametrize(
    ("inputs", "options"), [(2, {"smooth": True}), (5, {}), (5, {"measure": "rms"})]
)
def test_whole_numbers_in_one_polynomial(inputs, options):
    def function(n, *x):
        assert n.dtype == np.int64
        return np.cos(n / 9 + sum(x) / 3)

    domain = {"n": Integers(0, 40)} | {f"x{axis}": (0, 1) for axis in range(1, inputs)}
    model = mulnet.fit(function, domain, tol=1e-7, **options)
    random = np.random.default_rng(0)
    n, x = random.integers(0, 41, 20_000), random.random((inputs - 1, 20_000))
    errors = np.abs(model(n, *x) - function(n, *x))
    assert (np.sqrt(np.mean(errors**2)) if "measure" in options else errors.max()) <= 1e-7


def speed(gas, T, *others):
    return np.sqrt(T / np.vectorize(MASSES.get)(gas)) * (1 + sum(others) / 9)


@pytest.mark.parametrize("inputs", [2, 3, 5])
def test_a_choice_takes_labels_everywhere(inputs, tmp_path):
    domain = {"gas": Choices(*MASSES), "T": (200, 900)}
    domain |= {f"x{axis}": (0, 1) for axis in range(2, inputs)}
    mulnet.fit(speed, domain, tol=1e-8, journal=tmp_path / "j.csv").save(tmp_path / "m.json")
    model = pickle.loads(pickle.dumps(mulnet.load(tmp_path / "m.json")))
    assert model.domain == domain
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.random(500) for name in domain})
    frame["gas"], frame["T"] = random.choice(list(MASSES), 500), random.uniform(200, 900, 500)
    truths = speed(*(frame[name].to_numpy() for name in domain))
    for found in model(frame), model.eval(frame), model.eval(frame.to_numpy()), model(**frame):
        np.testing.assert_allclose(found, truths, atol=1e-7)
    rest = [0.0] * (inputs - 2)
    assert model("neon", 404.0, *rest) == pytest.approx(math.sqrt(20), abs=1e-7)
    assert model.gradient("neon", 404.0, *rest)[1] == pytest.approx(math.sqrt(20) / 808, rel=1e-4)
    with pytest.raises(mulnet.ArgumentError, match="`gas` has no label `xenon`; its labels are"):
        model("xenon", 300.0, *rest)
    assert set(pd.read_csv(tmp_path / "j.csv")["gas"]) == set(MASSES)


def test_a_journal_knows_a_choice_by_its_label_and_not_by_its_place(tmp_path):
    options = {"tol": 1e-8, "journal": tmp_path / "j.csv", "checks": 50, "trust_journal": True}
    mulnet.fit(speed, {"gas": Choices("argon", "neon"), "T": (200, 900)}, **options)
    model = mulnet.fit(speed, {"gas": Choices("neon", "air, dry"), "T": (200, 900)}, **options)
    for gas in "neon", "air, dry":
        assert model(gas, 300.0) == pytest.approx(speed(gas, 300.0), abs=1e-7)


@pytest.mark.parametrize("inputs", [1, 2, 5])
@pytest.mark.parametrize("measure", ["scaled", "relative", "rms"])
def test_each_output_has_its_own_tolerance(inputs, measure):
    def function(*x):
        return np.exp(sum(x) / inputs), 2 + np.cos(3 * sum(x) / inputs)

    domain, tols = {f"x{axis}": (0, 1) for axis in range(inputs)}, {"h": 1e-3, "rho": 1e-9}
    model = mulnet.fit(function, domain, outputs=["rho", "h"], tol=tols, measure=measure)
    x = np.random.default_rng(0).random((inputs, 20_000))
    for output, errors, truths in zip(
        model.report.per_output, model(*x).T - function(*x), function(*x), strict=True
    ):
        error = {
            "scaled": np.abs(errors).max() / truths.max(),
            "relative": np.abs(errors / truths).max(),
            "rms": np.linalg.norm(errors) / np.linalg.norm(truths),
        }[measure]
        assert error <= output.tol == tols[output.name] and output.error <= output.tol


def test_a_miss_names_the_output_that_missed():
    def function(x):
        return np.round(np.exp(x), 6), np.round(np.exp(x), 6)

    with pytest.raises(mulnet.ToleranceError, match="tolerance 1e-9 of `f2`") as raised:
        mulnet.fit(function, {"x": (0, 1)}, tol=[1e-3, 1e-9])
    assert raised.value.model.report.met is False


@pytest.mark.parametrize("inputs", [1, 2, 4])
@pytest.mark.parametrize("measure", ["scaled", "relative"])
def test_the_error_of_a_complex_function_is_a_modulus(inputs, measure, tmp_path):
    def function(*x):
        return np.exp((3j - 1) * sum(x) / inputs)

    domain = {f"x{axis}": (0, 2) for axis in range(inputs)}
    options = {"tol": 1e-8, "measure": measure, "journal": tmp_path / "j.csv"}
    mulnet.fit(function, domain, **options).save(tmp_path / "m.json")
    model, x = (
        mulnet.load(tmp_path / "m.json"),
        np.random.default_rng(0).uniform(0, 2, (inputs, 9000)),
    )
    unit = np.abs(function(*x)) if measure == "relative" else 1
    assert (np.abs(model(*x) - function(*x)) <= 1e-8 * unit).all()
    assert model.outputs == ("f_re", "f_im") and isinstance(model(*x[:, 0]), complex)
    values, slopes = model.value_and_gradient(*x)
    np.testing.assert_allclose(slopes, np.outer(values, [(3j - 1) / inputs] * inputs), atol=1e-4)
    assert model.hessian(*x).shape == (9000, inputs, inputs)
    again, calls = recording(function)
    mulnet.fit(again, domain, trust_journal=True, **options)
    assert not calls and (tmp_path / "j.csv").read_text().splitlines()[0].endswith("f_re,f_im")


def test_several_complex_outputs_of_floats():
    model = mulnet.fit(
        lambda x: (complex(x, x * x), 1 / complex(x, 1)),
        {"x": (-1, 1)},
        outputs=["z", "w"],
        tol={"z": 1e-6, "w": 1e-10},
        vectorized=False,
    )
    assert model.outputs == ("z_re", "z_im", "w_re", "w_im")
    assert abs(model(0.5)[1] - 1 / (0.5 + 1j)) < 1e-10 and model.eval([0.1, 0.2, 0.3]).shape == (
        3,
        2,
    )


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("x --on x=0:1:log", 2, "must not include zero"),
        ("x --on x=1:2:lin", 2, "LOW:HIGH:log"),
        ("x --on x=0,1", 2, "must be LOW:HIGH"),
        ("x --on x=0..2.5", 2, "whole numbers"),
        ("x --on x=0:1e999", 2, "range of `x`"),
        ("x --on x=0:1 gas=argon,neon", 2, "a formula cannot take a choice"),
        ("'sin(x)' --on x=0:inf", 1, "no limit that can be fitted as x goes to inf"),
        ("'j0(x)' --on x=-inf:0", 1, "no limit"),
        ("'sin(x)' --on x=0:inf --measure relative", 1, "no limit"),
        ("'sqrt(x)' --on x=0:inf", 1, "grows without a limit"),
        ("'exp(-x)' --on x=0:inf --measure rms", 2, "`rms` cannot take an infinite range"),
        ("'exp(-x)' --on x=0:inf --prove", 2, "a proof cannot take an infinite range"),
        ("n --on n=0..5 --prove", 2, "a proof cannot take whole numbers"),
        ("x,x --on x=0:1 --outputs a b --tol a=1e-3 c=1e-4", 2, "for `c`, but no such output"),
        ("x,x --on x=0:1 --tol f1=1e-3", 2, "`f2` has no tolerance"),
        ("x --on x=0:1 --tol tight", 2, "--tol takes a number"),
        ("x --on x=0:1 --atol 1e-9", 2, "only for the measure `relative`"),
        ("x --on x=0:1 --atol -1 --measure relative", 2, "not negative"),
    ],
)
def test_a_mistake_is_named(command, line, status, message):
    assert message in command(f"fit {line}", status=status).stderr


def test_the_command_takes_every_kind(command):
    Path("p.py").write_text(
        "import sys\nfor line in sys.stdin:\n    gas, n, p = line.split()\n"
        "    print(len(gas) * int(n) + float(p) ** 0.5, int(n) + 1)\n"
    )
    ranges = "--on gas=argon,neon n=0..3 p=1e-6:1e3:log --outputs a b --checks 50 -o m.json"
    summary = command(
        f"fit {ranges} --tol a=1e-9 b=1e-3 --command", f"{sys.executable} p.py"
    ).stdout
    assert "1e-9 for a, 1e-3 for b met" in summary
    assert "gas=argon,neon n=0..3 p=1e-6:1000:log" in command("info m.json").stdout
    printed = command("eval m.json --at gas=neon n=2 p=4").stdout
    assert float(printed.split(",")[0]) == pytest.approx(10, abs=1e-7)
    rows = command("eval m.json -", input="p,gas,n\n9, argon ,1\n9,,1\n").stdout.splitlines()
    assert float(rows[1].split(",")[0]) == pytest.approx(8, abs=1e-7) and rows[2] == "NaN,NaN"
    assert "no label `xenon`" in command("eval m.json --at gas=xenon n=2 p=4", status=2).stderr
    assert (
        "not one of the labels"
        in command("eval m.json -", input="p,gas,n\n9,xenon,1\n", status=1).stderr
    )
    command("plot m.json -o m.svg")
    command("fit --tol f=1e-3 'a = x; a*a' --on x=0:1")


def test_version_1_is_written_whenever_it_serves(tmp_path):
    def version(*arguments, **options):
        mulnet.fit(*arguments, **options).save(tmp_path / "m.json")
        return json.loads((tmp_path / "m.json").read_text())["version"]

    assert version("exp(-x)/sqrt(x)", {"x": (1e-12, 300)}, measure="relative") == 1
    assert version("exp(-x)", {"x": (0, INF)}) == version("n", {"n": Integers(0, 3)}) == 2
    assert version("x", {"x": (0, 1)}, measure="relative", atol=1e-9) == 2


def runs(count=240):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"gas": random.choice(list(MASSES), count), "T": random.uniform(200, 900, count)}
    )
    return frame.assign(c=speed(frame["gas"], frame["T"]), twice=2 * frame["T"])


@pytest.mark.filterwarnings("ignore::mulnet.TableWarning")
@pytest.mark.parametrize("form", ["frame", "categories", "file", "domain"])
def test_a_text_column_that_is_named_becomes_a_choice(form, tmp_path):
    table, options = runs(), {"inputs": ["gas", "T"]}
    if form == "categories":
        table["gas"] = table["gas"].astype("category")
    elif form == "file":
        table.to_csv(tmp_path / "t.csv")
        table = tmp_path / "t.csv"
    elif form == "domain":
        options = {"on": {"gas": Choices("neon", "argon"), "T": (200, 900)}}
    model = mulnet.fit_table(
        table, target=["c", "twice"], tol={"c": 1e-4, "twice": 1e-8}, **options
    )
    assert set(model.domain["gas"].labels) >= {"neon", "argon"}
    T = np.linspace(220, 880, 50)
    for gas in model.domain["gas"].labels:
        np.testing.assert_allclose(model(gas, T)[:, 0], speed(gas, T), rtol=2e-4)
    assert [output.tol for output in model.report.per_output] == [1e-4, 1e-8]


def test_a_choice_of_a_table_that_cannot_be_learned_is_refused():
    with pytest.raises(mulnet.FormatError, match="no row with a result has the label `xenon`"):
        mulnet.fit_table(runs(), target="c", on={"gas": Choices("neon", "xenon"), "T": (200, 900)})
    with pytest.raises(mulnet.FormatError, match="too many for a choice"):
        named = runs().assign(gas=[f"run{row}" for row in range(240)])
        mulnet.fit_table(named, target="c", inputs=["gas", "T"])
    with pytest.raises(mulnet.ArgumentError, match="a table cannot take an infinite range"):
        mulnet.fit_table(runs(), target="c", on={"T": (200, np.inf)})


def test_constructions_and_training_refuse_other_ranges_by_name():
    with pytest.raises(mulnet.ArgumentError, match="cannot take an infinite range"):
        mulnet.build.analytic("exp(-x)", {"x": (0, INF)})
    with pytest.raises(mulnet.ArgumentError, match="training cannot take whole numbers"):
        mulnet.train("n", {"n": Integers(0, 9)}, epochs=1)

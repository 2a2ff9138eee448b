"""Borders along curves, domains that are not boxes, and functions that fail."""

import json
import math
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import exported
import numpy as np
import pytest
from scipy import special

import mulnet

sys.path.insert(0, str(Path(__file__).parent.parent / "benchmarks"))
from region_workloads import WORKLOADS, jump, kink  # noqa: E402

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
# docs/regions.md gives the causes.
OUT_OF_REACH = ("water_critical", "american_put")
UNIT = {"x": (0, 1), "y": (0, 1)}


def points(domain, count=20_000, seed=0):
    low, high = np.transpose([ends[:2] for ends in domain.values()])
    return np.random.default_rng(seed).uniform(low, high, (count, len(low))).T


def assert_close(found, truths, tol):
    assert np.array_equal(np.isnan(found), np.isnan(truths))
    assert np.nanmax(np.abs(found - truths)) <= tol * np.nanmax(np.abs(truths))


class Recorded:
    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, *inputs):
        self.calls.append(np.column_stack(inputs))
        return self.function(*inputs)

    @property
    def points(self):
        return np.concatenate(self.calls).T


def wave(x, y):
    return np.exp(x * y / 2) + np.abs(y - 0.4 * np.sin(2 * x))


def step(x, y):
    return np.where(y > x * x - 0.3, np.cos(x + y), x * y - 2)


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name not in OUT_OF_REACH])
def test_a_border_is_found_from_values_alone(name):
    workload = WORKLOADS[name]
    # The network of a border decides where its regions are sampled.
    options = {"tol": workload.tol, "checks": 256, "processor": "avx2", **workload.options}
    model = mulnet.fit(workload.function, workload.domain, **options)
    assert workload.error(model, 6000) <= workload.tol
    assert model.report.calls <= workload.calls and model.nbytes <= 300_000
    assert model.report.borders and all(b.error <= workload.tol for b in model.report.borders)


@pytest.mark.parametrize("seed", range(24))
def test_random_borders_are_met(seed):
    random = np.random.default_rng(seed)
    a, b, c, d, e, f = random.uniform(-1, 1, 6)

    def level(x, y):
        return np.cos(3 * a) * x + np.sin(3 * a) * y + b * x * x + c * np.sin(x * y) + d / 3

    def smooth(x, y):
        return np.exp(e * x) * np.cos(2 * f * y)

    workload = kink("open", level, smooth) if seed % 2 else jump("open", level, smooth, np.subtract)
    model = mulnet.fit(workload.function, workload.domain, tol=workload.tol, checks=256)
    assert workload.error(model) <= workload.tol


def test_the_report_tells_of_each_border():
    report = mulnet.fit(step, SQUARE, tol=1e-8).report
    (border,) = report.borders
    assert (report.regions, border.kind, report.pure) == (2, "jump", False)
    assert border.point[1] == pytest.approx(border.point[0] ** 2 - 0.3, abs=1e-8)
    assert "regions    2; 1 border (jump) known to" in str(report)
    assert report.to_dict()["borders"][0]["kind"] == "jump"
    smooth = mulnet.fit("x*y", SQUARE).report
    assert (smooth.regions, smooth.borders) == (None, [])


@pytest.mark.parametrize("measure", ["scaled", "absolute", "relative", "rms", "l2"])
def test_every_measure_holds_across_a_kink(measure):
    model = mulnet.fit(lambda x, y: (wave(x, y), 1e3 + x), SQUARE, tol=1e-7, measure=measure)
    x, y = points(SQUARE)
    truths = np.column_stack([wave(x, y), 1e3 + x])
    errors = np.abs(model(x, y) - truths)
    if measure in ("rms", "l2"):
        errors, truths = (np.sqrt(np.mean(own**2, axis=0)) for own in (errors, truths))
    unit = {"scaled": truths.max(axis=0), "relative": truths, "rms": truths}.get(measure, 1)
    assert model.report.regions == 2 and np.max(errors / unit) <= 1e-7


def test_each_output_keeps_its_own_tolerance_and_may_be_complex():
    x, y = points(SQUARE)
    model = mulnet.fit(lambda x, y: (wave(x, y), np.sin(x)), SQUARE, tol=[1e-9, 1e-3])
    assert_close(model(x, y)[:, 0], wave(x, y), 1e-9)
    assert_close(model(x, y)[:, 1], np.sin(x), 1e-3)
    model = mulnet.fit(lambda x, y: wave(x, y) * np.exp(1j * x), SQUARE, tol=1e-8)
    assert_close(model(x, y), wave(x, y) * np.exp(1j * x), 1e-8)
    assert model.contains([0, 2], 0).tolist() == [True, False]


def test_derivatives_are_those_of_each_side():
    model, (x, y) = mulnet.fit(wave, SQUARE, tol=1e-11), points(SQUARE, 2000)
    side, smooth = np.sign(y - 0.4 * np.sin(2 * x)), np.exp(x * y / 2) / 2
    slopes = np.column_stack([y * smooth - 0.8 * side * np.cos(2 * x), x * smooth + side])
    values, found = model.value_and_gradient(x, y)
    assert np.array_equal(values, model(x, y)) and np.abs(found - slopes).max() < 1e-6
    assert np.abs(model.hessian(x, y)[:, 1, 1] - x * x * smooth / 2).max() < 1e-3
    assert model(x[0], y[0]) == pytest.approx(values[0], abs=1e-13)


FORMULAS = {
    "abs(x^2+y^2-0.5) + sin(x)": lambda x, y: np.abs(x * x + y * y - 0.5) + np.sin(x),
    "max(x*y, sin(x+y), 0.2-y)": lambda x, y: np.max([x * y, np.sin(x + y), 0.2 - y], axis=0),
    "sign(y-x^3)*exp(x)": lambda x, y: np.sign(y - x**3) * np.exp(x),
    "where(x>y and y>-x^2, ncdf(x), y)": lambda x, y: np.where(
        (x > y) & (y > -x * x), special.ndtr(x), y
    ),
    # This branch has no value where it is not taken.
    "where(y>x^2/2, log(1+4*y-2*x^2), x)": lambda x, y: np.where(
        y > x * x / 2, np.log(np.abs(1 + 4 * y - 2 * x * x)), x
    ),
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_states_its_borders(formula):
    model, (x, y) = mulnet.fit(formula, SQUARE, tol=1e-9), points(SQUARE)
    assert_close(model(x, y), FORMULAS[formula](x, y), 1e-9)
    assert {border.kind for border in model.report.borders} == {"switch"}


def test_a_basket_payoff_of_many_inputs():
    domain = {f"s{index}": (0.5, 1.5) for index in range(8)}
    model = mulnet.fit(f"max(({'+'.join(domain)})/8 - 1, 0) * exp(-s0/9)", domain, tol=1e-9)
    spots = points(domain)
    assert_close(model(*spots), np.maximum(spots.mean(axis=0) - 1, 0) * np.exp(-spots[0] / 9), 1e-9)


def test_a_callable_of_many_inputs_with_a_border_that_is_a_graph():
    def payoff(*x):
        return np.maximum(x[4] - 0.15 * sum(x[:4]) - 0.1 * x[0] * x[1], 0) + np.sin(x[2])

    domain = {f"x{index}": (-1, 1) for index in range(5)}
    model, x = mulnet.fit(payoff, domain, tol=1e-6, checks=256), points(domain)
    assert_close(model(*x), payoff(*x), 1e-6)
    assert model.report.regions == 2


# With the box around each, and what says that a point is in it.
DOMAINS = {
    "bounds": ({"x": (0, 2), "y": ("-x", "1+x^2")}, None, lambda x, y: (-x <= y) & (y <= 1 + x**2)),
    "callables": (
        {"x": (0, 1), "y": (lambda x: x * x, lambda x: math.sin(x) + 0.2)},
        None,
        lambda x, y: (x * x <= y) & (y <= np.sin(x) + 0.2),
    ),
    "triangle": ({"x": (0, 1), "y": (0, "1-x")}, None, lambda x, y: y <= 1 - x),
    "lens": ({"x": (0, 1), "y": ("x^2", "x")}, None, lambda x, y: (x * x <= y) & (y <= x)),
    "roof": ({"x": (0, 1), "y": (0, "min(x,1-x)")}, None, lambda x, y: y <= np.minimum(x, 1 - x)),
    "half disc": (
        {"x": (-1, 1), "y": (0, "sqrt(1-x^2)")},
        None,
        lambda x, y: y <= np.sqrt(1 - x * x),
    ),
    "simplex": (UNIT, "x+y<=1", lambda x, y: x + y <= 1),
    "ring": (SQUARE, "0.1 < x^2+y^2 < 0.9", lambda x, y: np.abs(x * x + y * y - 0.5) < 0.4),
    "diamond": (SQUARE, "abs(x)+abs(y) <= 1", lambda x, y: np.abs(x) + np.abs(y) <= 1),
    "two parts": (SQUARE, "y>x^2+0.2 or x<-y-0.9", lambda x, y: (y > x * x + 0.2) | (x < -y - 0.9)),
    "speck": (
        SQUARE,
        "(x-0.3)^2+(y-0.1)^2 < 0.0004",
        lambda x, y: (x - 0.3) ** 2 + (y - 0.1) ** 2 < 0.0004,
    ),
    "everything": (SQUARE, "x<2", lambda x, y: x < 2),
}


@pytest.mark.parametrize("name", DOMAINS)
def test_the_function_is_called_only_in_its_domain(name):
    domain, where, holds = DOMAINS[name]
    function = Recorded(lambda x, y: np.exp(x) * np.cos(y))
    model = mulnet.fit(function, domain, where=where, tol=1e-9)
    assert holds(*function.points).all() and model.report.calls == len(function.points[0]) < 20_000
    x, y = points(model.domain, 100_000)
    assert np.array_equal(model.contains(x, y), holds(x, y))
    assert_close(model(x, y), np.where(holds(x, y), np.exp(x) * np.cos(y), np.nan), 1e-9)


@pytest.mark.parametrize(
    "options", [{"on": DOMAINS["triangle"][0]}, {"on": UNIT, "where": "x+y<=1"}]
)
def test_a_stated_border_belongs_to_the_domain(options):
    model, x = mulnet.fit("exp(x-y)", **options, tol=1e-10), np.linspace(0, 1, 1025)
    assert_close(model(x, 1 - x), np.exp(2 * x - 1), 1e-10)
    assert not model.contains(x[1:], 1 - x[1:] + 1e-10).any()
    with pytest.raises(mulnet.Error, match="x=0.9, y=0.9 is outside the domain"):
        model([0.1, 0.9], 0.9, outside="error")
    with pytest.raises(mulnet.ArgumentError, match="`clamp` needs a domain that is a box"):
        model(0.9, 0.9, outside="clamp")


def test_bounds_in_more_inputs_and_a_condition_in_three():
    simplex = {
        "a": (0, 1),
        "b": (0, "1-a"),
        "c": (0, "1-a-b"),
        "d": (0, lambda a, b, c: 1 - a - b - c),
    }
    model = mulnet.fit("exp(a-b)*cos(c+d)", simplex, tol=1e-7)
    a, b, c, d = x = points(model.domain)
    truths = np.where(x.sum(axis=0) <= 1, np.exp(a - b) * np.cos(c + d), np.nan)
    assert_close(model(*x), truths, 1e-7)
    model = mulnet.fit("exp(x-y*z)", {**UNIT, "z": (0, 1)}, where="x+y+z<=1.2", tol=1e-7)
    x, y, z = points(model.domain)
    assert_close(model(x, y, z), np.where(x + y + z <= 1.2, np.exp(x - y * z), np.nan), 1e-7)


@pytest.mark.parametrize(("inputs", "power"), [(3, 2), (6, 1)])
def test_a_formula_on_a_ball_or_a_simplex(inputs, power):
    domain = {f"x{index}": (1 - power, 1) for index in range(inputs)}
    where = "+".join(f"{name}^{power}" for name in domain) + " <= 1"
    model, x = mulnet.fit("exp(x0-x1*x2)", domain, where=where, tol=1e-8), points(domain, 200_000)
    truths = np.where(np.sum(x**power, axis=0) <= 1, np.exp(x[0] - x[1] * x[2]), np.nan)
    assert_close(model(*x), truths, 1e-8)
    assert model.contains(*np.eye(inputs)).all()


def test_two_kinks_that_cross():
    def crossed(x, y):
        return np.abs(x - y * y - 0.1) + np.abs(x + y - 0.9) + np.sin(x)

    model, (x, y) = mulnet.fit(crossed, UNIT, tol=1e-8, checks=256), points(UNIT)
    assert_close(model(x, y), crossed(x, y), 1e-8)


def test_a_kink_within_bounds_and_a_root_at_one():
    model = mulnet.fit(wave, {"x": (-1, 1), "y": (-1, "0.9-x^2/9")}, tol=1e-8)
    x, y = points(model.domain)
    assert_close(model(x, y), np.where(y <= 0.9 - x * x / 9, wave(x, y), np.nan), 1e-8)
    model = mulnet.fit("sqrt(y-x^2)", {"x": (0, 1), "y": ("x^2", 2)}, tol=1e-5)
    x, y = points({"x": (0, 1), "y": (-16, 0)})
    assert_close(model(x, x * x + 10**y), np.sqrt(x * x + 10**y - x * x), 1e-5)


def fails_below(x, y):
    if np.any(y < x * x - 0.5):
        raise RuntimeError("no convergence")
    return np.sin(x + y)


@pytest.mark.parametrize("way", ["floats", "arrays", "executor"])
def test_where_calls_fail_is_outside(way):
    with ThreadPoolExecutor(2) as pool:
        options = {"vectorized": way != "floats", "executor": pool if way == "executor" else None}
        model = mulnet.fit(fails_below, SQUARE, failures="outside", checks=256, **options)
    x, y = points(SQUARE)
    assert_close(model(x, y), np.where(y < x * x - 0.5, np.nan, np.sin(x + y)), 1e-6)
    assert [border.kind for border in model.report.borders] == ["failure"]


@pytest.mark.parametrize(
    ("formula", "domain", "truth"),
    [
        ("sqrt(x)", {"x": (-1, 1)}, np.sqrt),
        ("log(x)", {"x": (0, 1)}, np.log),
        ("sqrt(x^2-0.25)", {"x": (-1, 1)}, lambda x: np.sqrt(x * x - 0.25)),
        ("sin(x)/x", {"x": (-1, 1)}, lambda x: np.sin(x) / x),
        pytest.param(
            "acos(x+y/2)",
            SQUARE,
            lambda x, y: np.arccos(x + y / 2),
            marks=pytest.mark.xfail(raises=mulnet.ToleranceError, reason="a root at two rims"),
        ),
        ("sqrt(0.5-x^2-y^2)", SQUARE, lambda x, y: np.sqrt(0.5 - x * x - y * y)),
    ],
)
def test_where_a_formula_has_no_value_is_outside(formula, domain, truth):
    model, x = mulnet.fit(formula, domain, failures="outside"), points(domain, 5000)
    with np.errstate(invalid="ignore"):
        assert_close(model(*x), truth(*x), 1e-6 * (16 if formula == "log(x)" else 1))


def unlucky(*x):
    chance = np.frombuffer(np.ascontiguousarray(sum(x) + x[0] * math.pi), np.uint64)
    return np.where(chance * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(59), np.exp(sum(x)), np.nan)


@pytest.mark.parametrize("inputs", [1, 2, 5])
def test_accidents_are_skipped_and_have_no_edge(inputs):
    domain = {f"x{index}": (0.1, 1) for index in range(inputs)}
    model, x = mulnet.fit(unlucky, domain, failures="skip"), points(domain)
    assert_close(model(*x), np.exp(x.sum(axis=0)), 1e-6)
    assert "that the fit went on without" in model.report.warnings[0]
    function = Recorded(unlucky)
    with pytest.raises(mulnet.FunctionError, match="scattered points.*`skip`"):
        mulnet.fit(function, domain, failures="outside")
    assert len(function.points[0]) < 2000


def test_a_failed_call_is_paid_for_once(tmp_path):
    options = {"failures": "outside", "vectorized": False, "journal": tmp_path / "calls.csv"}
    first = mulnet.fit(fails_below, SQUARE, **options)
    again = Recorded(fails_below)
    second = mulnet.fit(again, SQUARE, **options)
    assert len(again.calls) <= 1 and pickle.dumps(first) == pickle.dumps(second)
    assert "nan" in options["journal"].read_text().lower()


def test_a_vague_jump_needs_more_slack():
    def ragged(x, y):
        return np.where(y + 1e-4 * np.sin(1e5 * x) > x * x - 0.3, np.cos(x + y), x * y - 2)

    model, (x, y) = mulnet.fit(ragged, SQUARE, tol=1e-7, border=0.01), points(SQUARE)
    is_far, found = np.abs(y - x * x + 0.3) > 0.02, model(x, y)
    assert_close(found[is_far], step(x, y)[is_far], 1e-7)
    assert np.minimum(np.abs(found - np.cos(x + y)), np.abs(found - x * y + 2)).max() < 0.03
    with pytest.raises(mulnet.ToleranceError, match="the border through x=.* could not be") as miss:
        mulnet.fit(ragged, SQUARE, tol=1e-7, max_calls=100_000)
    x, y = (float(part.split()[0].rstrip(",")) for part in str(miss.value).split("=")[1:3])
    assert abs(y - x * x + 0.3) < 1e-3


@pytest.mark.parametrize("calls", [30, 300, 3000, 6000, 7500])
def test_a_small_budget_is_kept_and_claims_nothing_false(calls):
    for options in ({"on": SQUARE}, {"on": SQUARE, "where": "x+y<1"}):
        function = Recorded(step)
        try:
            model = mulnet.fit(function, **options, tol=1e-8, max_calls=calls)
            x, y = points({"x": (-1, 0.5), "y": (-1, 0.5)})
            assert_close(model(x, y), step(x, y), 1e-8)
        except mulnet.ToleranceError as error:
            assert "raise max-calls" in str(error)
        assert len(function.points[0]) <= calls


def test_a_limit_of_bytes_holds_for_all_regions_together():
    def ripples(x, y):
        return wave(x, y) + np.exp(-30 * (x * x + y * y))

    free = mulnet.fit(ripples, SQUARE, tol=1e-7)
    small = mulnet.fit(ripples, SQUARE, tol=1e-7, max_bytes=free.nbytes // 2)
    assert small.nbytes <= free.nbytes // 2
    with pytest.raises(mulnet.ToleranceError, match="max-bytes allows 500"):
        mulnet.fit(ripples, SQUARE, tol=1e-7, max_bytes=500)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x>2"}, "the domain is empty"),
        ({"where": "x+y"}, "`where` must be a comparison"),
        ({"where": "x<z"}, "`z`"),
        ({"on": {"x": (0, 2), "y": ("x", 1)}}, "the bounds of `y` cross"),
        ({"on": {"x": (0, "y"), "y": (0, 1)}}, "only on earlier inputs, not on `y`"),
        ({"on": {"x": (0, 1), "y": (0, lambda t: t)}}, "must name earlier inputs"),
        ({"on": {"x": (0, 1), "y": ("log(x)", 1)}}, "must be finite"),
        ({"on": {"x": (0, 1), "y": (1, "x+2", "log")}}, r"must be \(low, high\)"),
        ({"on": {"x": (0, math.inf), "y": (0, "x")}}, "cannot take an infinite range"),
        ({"on": {"x": mulnet.Integers(0, 3), "y": (0, 1)}, "where": "y<x"}, "whole numbers"),
        ({"where": "x<y", "smooth": True}, "`smooth` does not allow"),
        ({"where": "x<y", "prove": True}, "a proof does not allow"),
        ({"failures": "outside", "precision": "f32"}, "single precision does not allow"),
        ({"border": 0.1, "goal": "depth"}, "`depth` does not allow"),
        ({"border": 0}, "border is a share of the range"),
        ({"failures": "ignore"}, "stop, outside"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_call(options, message):
    function = Recorded(wave)
    with pytest.raises(mulnet.Error, match=message):
        mulnet.fit("x+y" if "prove" in options else function, **{"on": SQUARE, **options})
    assert not function.calls


@pytest.mark.parametrize("failures", ["outside", "skip"])
def test_a_function_that_always_fails_ends_with_its_cause(failures):
    function = Recorded(lambda x, y: 1 // 0)
    with pytest.raises(mulnet.FunctionError, match="failed everywhere.*ZeroDivisionError"):
        mulnet.fit(function, SQUARE, failures=failures, vectorized=False)
    assert len(function.calls) < 600
    with pytest.raises(TypeError):
        mulnet.fit(lambda x, y: math.sin(x), SQUARE, failures=failures)


def test_only_a_fit_takes_dependent_bounds():
    with pytest.raises(mulnet.ArgumentError, match="which only `fit` takes"):
        mulnet.train("x*y", DOMAINS["triangle"][0])


MODELS = {
    "closed jump": lambda: mulnet.fit(WORKLOADS["ellipse_jump"].function, SQUARE, tol=1e-7),
    "branches": lambda: mulnet.fit("max(x*y, sin(x+y), 0.2-y), exp(x)", SQUARE, tol=1e-9),
    "bounds": lambda: mulnet.fit("sin(9*x*y)", DOMAINS["bounds"][0], tol=1e-7),
    "charts": lambda: mulnet.fit(
        "sqrt(y-log(x)/9)", {"x": (1e-4, 1), "y": (-2, 1)}, failures="outside"
    ),
    "one input": lambda: mulnet.fit("sqrt(x^2-0.25)", {"x": (-1, 1)}, failures="outside"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_with_regions_goes_everywhere(name, tmp_path):
    model = MODELS[name]()
    x = np.vstack([points(model.domain, 3000).T, np.full(len(model.inputs), 9.0)])
    values = model.eval(x).reshape(len(x), -1)
    model.save(tmp_path / "f.json")
    loaded = mulnet.load(tmp_path / "f.json")
    assert np.array_equal(loaded.eval(x), model.eval(x), equal_nan=True)
    assert loaded.report == model.report
    assert json.loads((tmp_path / "f.json").read_text())["version"] == 2
    for runner in exported.RUNNERS:
        folder = tmp_path / runner.__name__
        folder.mkdir()
        function = runner(model, folder)
        assert_close(function(x), values, 1e-11)
        if hasattr(function, "gradient"):
            slopes = np.array([function.gradient(point)[1] for point in x[:200]])
            assert_close(slopes, model.gradient(*x[:200].T).reshape(slopes.shape), 1e-9)
    assert "<svg" in loaded.plot().svg
    with pytest.raises(mulnet.Error, match="regions"):
        model.export(tmp_path / "layers.json")
    with pytest.raises(mulnet.Error, match="regions|formula"):
        model.prove()


def test_the_command_takes_bounds_conditions_and_failures(command):
    command("fit 'exp(a)*b' --on a=0:2 b=-a:1+a^2 --where 'a+b<=4' --tol 1e-9 -o f.json")
    assert "border" in command("info f.json").stdout
    rows = command("eval f.json -", input="a,b\n1,1.5\n1,2.5\n2,3\n").stdout.split()[1:]
    assert float(rows[0]) == pytest.approx(1.5 * math.e) and np.isnan(np.float64(rows[1:])).all()
    program = "awk 'BEGIN { if ({x} < 0.3) exit 1; printf \"%.17g\", {x} * {x} }'"
    line = "fit --on x=0:1 --failures outside --border 1e-3 --checks 20 -o g.json --command"
    command(line, program)
    assert mulnet.load("g.json").contains([0.298, 0.302]).tolist() == [False, True]
    miss = command("fit 'sign(sin(300*x*y))' --on x=0:1 y=0:1 --max-calls 3e5", status=3)
    assert "the border through x=" in miss.stderr
    Path("t.csv").write_text("x,y\n0,1\n1,2\n")
    for option in ("--where x<1", "--failures skip", "--border 0.1", "--on x=0:1 y=0:x"):
        command(f"fit --table t.csv --target y {option}", status=2)


def test_runs_that_were_asked_for_may_fail(tmp_path):
    journal = tmp_path / "runs.csv"
    options = {"ask": True, "journal": journal, "failures": "outside", "checks": 20}
    for _ in range(100):
        try:
            model = mulnet.fit(on={"x": (0, 1)}, border=1e-2, **options)
            break
        except mulnet.Waiting:
            lines = journal.read_text().splitlines()
            runs = [(line, float(line.split(",")[1])) for line in lines if line.endswith(",")]
            done = [f"{line}{math.exp(x) if x < 0.7 else 'nan'}" for line, x in runs]
            kept = [line for line in lines if not line.endswith(",")]
            journal.write_text("\n".join(kept + done) + "\n")
    assert model(0.6) == pytest.approx(math.exp(0.6), abs=3e-6) and not model.contains(0.72)

"""Budgets, error bars, noisy functions and fields."""

import csv
import json
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import PchipInterpolator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import mulnet

pytestmark = pytest.mark.filterwarnings("ignore::mulnet.TableWarning")
CUBE = dict.fromkeys("abc", (0, 1))
POINTS = np.random.default_rng(1).uniform(size=(3, 3000))
TIMES = np.linspace(0, 4, 120)


def smooth(a, b, c):
    return np.sin(3 * a * b) + np.exp(-c) * a


def curve(a, b, c):
    a, b, c = (np.asarray(value)[..., None] for value in (a, b, c))
    return (1 + c) * np.exp(-a * TIMES) * np.cos((1 + b) * TIMES)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def coverage(model, points, truth, **options):
    low, high = model.interval(*points, **options)
    return np.mean((low <= truth) & (truth <= high))


class Counted:
    def __init__(self, function=smooth, fails_every=None):
        self.function, self.fails_every, self.points = function, fails_every, []

    def __call__(self, *inputs):
        self.points.extend(np.column_stack(inputs))
        if self.fails_every and len(self.points) % self.fails_every == 0:
            raise RuntimeError("diverged")
        return self.function(*inputs)


def test_a_budget_is_spent_exactly_and_beats_a_process_on_random_points():
    function = Counted()
    model = mulnet.fit(function, CUBE, budget=60)
    assert len(function.points) == model.report.calls == 60
    assert (model.report.met, model.report.evidence) == (None, "cross-validated")
    X, truth = np.random.default_rng(0).uniform(size=(60, 3)), smooth(*POINTS)
    peer = GaussianProcessRegressor(ConstantKernel() * RBF([1, 1, 1], (0.3, 30)), alpha=1e-8)
    peer.fit(X, smooth(*X.T))
    error = rms(model(*POINTS) - truth)
    assert error < rms(peer.predict(POINTS.T) - truth)
    assert error < model.report.per_output[0].rmse
    assert coverage(model, POINTS, truth) > 0.9 > coverage(model, POINTS, truth, level=0.1)


def test_failed_runs_are_charged_and_never_repeated():
    function = Counted(fails_every=7)
    model = mulnet.fit(function, CUBE, budget=50, failures="skip")
    assert len(np.unique(function.points, axis=0)) == len(function.points) == 50
    assert "failed at 7 points" in model.report.warnings[0]
    assert rms(model(*POINTS) - smooth(*POINTS)) < 0.01
    with pytest.raises(mulnet.FunctionError, match="only 0 of the runs.*diverged"):
        mulnet.fit(Counted(fails_every=1), CUBE, budget=12, failures="skip")
    with pytest.raises(mulnet.SingularityError, match="NaN at a="):
        mulnet.fit("sqrt(a - 0.5)", CUBE, budget=20)


def test_a_larger_budget_adds_to_the_journal():
    first, second, third = Counted(), Counted(), Counted()
    mulnet.fit(first, CUBE, budget=20, journal="j.csv")
    model = mulnet.fit(second, CUBE, budget=32, journal="j.csv", trust_journal=True)
    assert (len(second.points), len(pd.read_csv("j.csv")), model.report.calls) == (12, 32, 32)
    again = mulnet.fit(third, CUBE, budget=32, journal="j.csv")
    assert len(third.points) == 1 and again(0.1, 0.2, 0.3) == model(0.1, 0.2, 0.3)


def test_asking_goes_in_rounds_of_the_jobs_and_survives_rounded_inputs(command):
    line, rounds = (
        "fit --ask --on a=0:1 b=0:1 c=0:1 --budget 48 --jobs 8 --journal j.csv -o m.json",
        [],
    )
    while not rounds or rounds[-1]:
        command(line, status=0 if sum(rounds) == 48 else 4)
        header, *rows = csv.reader(Path("j.csv").read_text().splitlines())
        pending = [row for row in rows if not row[4]]
        # Half a round is handed in first, and the rest must still be asked for.
        for part in pending[::2], pending[1::2]:
            for row in part:
                point = list(map(float, row[1:4]))
                row[1:] = [*(f"{x:.1f}" for x in point), repr(float(smooth(*point)))]
            Path("j.csv").write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
            if part and any(not row[4] for row in rows):
                assert f"{len(part)} rows" in command(line, status=4).stderr
        rounds.append(len(pending))
    assert len(rounds) > 2 and all(size % 8 == 0 for size in rounds)
    assert rms(mulnet.load("m.json")(*POINTS) - smooth(*POINTS)) < 0.005


def test_an_executors_workers_size_the_rounds():
    sizes = []

    class Pool(ThreadPoolExecutor):
        def submit(self, function, points):
            sizes.append(function.batch)
            return super().submit(function, points)

    with Pool(6) as pool:
        mulnet.fit(smooth, CUBE, budget=48, executor=pool)
    assert set(np.unique(sizes, return_counts=True)[1] % 6) == {0}


def test_starting_runs_are_free_in_every_form():
    X = np.random.default_rng(0).uniform(size=(25, 3))
    frame = pd.DataFrame(X, columns=list("abc"))[["c", "a", "b"]]
    frame.assign(f=smooth(*X.T)).to_csv("runs.csv")
    values = set()
    for start in [(X, smooth(*X.T)), (frame, smooth(*X.T)), "runs.csv"]:
        function = Counted()
        model = mulnet.fit(function, CUBE, budget=3, start=start)
        assert len(function.points) == model.report.calls == 3
        values.add(model(0.5, 0.5, 0.5))
    assert len(values) == 1 and abs(values.pop() - smooth(0.5, 0.5, 0.5)) < 0.02


@pytest.mark.parametrize(
    "options, reason",
    [
        ({"budget": 4}, "too small: a model of 3 inputs takes at least 5 runs"),
        ({"budget": 1e6}, "at most 30,000"),
        ({"budget": 9, "start": "a,b,z,f"}, "columns `a,b,z,f`, but this fit has `a,b,c,f`"),
        ({"budget": 9, "start": "a,b,c,lift"}, "`outputs` names"),
        ({"budget": 9, "start": "a,b,c,d,f"}, "columns `a,b,c,d,f`"),
        ({"budget": 9, "start": (np.ones((4, 2)), np.ones(4))}, "inputs are a, b, c"),
        ({"budget": 9, "start": (np.ones((4, 3)), np.ones(3))}, "4 points, but 3 results"),
        ({"start": "a,b,c,f"}, "only for a fit with a `budget`"),
        ({"budget": 9, "measure": "scaled"}, "measure `scaled`"),
        ({"budget": 9, "max_calls": 9}, "max-calls"),
        ({"budget": 9, "failures": "outside"}, "use `skip`"),
        ({"noisy": True}, "needs a tolerance or a budget"),
        ({"field": True, "measure": "relative"}, "share one scale"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_call(options, reason):
    if isinstance(header := options.get("start"), str):
        Path("s.csv").write_text(f"{header}\n" + ",".join("1" for _ in header.split(",")))
        options = options | {"start": "s.csv"}
    function = Counted()
    with pytest.raises(mulnet.ArgumentError, match=reason):
        mulnet.fit(function, CUBE, **options)
    assert not function.points


def test_a_budget_keeps_to_constraints_and_takes_every_kind_of_input():
    function = Counted()
    model = mulnet.fit(function, CUBE | {"b": (0, "1-a/2")}, where="a+c<=1.5", budget=50)
    a, b, c = np.transpose(function.points)
    assert len(a) == 50 and (b <= 1 - a / 2).all() and (a + c <= 1.5).all()
    is_inside = (POINTS[1] <= 1 - POINTS[0] / 2) & (POINTS[0] + POINTS[2] <= 1.5)
    assert (np.isfinite(model.interval(*POINTS)[0]) == is_inside).all()
    assert rms((model(*POINTS) - smooth(*POINTS))[is_inside]) < 0.005

    def mixed(p, n, gas):
        return np.log(p) * n + (gas == "neon")

    on = {"p": (1e-6, 1, "log"), "n": mulnet.Integers(1, 9), "gas": mulnet.Choices("argon", "neon")}
    model = mulnet.fit(mixed, on, budget=40)
    low, high = model.interval(1e-4, 4, "neon")
    assert low - 1e-6 < mixed(1e-4, 4, "neon") < high + 1e-6 and high - low < 0.1


def test_a_fit_that_runs_out_of_calls_makes_the_most_of_them():
    def function(*x):
        return np.exp(sum(x) / 4) + np.sin(3 * x[0] * x[1])

    counted, points = Counted(function), np.random.default_rng(1).uniform(size=(6, 3000))
    with pytest.raises(mulnet.ToleranceError, match="max-calls") as missed:
        mulnet.fit(counted, dict.fromkeys("abcdef", (0, 1)), max_calls=120)
    model, truth = missed.value.model, function(*points)
    assert len(counted.points) == model.report.calls == 120
    assert rms(model(*points) - truth) < 0.02 * truth.std()


def test_intervals_are_saved_and_printed(command):
    model = mulnet.fit(smooth, CUBE, budget=30)
    model.save("m.json")
    ends = model.interval(0.2, 0.4, c=0.6, level=0.9)
    assert mulnet.load("m.json").interval(0.2, 0.4, 0.6, level=0.9) == ends
    lines = command("eval m.json --at a=0.2 b=0.4 c=0.6 --interval 0.9").stdout.splitlines()
    assert lines[0] == "f,f_low,f_high" and tuple(map(float, lines[1].split(",")))[1:] == ends
    assert (
        "between 0 and 1" in command("eval m.json --at a=0 b=0 c=0 --interval 95", status=2).stderr
    )
    assert np.isnan(model.interval(2, 0, 0)).all()
    assert model.interval(2, 0, 0, outside="clamp") == model.interval(1, 0, 0)
    assert "95% interval" in model.plot().svg
    damaged = json.loads(Path("m.json").read_text())
    damaged["band"]["points"].pop()
    Path("m.json").write_text(json.dumps(damaged))
    with pytest.raises(mulnet.FormatError, match="band"):
        mulnet.load("m.json")


@pytest.mark.parametrize("measure", ["scaled", "absolute", "relative"])
def test_the_interval_of_a_fit_to_a_tolerance_is_its_checked_error(measure):
    model = mulnet.fit("exp(5*x)", {"x": (0, 1)}, tol=1e-4, measure=measure)
    x = POINTS[0]
    low, high = model.interval(x)
    assert coverage(model, [x], np.exp(5 * x)) == 1 and (high - low <= 2.001e-4 * np.exp(5)).all()


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_tables_deviation_is_that_of_the_function_and_not_of_its_noise(noise):
    random = np.random.default_rng(0)
    X = random.uniform(size=(150 if noise == 0 else 900, 3))
    regressor = mulnet.Regressor().fit(X, smooth(*X.T) + noise * random.normal(size=len(X)))
    values, deviations = regressor.predict(POINTS.T, return_std=True)
    errors = values - smooth(*POINTS)
    assert np.mean(np.abs(errors) <= 1.96 * deviations) > 0.88
    assert np.median(deviations) < 3 * rms(errors)


@pytest.mark.parametrize("grows", [False, True])
def test_a_noisy_function_meets_a_tolerance_on_its_mean(grows):
    def mean(a, b, c, d):
        return np.exp(a * b) + c * d

    def function(*x):
        return mean(*x) + 0.02 * (mean(*x) / 1.6 if grows else 1) * random.normal(size=len(x[0]))

    random, on = np.random.default_rng(0), dict.fromkeys("abcd", (0, 1))
    model = mulnet.fit(function, on, noisy=True, tol=0.005, measure="l2")
    points = random.uniform(size=(4, 5000))
    assert grows or model.report.calls <= 3000
    assert rms(model(*points) - mean(*points)) < 0.005
    assert model.report.per_output[0].noise == pytest.approx(0.02, rel=0.15)
    with pytest.raises(mulnet.ToleranceError, match="takes at least"):
        mulnet.fit(function, on, noisy=True, tol=1e-6)
    with pytest.raises(mulnet.ToleranceError, match="is random, and `noisy`"):
        mulnet.fit(function, on, tol=1e-4, max_calls=5000)


def test_a_ripple_that_the_model_misses_does_not_pass_for_noise():
    def function(a, b):
        return a + 0.02 * np.sin(4000 * a * b) + 0.02 * random.normal(size=len(a))

    random, on = np.random.default_rng(0), dict.fromkeys("ab", (0, 1))
    with pytest.raises(mulnet.ToleranceError):
        mulnet.fit(function, on, noisy=True, tol=0.008, measure="l2", max_calls=3000)


def test_noise_that_grows_with_the_value_is_no_roughness():
    random = np.random.default_rng(0)
    X = random.uniform(size=(600, 2))
    truth = np.exp(5 * X[:, 0] + X[:, 1])
    model = mulnet.fit_table(X, truth * (1 + 0.03 * random.normal(size=600)))
    assert model.report.warnings == [] and rms(model.eval(X) - truth) < 0.01 * rms(truth)


@pytest.mark.parametrize("options", [{}, {"measure": "rms"}, {"precision": "f32", "tol": 1e-4}])
def test_a_field_meets_its_tolerance_on_the_whole_curve(options):
    model = mulnet.fit(curve, CUBE, field=True, **{"tol": 1e-6} | options)
    errors, truth = model(*POINTS) - curve(*POINTS), curve(*POINTS)
    error = rms(errors) / rms(truth) if "measure" in options else np.abs(errors).max() / 2
    assert error <= model.report.error <= model.report.tol
    assert str(model.report).count("\n") < 8 and "a field of 120 values" in str(model.report)
    model.save("m.json")
    assert mulnet.load("m.json").report.field and "has not seen" in model.plot().svg
    assert model.gradient(0.5, 0.5, 0.5)[:, 2] == pytest.approx(curve(0.5, 0.5, 0), abs=1e-2)


def test_a_field_may_have_borders_and_a_shape_that_the_first_curves_lack():
    def function(a, b):
        late = np.exp(-(((a - 0.97) / 0.01) ** 2))[:, None] * np.sin(9 * TIMES)
        return curve(a, b, 0 * a) + 1e-3 * late

    model = mulnet.fit(function, {"a": (0, 1), "b": (0, "1-a/2")}, field=True, tol=1e-5)
    a, b = POINTS[0], POINTS[1] * (1 - POINTS[0] / 2)
    assert np.abs(model(a, b) - function(a, b)).max() <= 1e-5
    assert np.isnan(model(1, 1)).all()


def test_a_field_from_a_program_that_sometimes_fails(command):
    Path("p.py").write_text(
        "import math, sys\n"
        "a, b = map(float, sys.argv[1:])\n"
        "assert hash(a) % 11\n"
        "print(*(math.exp(-a * t / 10) * math.cos(b * t / 10) for t in range(40)))"
    )
    program = shlex.quote(f"{shlex.quote(sys.executable)} -S p.py {{a}} {{b}}")
    options = "--on a=0:1 b=1:2 --field --budget 40 --failures skip --jobs 2 -o m.json"
    assert "calls      40 calls\n" in command(f"fit --command {program} {options}").stdout
    a, b, t = POINTS[0][:, None], 1 + POINTS[1][:, None], np.arange(40) / 10
    model, truth = mulnet.load("m.json"), np.exp(-a * t) * np.cos(b * t)
    assert rms(model(a[:, 0], b[:, 0]) - truth) < 2e-3
    assert coverage(model, [a[:, 0], b[:, 0]], truth) > 0.9


def test_a_table_of_curves_is_smoothed_and_honest():
    random = np.random.default_rng(0)
    X = random.uniform(size=(120, 3))
    rows = curve(*X.T) + 0.01 * random.normal(size=(120, 120))
    model = mulnet.fit_table(X, rows, on=CUBE, field=True)
    errors = model(*POINTS) - curve(*POINTS)
    # The rows' own noise is 0.01. Principal components with scikit-learn's process reach 0.0055.
    assert model.report.warnings == [] and rms(errors) < 0.007
    # A fresh row would be off by its noise too.
    reported = model.report.error * rms(curve(*X.T))
    assert reported == pytest.approx(np.hypot(0.01, rms(errors)), rel=0.05)


def test_weights_decide_between_rows_that_disagree(command):
    x = np.tile(np.linspace(0, 1, 30), 2)
    frame = pd.DataFrame({"x": x, "y": x**2 + np.repeat([0, 1], 30), "w": np.repeat([3, 1], 30)})
    frame.to_csv("t.csv", index=False)
    command("fit --table t.csv --target y --weights w -o m.json")
    models = [mulnet.load("m.json"), mulnet.fit_table(x, frame.y, weights=frame.w)]
    models.append(mulnet.Regressor().fit(x[:, None], frame.y, sample_weight=frame.w).model_)
    assert [model(0.5) for model in models] == pytest.approx([0.5] * 3, abs=0.05)
    assert mulnet.fit_table(x, frame.y, weights=frame.w == 3)(0.5) == pytest.approx(0.25)
    with pytest.raises(mulnet.FormatError, match="row 30 has a negative weight"):
        mulnet.fit_table(x, frame.y, weights=frame.w - 2)


def test_a_table_takes_the_goals_of_a_function():
    X = np.random.default_rng(0).uniform(0.1, 1, size=(80, 2))
    y, fresh = np.sqrt(X[:, 0]) / (1 + X[:, 1]), POINTS[:2] * 0.8 + 0.15
    truth = np.sqrt(fresh[0]) / (1 + fresh[1])
    free = mulnet.fit_table(X, y)
    small, pure, single, bounded = models = [
        mulnet.fit_table(X, y, **options)
        for options in (
            {"goal": "size", "tol": 1e-2},
            {"max_levels": 3},
            {"precision": "f32"},
            {"max_bytes": free.nbytes // 3},
        )
    ]
    assert small.report.parameters < free.report.parameters and pure.report.levels <= 3
    assert single.report.precision == "f32" and bounded.nbytes <= free.nbytes // 3
    for model in models:
        assert rms(model(*fresh) - truth) <= 1.5 * model.report.per_output[0].rmse


@pytest.mark.parametrize("divider", [False, True])
def test_a_thermistors_table_does_as_well_as_a_shape_preserving_spline(divider):
    def reading(celsius):
        ratio = np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))
        return 4095 * ratio / (1 + ratio) if divider else 1e4 * ratio

    rows, fine = np.arange(125, -41, -5.0), np.linspace(-40, 125, 1000)
    x = np.round(reading(rows), 2)
    model, spline = mulnet.fit_table(x, rows), PchipInterpolator(x, rows)
    assert np.abs(model(reading(fine)) - fine).max() <= np.abs(spline(reading(fine)) - fine).max()

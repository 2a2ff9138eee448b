"""Fits to designed, padded and spoilt tables, and what a fit must not depend on."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import PchipInterpolator

import mulnet

pytestmark = pytest.mark.filterwarnings("ignore::mulnet.TableWarning")

TABLES = Path(__file__).parent / "fixtures" / "tables"


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def fit(*arguments, **options):
    """The model, whether or not it meets the tolerance."""
    try:
        return mulnet.fit_table(*arguments, **options)
    except mulnet.ToleranceError as missed:
        return missed.model


def warns(model, words):
    return any(words in warning for warning in model.report.warnings)


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float)


def error(model, f, X):
    """The relative RMS error in the box of the rows."""
    points = np.random.default_rng(1).uniform(X.min(0), X.max(0), (4000, X.shape[1]))
    return rms(model.eval(points) - f(*points.T)) / rms(f(*points.T))


def test_two_levels_give_a_multilinear_model_and_no_claim(command):
    path = TABLES / "two_level.csv"
    result = command("fit --target y --tol 1e-6 --table", path, status=3)
    assert "say nothing between the few values of `a`, `b`" in result.stderr
    table = pd.read_csv(path).to_numpy(float)
    X, y = table[:, :-1], table[:, -1]
    for model in [fit(path, target="y", tol=1e-6), mulnet.Regressor().fit(X, y).model_]:
        assert not model.report.met and warns(model, "only two values of")
        assert error(model, lambda *x: np.prod(x, 0), X) < 1e-12


@pytest.mark.parametrize(
    ("switches", "method"), [(1, None), (1, "ridge"), (2, "grown"), (5, None), (6, None)]
)
def test_a_model_is_linear_in_two_levels_among_other_inputs(switches, method):
    random = np.random.default_rng(switches)
    X = np.column_stack([random.uniform(1, 9, 120), random.choice([1, 4], (120, switches))])
    y = X[:, 0] ** 0.7 / np.sqrt(X[:, 1:].prod(1))
    model = fit(X, y, tol=0.1 if method else 1e-3, method=method)
    assert model.report.met is False
    output = model.report.per_output[0]
    assert output.rmse < (1e-9 if switches <= 5 and not method else output.linear_rmse)
    for switch in range(1, 1 + switches):
        low, inside, high = (
            model.eval(np.where(np.arange(1 + switches) == switch, level, X[:20]))
            for level in [1, 1.75, 4]
        )
        np.testing.assert_allclose(inside, 0.75 * low + 0.25 * high, rtol=1e-11)
        np.testing.assert_allclose(
            model.gradient(*X[:20].T)[:, switch], (high - low) / 3, atol=1e-10
        )


@pytest.mark.parametrize("levels", [3, 4, 5, 6, 9, 14])
@pytest.mark.parametrize("is_grid", [True, False])
def test_no_tolerance_is_falsely_met_between_levels(levels, is_grid):
    axis, random = np.linspace(-1, 1, levels), np.random.default_rng(levels)
    X = grid(axis, np.linspace(0, 1, 12))
    if not is_grid:
        X[:, 1] = random.uniform(0, 1, len(X))
    for curve in [np.sin, np.cos, lambda a: np.sqrt(1 + a), lambda a: 1 / (1 + 9 * a * a)]:

        def f(a, b, curve=curve):
            return curve(a) * (1 + b)

        for tol in [1e-2, 1e-6]:
            model = fit(X, f(*X.T), tol=tol, method="sparse")
            assert not model.report.met or error(model, f, X) <= tol, model


def test_readings_of_few_settings_count_as_levels():
    random = np.random.default_rng(0)
    X = np.column_stack([random.choice([1.0, 3.0], 80), random.uniform(0, 1, 80)])
    X[:, 0] += random.normal(0, 1e-3, 80)
    model = fit(X, X[:, 0] ** 2 + X[:, 1], tol=1e-2)
    assert model.report.met is False and warns(model, "few distinct values of `x1`")


@pytest.mark.parametrize(
    ("X", "f", "tol"),
    [
        (grid(*[np.linspace(0, 1, 16)] * 2), lambda a, b: np.sin(3 * a) * np.exp(b), 1e-7),
        (grid(*[np.linspace(0, 1, 9)] * 3), lambda a, b, c: np.exp(a * b) + np.cos(c), 1e-4),
        (grid(*[np.linspace(-1, 1, 5)] * 3), lambda a, b, c: a * a + b * c, 1e-9),
        (grid(*[np.geomspace(1, 10, 4)] * 3), lambda a, b, c: a**0.8 * b**0.3 / c, 1e-9),
        (np.random.default_rng(0).random((200, 2)).round(1), lambda a, b: np.exp(a) + b, 1e-4),
    ],
)
def test_levels_that_resolve_the_target_meet_a_tolerance(X, f, tol):
    assert error(mulnet.fit_table(X, f(*X.T), tol=tol), f, X) <= tol


def test_a_named_constant_column_costs_nothing(command):
    path = TABLES / "constant_column.csv"
    result = command("fit --target y --inputs a b c T --tol 1e-10 --table", path)
    assert "`T` never varies" in result.stdout
    table = pd.read_csv(path)
    X = table[["a", "b", "c", "T"]]
    assert mulnet.fit_table(X.to_numpy(), table.y).report.error < 1e-11
    regressor = mulnet.Regressor().fit(X, table.y)
    np.testing.assert_allclose(regressor.predict(X.assign(T=400)), table.y, rtol=1e-10)


def sample(seed):
    """Rows whose target is a power law, noisy, on a grid, or one that needs a network."""
    random = np.random.default_rng(seed)
    X = random.uniform(1, 4, (70, 3)).round(3)
    if seed % 4 == 2:
        X = grid(*[np.linspace(1, 4, 5)] * 3)
    a, b, c = X.T
    wave = np.sin(a) * b + np.cos(c - 0.3 * a)
    noisy = wave + 0.03 * random.normal(size=len(X))
    return X, [a**1.3 * b**-0.7 * c**0.2, noisy, wave, np.tanh(a * b - 2 * c)][seed % 4], random


def predictions(X, y, change=lambda X: X, **options):
    points = np.random.default_rng(1).uniform(X.min(0), X.max(0), (300, X.shape[1]))
    model = mulnet.fit_table(change(X), y, **options)
    return model.eval(change(points), outside="clamp"), model.report.error


@pytest.mark.parametrize("seed", range(4))
def test_padding_order_and_signs_change_nothing(seed):
    X, y, random = sample(seed)
    order, signs = np.roll([0, 1, 2], 1 + seed % 2), random.choice([-1, -4, 0.5], 3)
    expected, reported = predictions(X, y)
    for change in [
        lambda X: np.insert(X, seed % 3, 293.15, axis=1),
        lambda X: np.column_stack([X[:, 1], X]),
        lambda X: np.column_stack([X, (1.8 * X[:, 0] + 32).round(3), X[:, 2] * 6894.757]),
        lambda X: (X * signs)[:, order],
    ]:
        found, error = predictions(X, y, change)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12 * rms(y))
        assert error == pytest.approx(reported, abs=1e-13)
    np.testing.assert_allclose(-predictions(X, -y)[0], expected, rtol=0, atol=1e-12 * rms(y))


@pytest.mark.parametrize("seed", range(8))
def test_units_change_nothing_but_rounding(seed):
    X, y, random = sample(seed)
    factors = 10 ** random.uniform(-9, 9, 3)
    expected, reported = predictions(X, y)
    found, _ = predictions(X, 0.3048 * y, lambda X: X * factors)
    assert rms(found / 0.3048 - expected) <= (0.01 * reported + 1e-12) * rms(y)


@pytest.mark.parametrize("seed", [1, 3, 5, 7])
def test_an_offset_changes_nothing_where_no_logarithm_is_at_stake(seed):
    X, y, _ = sample(seed)
    expected, reported = predictions(X - 2, y)
    found, _ = predictions(X - 2, y, lambda X: X + 273.15)
    assert rms(found - expected) <= 0.01 * reported * rms(y)


@pytest.mark.parametrize("names", [["C", "K", "p"], ["p", "K", "C"]])
def test_of_two_copies_the_one_with_the_true_zero_is_used(names):
    K, p = np.random.default_rng(0).uniform([300, 1], [1500, 9], (60, 2)).round(2).T
    table = pd.DataFrame({"K": K, "C": K - 273.15, "p": p})[names]
    model = mulnet.fit_table(table, K**1.7 / p)
    assert model.report.error < 1e-12 and warns(model, "`C` repeats `K`")


def test_close_columns_that_are_no_copies_both_count():
    start, delay = np.random.default_rng(0).uniform(0, [1000, 1], (60, 2)).T
    model = mulnet.fit_table(np.column_stack([start, start + delay]), delay)
    assert model.report.error < 1e-6 and not warns(model, "repeats")


def test_the_command_leaves_out_a_row_of_sums(command):
    result = command("fit --target power --table", TABLES / "totals_row.csv")
    assert "left out row 26, which holds totals" in result.stdout
    assert "24 rows" in result.stdout


@pytest.mark.parametrize("digits", ["%.17g", "%.2f", "%.5g"])
@pytest.mark.parametrize("totals", ["sum", "mean", "sum mean", "mean sum", "min max mean std"])
@pytest.mark.parametrize("label", [None, "text", "number"])
def test_totals_are_left_out_however_they_are_written(tmp_path, totals, label, digits):
    runs = pd.read_csv(TABLES / "totals_row.csv")[:-1].drop(columns="label").assign(rig=3.0)
    runs.index = [f"run {row}" if label == "text" else row + 1 for row in runs.index]
    models = []
    for table in [runs, pd.concat([runs, runs.agg(totals.split())])]:
        table.to_csv(tmp_path / "t.csv", index=bool(label), index_label="run", float_format=digits)
        models.append(fit(tmp_path / "t.csv", target="power", method="sparse"))
    assert models[1].domain == models[0].domain and models[1].report.calls == 24
    assert models[1].report.error == models[0].report.error and warns(models[1], "totals")


def test_totals_are_left_out_of_arrays_and_frames():
    table = pd.read_csv(TABLES / "totals_row.csv").drop(columns="label")
    table.loc["mean"] = table.mean()
    X = table[["flow", "speed"]]
    assert mulnet.fit_table(X.to_numpy(), table.power.to_numpy()).report.calls == 24
    assert mulnet.Regressor().fit(X, table.power).model_.report.calls == 24


def test_runs_that_resemble_totals_stay():
    centred = np.vstack([grid([1, 3], [1, 3], [1, 3]), [2, 2, 2]])
    doubling = 2.0 ** np.arange(14)[:, None]
    coded = grid(*[[-1, 1]] * 4)
    for X, y in [
        (centred, centred.prod(1) + 0.0123 * (centred[:, 0] - 2) ** 2),
        (doubling, doubling[:, 0] / 2),
        (coded, coded.prod(1)),
    ]:
        assert mulnet.fit_table(X, y, method="sparse").report.calls == len(X)


def test_failed_runs_in_a_corner_are_pointed_out(command):
    path = TABLES / "failed_runs.csv"
    output = command("fit --target y --table", path).stdout
    assert "exactly -999 in 60 rows" in output and "`--missing -999`" in output
    assert "warning" in output and "do not fit the rest" not in output
    assert fit(path, target="y", missing=-999).report.error < 1e-4


@pytest.mark.parametrize("codes", [[0], [-1], [9999], [1e30], [-999, -9999], [-999, 999]])
@pytest.mark.parametrize("decimals", [2, 8])
def test_every_failure_code_is_pointed_out(codes, decimals):
    X = np.random.default_rng(0).random((200, 2))
    y = (0.6 + 0.3 * np.sin(X[:, 0] + X[:, 1] ** 2)).round(decimals)
    for code, corner in zip(codes, [X, 1 - X], strict=False):
        y[corner.sum(1) < 0.7] = code
    model = mulnet.fit_table(X, y, method="sparse")
    assert all(warns(model, f"--missing {code:g}".replace("e+", "e")) for code in codes), model


def test_true_zeros_are_no_failure_code():
    X = grid(np.linspace(0, 1, 8), np.random.default_rng(0).random(12))
    assert not warns(mulnet.fit_table(X, X[:, 0] * np.exp(X[:, 1])), "missing")


def test_ten_rows_over_many_decades_give_a_curve(command):
    command("fit --target rate -o rate.json --table", TABLES / "rate_ten_rows.csv")
    T, rate = pd.read_csv(TABLES / "rate_ten_rows.csv").to_numpy().T
    between = np.geomspace(T[0], T[-1], 300)
    peer = np.exp(PchipInterpolator(np.log(T), np.log(rate))(np.log(between)))
    for model in [mulnet.load("rate.json"), mulnet.Regressor().fit(T[:, None], rate).model_]:
        np.testing.assert_allclose(model(T), rate, rtol=1e-9)
        assert rms(model(between) - peer) < 0.03 * rms(peer)


CURVES = {
    "rate": lambda T: 3e-13 * T**-0.36 * np.exp(-15.4 / T),
    "drag": lambda Re: 24 / Re + 6 / (1 + np.sqrt(Re)) + 0.4,
    "saturation": lambda c: c**2 / (900 + c**2),
    "gain": lambda f: -10 * np.log10(1 + (f / 50) ** 2) + 12,
}


@pytest.mark.parametrize("rows", [7, 10, 16, 30])
@pytest.mark.parametrize("name", CURVES)
def test_few_rows_over_many_decades_are_as_good_as_pchip(name, rows):
    f, x, between = CURVES[name], np.geomspace(0.3, 8000, rows), np.geomspace(0.3, 8000, 500)
    forth, back = (np.log, np.exp) if name != "gain" else (np.asarray, np.asarray)
    peer = back(PchipInterpolator(np.log(x), forth(f(x)))(np.log(between)))
    model = mulnet.fit_table(x, f(x))
    assert rms(model(between) - f(between)) < 1.5 * rms(peer - f(between)), model


def test_a_table_of_more_inputs_than_rows_finds_those_that_matter():
    X, fresh = np.random.default_rng(0).random((2, 30, 300))
    model = mulnet.fit_table(X, 3 * X[:, 17] - X[:, 200])
    fresh = fresh.clip(X.min(0), X.max(0))
    assert rms(model.eval(fresh) - (3 * fresh[:, 17] - fresh[:, 200])) < 1e-9


@pytest.mark.parametrize("kind", ["spline", "two levels"])
def test_splines_and_straightened_models_are_exported_and_differentiated(tmp_path, kind):
    x = np.geomspace(0.3, 8000, 10)
    X = x[:, None] if kind == "spline" else grid(-(np.linspace(1, 3, 12) ** 2), [1, 4])
    y = CURVES["rate"](x) if kind == "spline" else np.abs(X.prod(1)) ** 0.3
    model = mulnet.fit_table(X, y)
    points = 0.7 * X[:-1] + 0.3 * X[1:]
    model.export(tmp_path / "exported.py", name="f")
    exported = runpy.run_path(str(tmp_path / "exported.py"))["f"]
    np.testing.assert_allclose(exported(*points.T), model.eval(points), rtol=1e-10)
    step = np.eye(X.shape[1])[0] * 1e-6 * points
    slopes = (model.eval(points + step) - model.eval(points - step)) / (2 * step[:, 0])
    found = model.gradient(*points.T).reshape(len(points), -1)[:, 0]
    np.testing.assert_allclose(found, slopes, rtol=1e-5)


def test_no_tolerance_is_claimed_of_a_peak_that_is_cut_off():
    random = np.random.default_rng(0)
    rows, fresh = random.uniform(size=(300, 6)), random.uniform(size=(100_000, 6))

    def truth(x):
        return np.exp(3 * x.sum(axis=1))

    with pytest.raises(mulnet.ToleranceError, match="cut off") as missed:
        mulnet.fit_table(rows, truth(rows), tol=1e-6)
    assert rms(missed.value.model(*fresh.T) - truth(fresh)) > 1e-6 * rms(truth(fresh))

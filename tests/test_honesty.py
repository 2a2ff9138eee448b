"""`met` holds where the error hides: in corners, along edges, and at kinks, jumps and fronts."""

import sys
from pathlib import Path

import numpy as np
import pytest

import mulnet

sys.path.insert(0, str(Path(__file__).parent.parent / "benchmarks"))
from case import MEASURES, Case  # noqa: E402
from corner_cases import corner_case  # noqa: E402
from honesty import judge  # noqa: E402
from random_cases import KINDS, random_case  # noqa: E402
from range_cases import range_case  # noqa: E402
from true_error import Seam, root_mean_square, weighted_points  # noqa: E402

RANDOM_SEEDS = range(35)


def at_origin(formula, names, hard, is_callable, **options):
    focus = np.array([0 if name in hard else np.nan for name in names])
    return Case("", formula, dict.fromkeys(names, (0, 1)), focus, True, is_callable, options)


def assert_met(case):
    model = case.fit()
    assert model.report.met, model.report
    assert case.error(model) <= model.report.tol, model.report


def test_the_quadrature_of_the_truth_finds_a_peak_in_a_corner():
    points, weights = weighted_points(8, np.zeros(8))
    found = root_mean_square(np.exp(-40 * points.sum(axis=1)), weights)
    assert found == pytest.approx(80.0**-4, rel=0.05)
    assert weights.mean() == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize(
    "measure, expected",
    [("absolute", 1), ("scaled", 1 / 3), ("relative", 1 / 3), ("l2", (np.pi / 2e8) ** 0.5)],
)
def test_the_truth_finds_a_narrow_peak_that_one_output_lacks(measure, expected, precision):
    domain, options = dict.fromkeys("xyz", (0, 1)), {"measure": measure, "precision": precision}
    model = mulnet.fit("1 + x, 2 + 0*y", domain, tol=1e-5, **options)
    formula = "1 + x, 2 + exp(-1e8*((x - 0.3)^2 + (y - 0.2 - 0.5*z)^2))"
    seams = [Seam(0, 0.3, (0, 0, 0)), Seam(1, 0.2, (0, 0, 0.5))]
    case = Case("", formula, domain, None, True, True, options, [seams])
    assert case.error(model) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_a_random_function_is_never_falsely_met(kind):
    trials = {seed: judge(random_case(kind, seed)) for seed in RANDOM_SEEDS}
    assert not {seed: trial for seed, trial in trials.items() if trial.is_false}
    # Claiming nothing would be honest too.
    met = [trial for trial in trials.values() if trial.outcome == "met"]
    smooth = [trial for trial in trials.values() if trial.is_smooth]
    assert len(met) >= 0.5 * len(trials)
    assert sum(trial.is_smooth for trial in met) >= 0.85 * len(smooth)


def test_a_function_of_many_decades_or_with_roots_is_never_falsely_met():
    trials = {seed: judge(range_case(seed)) for seed in range(100)}
    assert not {seed: trial for seed, trial in trials.items() if trial.is_false}
    assert sum(trial.outcome == "met" for trial in trials.values()) >= 0.7 * len(trials)


def test_the_tip_of_a_cone_is_seen_from_the_large_cell_beside_it():
    trial = judge(random_case("oblique kink", 10253))
    assert trial.outcome == "met" and not trial.is_false


def test_the_edges_beside_the_worst_vertex_are_searched():
    trial = judge(corner_case(10975))
    assert trial.outcome == "met" and not trial.is_false


def test_the_random_functions_cover_every_option():
    cases = [random_case(kind, seed) for kind in KINDS for seed in RANDOM_SEEDS]
    assert {len(case.domain) for case in cases} == set(range(1, 11))
    for among in ([c for c in cases if (len(c.domain) > 3) == many] for many in (False, True)):
        assert {case.is_callable for case in among} == {False, True}
        for option, values in [
            ("measure", MEASURES),
            ("goal", ["speed", "size", "depth"]),
            ("precision", ["f64", "f32"]),
            ("smooth", [False, True]),
            ("checks", [None, 256]),
        ]:
            assert {case.options.get(option) for case in among} == set(values)


@pytest.mark.parametrize("seed", range(10))
def test_a_corner_peak_meets_an_rms_error(seed):
    formula = "(1 + a + b + c + d + f + g)^-7.0"
    assert_met(at_origin(formula, "abcdfg", "abcdfg", True, measure="rms", seed=seed))


def test_a_layer_along_an_edge_meets_an_rms_error():
    assert_met(at_origin("x+y+z+w+exp(-190*(x+y+z))", "xyzw", "xyz", False, measure="rms"))
    options = {"tol": 1e-4, "measure": "rms", "seed": 1}
    assert_met(at_origin("x+y+z+w+exp(-30*(x+y+z))", "xyzw", "xyz", True, **options))


@pytest.mark.parametrize("seed", range(25))
def test_an_edge_near_a_pole_meets_a_relative_error(seed):
    formula = "1.5 + 1/(0.117 + 0.751*a + 0.585*b + 0.753*c + 0.651*d + 0.765*f)"
    options = {"measure": "relative", "checks": 256, "max_calls": 30_000, "seed": seed}
    case = at_origin(formula, "abcdf", "abcdf", True, **options)
    model = case.fit()
    assert model.report.met == (model.report.limit is None)
    assert not model.report.met or case.error(model) <= 1e-6


@pytest.mark.parametrize("measure", ["scaled", "rms"])
def test_a_peak_that_shows_at_one_vertex_of_a_thousand_is_found(measure):
    formula = "2 + exp(-12*(" + " + ".join(f"(x{k} - {k % 2})^2" for k in range(10)) + "))"
    domain = {f"x{k}": (0, 1) for k in range(10)}
    options = {"measure": measure, "checks": 256}
    assert_met(Case("", formula, domain, np.arange(10) % 2.0, True, True, options))


def test_a_layer_that_vanishes_in_its_corner_is_found():
    formula = "2 + a + 200*(a+b+c+d+f+g)*exp(-200*(a+b+c+d+f+g))"
    assert_met(at_origin(formula, "abcdfg", "abcdfg", True, checks=256))


@pytest.mark.parametrize("seed", range(60))
def test_a_random_corner_is_never_falsely_met(seed):
    case = corner_case(seed)
    model = case.fit()
    assert model.report.met or not case.is_smooth, model.report
    assert not model.report.met or case.error(model) <= model.report.tol


@pytest.mark.parametrize("is_callable", [False, True])
@pytest.mark.parametrize(
    "formula",
    [
        "1/(a+b+c+d+f-2.5)",
        "1/(a+b+c+d+f-2.5)^2",
        "1/(a+b+c+d+f-0.05)",
        "tan(a+b*c+d+f)",
        "log(abs(a+b-c-d+f-0.4))",
        "a+b+1/((c-0.3)^2+(d-0.4)^2+(f-0.77)^2)",
    ],
)
def test_a_pole_among_many_inputs_is_refused(formula, is_callable):
    with np.errstate(all="ignore"), pytest.raises(mulnet.SingularityError, match="pole|infinite"):
        at_origin(formula, "abcdf", "", is_callable).fit()


@pytest.mark.parametrize("formula, low, high", [("log(x)", 5e-324, 1), ("log(-x)", -1, -1e-315)])
def test_a_function_that_bends_among_subnormal_numbers_needs_a_chart(formula, low, high):
    x = np.sign(low) * np.geomspace(min(abs(low), abs(high)), 1, 10_000)
    errors = mulnet.fit(formula, {"x": (low, high)})(x) - np.log(np.abs(x))
    assert np.abs(errors).max() <= 1e-6 * np.abs(np.log(np.abs(x))).max()
    with pytest.raises(mulnet.SingularityError, match="subnormal"):
        mulnet.fit(formula, {"x": (low, high)}, smooth=True)

"""A proved error is never below a true one, and a wrong model is never proved."""

import json
import random
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from exported import gcc, gxx, points_in, python

import mulnet

UNIT = {"x": (-1, 1)}
FRANKE = (
    "u = 9*x; v = 9*y; 0.75*exp(-((u-2)^2 + (v-2)^2)/4) + 0.75*exp(-(u+1)^2/49 - (v+1)/10)"
    " + 0.5*exp(-((u-7)^2 + (v-3)^2)/4) - 0.2*exp(-(u-4)^2 - (v-7)^2)"
)
# Where its gradient is zero, by `mp.findroot`.
FRANKE_PEAK = [0.20599157038050767, 0.2080501383429417]
NEEDLE = "1+exp(-((x-0.61803)/1e-7)^2)"


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(40):
        yield


def franke(x, y):
    u, v = 9 * x, 9 * y
    return (
        3 * mp.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4) / 4
        + 3 * mp.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10) / 4
        + mp.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4) / 2
        - mp.exp(-((u - 4) ** 2) - (v - 7) ** 2) / 5
    )


def searched_error(model, truth, peak_at=None):
    """The largest error, in the report's measure, that a search with exact values finds.

    A sampled max|f| is too low and would inflate a scaled error, so the search climbs to that too,
    unless `peak_at` says where it is.
    """
    low, high = np.array(list(model.domain.values())).T
    measure, errors, sizes = model.report.measure, [], []

    def look_at(points):
        for point, value in zip(points, model.eval(points), strict=True):
            exact = truth(*map(mp.mpf, point))
            sizes.append((float(abs(exact)), tuple(point)))
            error = abs(mp.mpf(value) - exact) / (abs(exact) if measure == "relative" else 1)
            errors.append((float(error), tuple(point)))

    # The proof's own worst point is one more guess: any point's error is a true one.
    look_at(np.vstack([points_in(model, 1200), model.report.per_output[0].worst_point]))
    dice = np.random.default_rng(0)
    for zoom in range(12):
        for found in [errors, sizes] if measure == "scaled" and not peak_at else [errors]:
            worst = np.repeat([point for _, point in sorted(set(found))[-5:]], 8, axis=0)
            steps = dice.uniform(-1, 1, worst.shape) * (high - low) * 0.02 * 0.4**zoom
            look_at(np.clip(worst + steps, low, high))
    peak = max(sizes)[0]
    if peak_at:
        sampled, peak = peak, float(abs(truth(*map(mp.mpf, peak_at))))
        assert sampled <= peak
    return max(errors)[0] / (peak if measure == "scaled" else 1)


@pytest.mark.parametrize(
    "formula, truth, domain, tol, peak_at",
    [
        ("exp(x)", mp.exp, UNIT, 1e-10, [1]),
        ("1/(1+25*x^2)", lambda x: 1 / (1 + 25 * x**2), UNIT, 1e-10, [0]),
        ("j0(x)", mp.j0, {"x": (0, 100)}, 1e-10, [0]),
        ("erf(x)", mp.erf, {"x": (-4, 4)}, 1e-10, [4]),
        ("lgamma(x)", mp.loggamma, {"x": (0.1, 10)}, 1e-10, [10]),
        ("sqrt(x)", mp.sqrt, {"x": (1e-6, 1)}, 1e-10, [1]),
        ("abs(x-0.3)", lambda x: abs(x - mp.mpf("0.3")), UNIT, 1e-10, [-1]),
        ("tanh(50*x)", lambda x: mp.tanh(50 * x), UNIT, 1e-10, [1]),
        (FRANKE, franke, {"x": (0, 1), "y": (0, 1)}, 1e-8, FRANKE_PEAK),
        (
            "exp(-(x^2+y^2+z^2))*cos(3*x*y+z)",
            lambda x, y, z: mp.exp(-(x**2 + y**2 + z**2)) * mp.cos(3 * x * y + z),
            dict.fromkeys("xyz", (-1, 1)),
            1e-6,
            [0, 0, 0],
        ),
    ],
    ids=["exp", "runge", "j0", "erf", "lgamma", "sqrt", "abs", "tanh50", "franke", "gauss_cos"],
)
def test_the_workloads_are_proved_within_twice_their_error(formula, truth, domain, tol, peak_at):
    model = mulnet.fit(formula, domain, tol=tol, prove=True)
    report, error = model.report, searched_error(model, truth, peak_at)
    assert report.evidence == "proved" and report.met
    assert error <= report.error <= min(tol, max(2 * error, 1e-12))


# Each takes any number of moderate size.
STEPS = [
    ("sin(3*{})", lambda a: mp.sin(3 * a)),
    ("cos(1+{})", lambda a: mp.cos(1 + a)),
    ("exp(-{}^2)", lambda a: mp.exp(-(a**2))),
    ("tanh(4*{})", lambda a: mp.tanh(4 * a)),
    ("atan(2*{})", lambda a: mp.atan(2 * a)),
    ("erf({})", mp.erf),
    ("erfc({})", mp.erfc),
    ("log(1.1+{}^2)", lambda a: mp.log(mp.mpf("1.1") + a**2)),
    ("sqrt(0.3+{}^2)", lambda a: mp.sqrt(mp.mpf("0.3") + a**2)),
    ("1/(0.7+{}^2)", lambda a: 1 / (mp.mpf("0.7") + a**2)),
    ("asinh({})", mp.asinh),
    ("sigmoid(5*{})", lambda a: mp.sigmoid(5 * a)),
]
STEPS_OF_ONE_INPUT = [
    ("abs({}-0.2)", lambda a: abs(a - mp.mpf("0.2"))),
    ("max({}, 0.4)", lambda a: max(a, mp.mpf("0.4"))),
    ("j1(9*{})", lambda a: mp.j1(9 * a)),
    ("gamma(2+cos({}))", lambda a: mp.gamma(2 + mp.cos(a))),
]


def random_case(seed):
    """The formula, its exact value, the domain and the options of a fit."""
    dice = random.Random(seed)
    names = "xy"[: 1 + (seed % 4 == 3)]
    steps = STEPS + (STEPS_OF_ONE_INPUT if names == "x" else [])
    (inner, f), (outer, g), (other, h) = dice.choices(steps, k=3)
    size, lows = f"1e{dice.randint(-6, 6)}", [dice.uniform(-2, 1) for _ in names]
    nested = outer.format("(" + inner.format("x") + ")")
    formula = f"{size} * (9 + {nested} * ({other.format(names[-1])}))"
    measure = dice.choice(["scaled", "absolute", "relative"])
    tol = 10 ** dice.uniform(-12 if names == "x" else -8, -3)
    options = {"measure": measure, "tol": tol * (float(size) if measure == "absolute" else 1)}
    is_kinked = "abs" in formula or "max" in formula
    options |= dice.choice([{}, {"goal": "size"}, {} if is_kinked else {"smooth": True}])
    domain = {
        name: (low, low + dice.uniform(0.3, 2)) for name, low in zip(names, lows, strict=True)
    }
    return formula, lambda *x: mp.mpf(size) * (9 + g(f(x[0])) * h(x[-1])), domain, options


@pytest.mark.parametrize("seed", range(24))
def test_no_bound_is_below_an_error_that_a_search_finds(seed):
    formula, truth, domain, options = random_case(seed)
    model = mulnet.fit(formula, domain, prove=True, **options)
    assert model.report.evidence == "proved"
    assert searched_error(model, truth) <= model.report.error <= options["tol"]


def weights_of(file):
    """Each weight of a network's first layer that has any, as a list and a place in it."""
    for layer in file["network"]["layers"]:
        ((kind, fields),) = layer.items()
        if kind == "sparse":
            return [(pair, 1) for row in fields["rows"] for pair in row["weights"]]
        if kind in ("pieces", "series", "dense"):
            numbers = fields["weights" if kind == "dense" else "coefficients"]
            numbers = numbers[0] if kind == "series" else numbers
            return [(numbers, index) for index in range(len(numbers))]
    raise LookupError("no layer has weights")


@pytest.mark.parametrize("seed", range(12))
def test_a_model_with_one_weight_nudged_is_never_proved(seed, tmp_path):
    formula, truth, domain, options = random_case(100 + seed)
    model = mulnet.fit(formula, domain, **options)
    path = tmp_path / "model.json"
    model.save(path)
    file = json.loads(path.read_text())
    weights, index = random.Random(seed).choice(weights_of(file))
    # The nudge grows until a search shows that it is just past the tolerance.
    nudge = abs(float(truth(*(mp.mpf(low) for low, _ in domain.values())))) * model.report.tol / 2
    nudge = model.report.tol / 2 if options["measure"] == "absolute" else nudge
    while searched_error(model, truth) <= model.report.tol:
        weights[index] += nudge
        path.write_text(json.dumps(file))
        model, nudge = mulnet.load(path), 1.5 * nudge
    with pytest.raises((mulnet.ToleranceError, mulnet.UnprovedError)):
        model.prove()


@pytest.mark.parametrize("shape", [{}, {"smooth": True}, {"goal": "depth"}], ids=str)
def test_a_proof_in_floats_holds_for_the_exports(shape, tmp_path):
    domain = {"x": (0.1, 2.3)}
    model = mulnet.fit(
        "sin(3*x)*exp(x)", domain, tol=1e-4, measure="absolute", precision="f32", **shape
    ).prove()
    points = points_in(model, 300_000)
    truth = np.sin(3 * points) * np.exp(points)
    for runner in (gcc, gxx, python):
        assert np.abs(runner(model, tmp_path)(points) - truth).max() <= model.report.error


@pytest.mark.parametrize(
    "formula, domain, at, value",
    [
        (NEEDLE, UNIT, [0.61803], 2),
        ("x - 1e-3*exp(-((x+0.4)/1e-9)^2) + exp(-((x-0.25)/1e-6)^2)", UNIT, [-0.4], -0.401),
        ("x*y + exp(-((x-0.3)^2+(y-0.77)^2)/1e-9)", {"x": (0, 1), "y": (0, 1)}, [0.3, 0.77], 1.231),
    ],
)
def test_features_that_sampling_misses_are_fitted(formula, domain, at, value):
    model = mulnet.fit(formula, domain, prove=True)
    assert model.report.evidence == "proved"
    assert model(*at) == pytest.approx(value, abs=2e-6)


def test_the_command_updates_the_file(command):
    command("fit 'sin(x), cos(x)' --on x=0:3 --tol 1e-9 -o m.json")
    before = mulnet.load("m.json")
    assert "proved" in command("prove m.json").stdout
    after = mulnet.load("m.json")
    assert (before.report.evidence, after.report.evidence) == ("sampled", "proved")
    assert np.array_equal(before(1.0), after(1.0))
    reports = [command(f"prove m.json --json --threads {count}").stdout for count in (1, 2)]
    assert reports[0] == reports[1]


def test_a_wrong_model_is_marked_and_the_place_is_named(command):
    mulnet.fit("1 + 0*x", UNIT).save("m.json")
    Path("m.json").write_text(Path("m.json").read_text().replace("1 + 0*x", NEEDLE))
    assert "wrong at x=0.618" in command("prove m.json", status=3).stderr
    report = mulnet.load("m.json").report
    assert (report.met, report.evidence) == (False, "sampled") and report.error > 0.1


def test_without_a_proof_the_file_stays_as_it_was(command):
    command("fit sin(x)/x --on x=-1:1 -o m.json")
    before = Path("m.json").read_bytes()
    assert "no proof was found: at x=" in command("prove m.json", status=3).stderr
    assert Path("m.json").read_bytes() == before
    command("fit sin(x)/x --on x=-1:1 --prove -o m.json", status=3)
    assert mulnet.load("m.json").report.evidence == "sampled"


def test_a_proof_stops_at_its_budget():
    model = mulnet.fit(FRANKE, {"x": (0, 1), "y": (0, 1)})
    with pytest.raises(mulnet.UnprovedError, match="budget of time"):
        model.prove(max_seconds=1e-6)


@pytest.mark.parametrize(
    "function, domain, options, cause",
    [
        ("jv(2, x)", UNIT, {}, "`jv` is unsupported"),
        (np.exp, UNIT, {}, "needs a formula"),
        ("a+b+c+d", dict.fromkeys("abcd", (0, 1)), {}, "one to three inputs"),
        ("x", UNIT, {"measure": "rms"}, "not `rms`"),
        ("x*y", dict.fromkeys("xy", (0, 1)), {"method": "sparse"}, "`chebyshev`"),
    ],
)
def test_what_no_proof_covers_is_named(function, domain, options, cause):
    with pytest.raises(mulnet.ArgumentError, match=cause):
        mulnet.fit(function, domain, prove=True, **options)
    with pytest.raises(mulnet.ArgumentError, match=f"{cause}|`chebyshev`"):
        mulnet.fit(function, domain, **options).prove()

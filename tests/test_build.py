"""`mulnet build` and `mulnet.build`, against closed forms and plain layers run by NumPy."""

import csv
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.polynomial import chebyshev, polynomial
from scipy import sparse, special

import mulnet
from mulnet import build

WIRINGS = ["powers", "chain", "tree", "fewest-products"]
SHALLOW = ["cosine", "step", "sigmoid", "relu"]
UNIT = {"x": (-1, 1)}
ACTIVATIONS = {
    "none": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "step": lambda z: 1.0 * (z > 0),
    "sigmoid": special.expit,
    "cos": np.cos,
}


def points(model, count=2000):
    low, high = np.array(list(model.domain.values())).T
    inside = np.random.default_rng(1).uniform(low, high, (count, len(low)))
    return np.vstack([inside, low, high])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def terms(model):
    return int(model.report.reason.split()[0].replace(",", ""))


def gaussian(dim):
    """The spectrum of exp(-4.5 |x - 1/2|^2 / dim)."""
    return {"spectrum": f"exp(-{dim}*w^2/18)*sqrt({dim}/(18*pi))", "phase": "-w/2", "dim": dim}


def bump(x):
    return np.exp(-4.5 * np.mean((x - 0.5) ** 2, axis=1))


def banded_bump(x, band):
    deviation, u = 3 / np.sqrt(x.shape[1]), x - 0.5
    cut = special.erf((band / deviation + 1j * deviation * u) / np.sqrt(2)).real
    return bump(x) * cut.prod(axis=1)


@pytest.fixture
def command(tmp_path):
    def run(*arguments):
        line = [sys.executable, "-m", "mulnet", *arguments]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture
def plain(tmp_path):
    """Runs the exported layers, once their counts and kinds are seen to be the report's."""

    def run(model, x, hidden="none"):
        model.export(tmp_path / "layers.json", to="layers")
        form = json.loads((tmp_path / "layers.json").read_text())
        *inner, last = form["layers"]
        assert model.report.depth == len(inner) + 1
        assert model.report.neurons == sum(len(layer["bias"]) for layer in inner)
        assert last["activation"] == "none"
        assert all(layer["activation"] == hidden for layer in inner)
        y = ((x - form["centre"]) * form["scale"]).T
        for layer in form["layers"]:
            assert hidden == "none" or not layer["gates"]
            rows, columns, weights = np.reshape(layer["weights"], (-1, 3)).T
            shape = (len(layer["bias"]), len(y))
            matrix = sparse.csr_array((weights, (rows.astype(int), columns.astype(int))), shape)
            z = matrix @ y + np.array(layer["bias"])[:, None]
            for row, p, q, a in layer["gates"]:
                z[row] += a * y[p] * y[q]
            y = ACTIVATIONS[layer["activation"]](z)
        return y[0]

    return run


@pytest.mark.parametrize("units", ["product", "relu"])
@pytest.mark.parametrize("wiring", WIRINGS)
def test_random_polynomials(wiring, units, plain):
    random = np.random.default_rng(0)
    for degree, basis in zip([0, 1, 2, 3, 7, 8, 12, 17], 4 * ["power", "chebyshev"], strict=True):
        c = random.normal(size=degree + 1) * (random.random(degree + 1) < 0.8)
        span, tol = (random.uniform(-1.2, 0), random.uniform(0.1, 1.2)), 10 ** -random.uniform(1, 8)
        model = build.polynomial(c, {"x": span}, basis=basis, wiring=wiring, units=units, tol=tol)
        x = points(model)
        series = chebyshev.Chebyshev(c, span) if basis == "chebyshev" else polynomial.Polynomial(c)
        allowed = model.report.bound + (1e-9 if wiring == "powers" else 1e-12)
        assert model.report.bound <= tol
        for found in model.eval(x), plain(model, x, "relu" if units == "relu" else "none"):
            assert np.abs(found.ravel() - series(x[:, 0])).max() <= allowed


@pytest.mark.parametrize("wiring", WIRINGS[1:])
def test_t1000_is_right_in_the_stable_wirings(wiring, plain):
    model = build.polynomial([0] * 1000 + [1], basis="chebyshev", wiring=wiring)
    x = np.concatenate([np.linspace(-1, 1, 4001), 1 - np.geomspace(1e-16, 1e-3, 1000)])
    truth = np.cos(1000 * np.arccos(x))
    assert np.abs(model(x) - truth).max() < 1e-10
    assert np.abs(plain(model, x[:, None]) - truth).max() < 1e-10
    assert model.report.error < 1e-10


def test_the_chain_of_powers_warns_of_its_ruin_which_other_wirings_escape():
    powers = chebyshev.cheb2poly([0] * 40 + [1])
    ruined, sound = (build.polynomial(powers, wiring=wiring) for wiring in ["powers", "tree"])
    assert ruined.report.error > 1e-3 and "rounding" in ruined.report.warnings[0]
    assert sound(0.99) == pytest.approx(np.cos(40 * np.arccos(0.99)), abs=1e-13)
    assert not sound.report.warnings
    assert not build.polynomial([1, 2, 3], wiring="powers").report.warnings
    with pytest.raises(mulnet.ToleranceError, match="rounding"):
        build.analytic("cos(x)", {"x": (-40, 40)}, wiring="powers")


# Depth and neurons of the direct constructions: Clenshaw's chain and the tree of products, then
# the chain of sawtooth products, and the tree with the fewest teeth that pass.
@pytest.mark.parametrize(
    ("tol", "limits"),
    [
        (1e-3, [(16, 45), (5, 30), (136, 1320), (33, 810)]),
        (1e-6, [(22, 63), (6, 52), (295, 2898), (66, 1999)]),
        (1e-9, [(26, 75), (6, 56), (476, 4700), (91, 3208)]),
    ],
)
def test_cosine_networks_are_small(tol, limits, plain):
    kinds = [(units, wiring) for units in ["product", "relu"] for wiring in ["chain", "tree"]]
    x = np.linspace(-10, 10, 4001)[:, None]
    for (units, wiring), (depth, neurons) in zip(kinds, limits, strict=True):
        model = build.analytic("cos(x)", {"x": (-10, 10)}, tol=tol, units=units, wiring=wiring)
        report, found = model.report, plain(model, x, "relu" if units == "relu" else "none")
        assert report.depth <= depth and report.neurons <= neurons
        assert np.abs(found - np.cos(x[:, 0])).max() <= report.error <= report.bound <= tol


@pytest.mark.parametrize(
    ("formula", "truth", "nearest_singularity"),
    [
        ("1/(1 + 25*x^2)", lambda x: 1 / (1 + 25 * x**2), 0.2j),
        ("log(x + 1.1)", lambda x: np.log(x + 1.1), 1.1),
        ("tanh(20*x)", lambda x: np.tanh(20 * x), 1j * np.pi / 40),
        ("abs(x - 2)*tan(x)", lambda x: (2 - x) * np.tan(x), np.pi / 2),
    ],
)
def test_the_best_ellipse_lies_just_inside_the_singularity(formula, truth, nearest_singularity):
    model, z = build.analytic(formula, UNIT, tol=1e-10), complex(nearest_singularity)
    s = float(re.search(r"ellipse ([\d.]+)", model.report.reason)[1])
    assert 0.85 < np.log(s) / np.log(abs(z + np.sqrt(z * z - 1))) < 1.005
    x = np.linspace(-1, 1, 50001)
    assert np.abs(model(x) - truth(x)).max() <= model.report.error <= 1e-10


def test_a_given_ellipse_gives_the_theorems_degree():
    model = build.analytic("exp(x)", UNIT, tol=1e-3, ellipse=2, bound=4, wiring="chain")
    degree = np.ceil(np.log2(2 * 4 / 1e-3))
    assert model.report.depth == degree
    assert model.report.bound == pytest.approx(2 * 4 * 2**-degree)
    with pytest.raises(mulnet.ArgumentError, match="reaches 3.49"):
        build.analytic("exp(x)", UNIT, ellipse=2, bound=3)
    with pytest.raises(mulnet.SingularityError, match="widest that holds is about 2.[34]"):
        build.analytic("1/(1 + x^2)", UNIT, ellipse=3)


@pytest.mark.parametrize(
    "formula", ["abs(x)", "sqrt(x^2)", "(x + 1)^2.5", "1/(x - 0.3)", "exp(-1/x^2)", "log(x)"]
)
def test_what_is_not_analytic_is_refused(formula):
    with pytest.raises(mulnet.SingularityError):
        build.analytic(formula, UNIT, tol=1e-2)


def test_sampling_has_slope_one_half_and_keeps_its_bound_on_average():
    counts, errors = [16, 128, 1024], []
    for count in counts:
        draw = {"band": 3, "terms": count, "refine": "none", **gaussian(8)}
        models = [build.bandlimited(**draw, seed=seed) for seed in range(16)]
        x = points(models[0], 500)
        errors.append(rms([model.eval(x).ravel() - banded_bump(x, 3) for model in models]))
        mass = special.erf(2) ** 8
        assert errors[-1] <= models[0].report.bound == pytest.approx(mass / np.sqrt(count))
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.1)


def test_each_refinement_gains_and_32_refined_terms_beat_6400_drawn():
    def error(count, refine):
        model = build.bandlimited(**gaussian(8), band=3, terms=count, refine=refine)
        x = points(model, 20000)
        true = rms(model.eval(x).ravel() - banded_bump(x, 3))
        assert true <= model.report.error <= 1.2 * true
        return true

    drawn = error(32, "none")
    assert error(32, "frequencies") < error(32, "weights") < drawn
    assert error(32, "frequencies") < error(6400, "none")


@pytest.mark.parametrize(
    ("refine", "tol"), [("none", 3e-2), ("weights", 1e-4), ("frequencies", 1e-4)]
)
def test_a_tolerance_stops_at_the_fewest_terms(refine, tol):
    options = {"spectrum": "1/6", "dim": 2, "band": 3, "refine": refine}
    model = build.bandlimited(**options, tol=tol)
    x = points(model, 20000)
    truth = np.sinc(3 * x / np.pi).prod(axis=1)
    assert rms(model.eval(x).ravel() - truth) <= tol
    with pytest.raises(mulnet.ToleranceError, match="held to"):
        build.bandlimited(**options, tol=tol, terms=terms(model) - 1)


@pytest.mark.parametrize("units", ["product", "relu"])
@pytest.mark.parametrize("wiring", WIRINGS)
def test_spectral_networks_in_plain_layers(units, wiring, plain):
    model = build.bandlimited(**gaussian(2), band=5, terms=4, units=units, wiring=wiring)
    x = points(model)
    found = plain(model, x, "relu" if units == "relu" else "none")
    assert found == pytest.approx(model.eval(x).ravel(), abs=1e-9)
    assert rms(found - banded_bump(x, 5)) == pytest.approx(model.report.error, rel=0.1)


def test_a_spectrum_that_does_not_factor():
    # The transform of a normal density with precision A is exp(-x.inv(A).x/2).
    spectrum = "exp(-(w1^2 + w2^2 + w3^2 + w4^2 + w1*w2))*sqrt(0.75)/pi^2"
    precision = 2 * np.eye(4)
    precision[0, 1] = precision[1, 0] = 1
    model = build.bandlimited(spectrum, 4, 5, tol=1e-3)
    x = points(model)
    truth = np.exp(-np.sum(x @ np.linalg.inv(precision) * x, axis=1) / 2)
    assert rms(model.eval(x).ravel() - truth) <= 1e-3


@pytest.mark.parametrize(
    ("kernel", "truth"),
    [
        ("exp(t)", lambda x: (np.sinh(x) / x).prod(axis=1)),
        ("t^2 + sin(t)", lambda x: (x**2).sum(axis=1) / 3),
    ],
)
def test_other_kernels(kernel, truth):
    for refine, tol in [("none", 5e-2), ("frequencies", 1e-4)]:
        model = build.bandlimited("1/2", 3, 1, kernel=kernel, tol=tol, refine=refine)
        x = points(model)[:-2]
        assert rms(model.eval(x).ravel() - truth(x)) <= 1.03 * tol


def test_a_hundred_dimensions():
    model = build.bandlimited(**gaussian(100), band=3, tol=2e-2, refine="none")
    x = points(model, 10000)
    assert rms(model.eval(x).ravel() - bump(x)) <= 2e-2


def test_sobolev_norms_and_rescaling():
    # In one dimension, 2 pi times the integral of w^2 exp(-2 w^2) is 1.969, the square of 1.403.
    outside = build.sobolev("exp(-w^2)", 1, 1, tol=1e-6)
    assert "1.772 (L1) and 1.403 (order 1), so f lies outside" in outside.report.reason
    assert "f/1.772" in outside.report.warnings[0]
    x = np.linspace(0, 1, 1001)
    assert rms(outside(x) - np.sqrt(np.pi) * np.exp(-(x**2) / 4)) <= 1e-6
    inside = build.sobolev("exp(-w^2)/2", 1, 1, terms=10, refine="none")
    assert "lies in the ball" in inside.report.reason and not inside.report.warnings


@pytest.mark.parametrize(("refine", "tol"), [("none", 5e-2), ("frequencies", 2e-3)])
def test_sobolev_with_a_heavy_tail(refine, tol):
    model = build.sobolev("2/pi/(1 + w^2)^2", 3, 2, tol=tol, refine=refine)
    x = points(model, 20000)
    assert rms(model.eval(x).ravel() - ((1 + x) * np.exp(-x)).prod(axis=1)) <= tol


@pytest.mark.parametrize("units", SHALLOW)
def test_barron_networks_are_unbiased_and_keep_the_bound(units, plain):
    dim, count = 4, 400
    options = {"units": units, **gaussian(dim)}
    models = [build.barron(**options, terms=count, refine="none", seed=seed) for seed in range(9)]
    x = points(models[0], 500)
    errors = np.array([model.eval(x).ravel() - bump(x) for model in models])
    constant = 1.5 * np.sqrt(2) * special.gamma(2.5) / special.gamma(2)
    bound = (1 if units == "cosine" else 2) * constant / np.sqrt(count)
    assert rms(errors) <= models[0].report.bound == pytest.approx(bound)
    assert rms(errors.mean(axis=0)) < 0.6 * rms(errors)
    fitted = build.barron(**options, tol=0.05)
    for model in models[0], fitted:
        assert (model.report.depth, model.report.neurons) == (2, terms(model))
        found = plain(model, x, units.replace("cosine", "cos"))
        assert found == pytest.approx(model.eval(x).ravel(), abs=1e-9)
    assert rms(found - bump(x)) <= 0.055 and terms(fitted) < count / 2


@pytest.mark.parametrize("units", SHALLOW)
def test_universal_approximation(units):
    for measure, size in [("l2", rms), ("absolute", lambda errors: np.abs(errors).max())]:
        model = build.universal("abs(x - 0.3)", UNIT, tol=2e-2, units=units, measure=measure)
        x = np.linspace(-1, 1, 100001)
        assert size(model(x) - np.abs(x - 0.3)) <= 2e-2 and model.report.depth == 2
    model = build.universal("hypot(x, y)", {"x": (-1, 1), "y": (0, 2)}, tol=5e-2, units=units)
    x = points(model, 20000)
    assert rms(model.eval(x).ravel() - np.hypot(*x.T)) <= 5e-2


def test_a_broken_line_follows_a_root_and_refuses_a_jump():
    model = build.universal("sqrt(x)", {"x": (0, 1)}, tol=1e-4, measure="absolute")
    x = np.linspace(0, 1, 100001) ** 4
    assert np.abs(model(x) - np.sqrt(x)).max() <= 1e-4
    with pytest.raises(mulnet.SingularityError, match="not continuous near x=0.[23]"):
        build.universal("sign(x - 0.3)", UNIT, measure="absolute")


@pytest.mark.parametrize("sides", [(200,), (9, 6), (2, 3, 2, 2, 3)])
def test_shannon_is_the_sinc_series(sides, plain):
    random = np.random.default_rng(2)
    samples, places = random.normal(size=sides), np.indices(sides).reshape(len(sides), -1)
    order = random.permutation(samples.size)
    table = {f"t{axis}": (3 + 0.1 * k)[order] for axis, k in enumerate(places)}
    model = build.shannon({"height": samples.ravel()[order], **table}, target="height")
    x = points(model, 200)
    truth = np.sinc((x[:, :, None] - 3) / 0.1 - places).prod(axis=1) @ samples.ravel()
    assert model.eval(x).ravel() == pytest.approx(truth, abs=1e-9)
    assert plain(model, x) == pytest.approx(truth, abs=1e-9)
    assert model.report.outputs == ["height"] and model.report.pure


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [0, 1, 3], "f": [1, 2, 3]}, "not evenly spaced"),
        ({"x": [0, 1, 1], "f": [1, 2, 3]}, "exactly once"),
        ({"x": [0, 1, 0], "y": [0, 0, 1], "f": [1, 2, 3]}, "2 × 2 grid"),
        ({"x": [0, 1, 2], "f": [1, np.nan, 3]}, "`f` is blank or not finite in row 2"),
        ({"x": [0, 1]}, "a column for each input"),
    ],
)
def test_shannon_names_what_is_wrong_with_a_table(table, message):
    with pytest.raises(mulnet.FormatError, match=message):
        build.shannon(table)


@pytest.mark.parametrize(
    "request_",
    [
        lambda: build.bandlimited("1/6", 8, 3, terms=1e9, refine="none"),
        lambda: build.bandlimited("1/6", 8, 3, tol=1e-6, refine="none"),
        lambda: build.bandlimited("1/6", 8, 3, terms=1e5, refine="none", units="relu"),
        lambda: build.bandlimited("1/6", 8, 3, terms=1e5),
        lambda: build.barron(**gaussian(100), terms=1e6, refine="none"),
        lambda: build.analytic("cos(1e5*x)", UNIT),
        lambda: build.universal("x^2", UNIT, tol=1e-9, units="step"),
    ],
)
def test_a_huge_request_is_refused_with_its_size(request_):
    with pytest.raises(mulnet.ArgumentError, match=r"[\d,.e]{5,} neurons"):
        request_()


@pytest.mark.parametrize(
    ("spectrum", "message"),
    [("0", "zero"), ("sqrt(w)", "not finite"), ("1/w", "not integrable"), ("1/(w1 - w2)", "not")],
)
def test_a_bad_spectrum_is_refused(spectrum, message):
    with pytest.raises(mulnet.SingularityError, match=message):
        build.bandlimited(spectrum, 2, 3, terms=4)


def test_a_spectrum_that_falls_too_slowly_is_refused():
    with pytest.raises(mulnet.SingularityError, match="not integrable"):
        build.sobolev("1/(1 + abs(w))", 2, 1, terms=4)
    with pytest.raises(mulnet.SingularityError, match="for the order 2"):
        build.sobolev("1/(1 + w^2)", 2, 2, terms=4)
    with pytest.raises(mulnet.SingularityError, match="Barron's constant is infinite"):
        build.barron("1/(1 + w^2)", 2, terms=4)


def test_the_model_does_not_depend_on_the_threads():
    one, two = (build.bandlimited(**gaussian(3), band=3, terms=6, threads=n) for n in [1, 2])
    x = points(one)
    assert np.array_equal(one.eval(x), two.eval(x))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
def test_a_million_neurons_take_under_a_gigabyte():
    script = """if True:
        import resource, mulnet
        model = mulnet.build.bandlimited("1/6", 4, 3, terms=6500, refine="none", units="relu")
        model.eval([[0.5] * 4] * 100)
        print(model.report.neurons, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    neurons, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert neurons >= 1e6 and kilobytes < 1e6


def test_the_command(command, tmp_path):
    done = command("build", "polynomial", "--coefficients", "-1,0,1/2", "--on", "t=0:3", "-o", "p")
    assert done.returncode == 0 and "degree 2, tree wiring" in done.stdout
    assert mulnet.load(tmp_path / "p")(2.0) == pytest.approx(1.0)

    spectrum = ["--spectrum", "1/6", "--phase", "-w/2", "--dim", "2", "--band", "pi"]
    missed = command("build", "bandlimited", *spectrum, "--terms", "2", "--tol", "1e-9", "--json")
    assert missed.returncode == 3 and json.loads(missed.stdout)["met"] is False

    (tmp_path / "s.csv").write_text("t,volts\n0,0\n0.333,1\n0.667,0\n1,0\n")
    assert command("build", "shannon", "--table", "s.csv", "-o", "s.csv").returncode == 2
    assert command("build", "shannon", "--table", "s.csv", "-o", "s").returncode == 0
    assert mulnet.load(tmp_path / "s")(0.5) == pytest.approx(2 / np.pi)

    wrong = command("build", "analytic", "--on", "x=0:1", "-x", "--units", "step")
    assert wrong.returncode == 2 and "choose from product, relu" in wrong.stderr


def experiment(command, folder, name):
    done = command("experiment", name, "-o", "results")
    assert done.returncode == 0, done.stderr
    ElementTree.parse(folder / "results" / f"{name}.svg")
    tables = [folder / line for line in done.stdout.splitlines() if line.endswith(".csv")]
    return [list(csv.DictReader(table.read_text().splitlines())) for table in tables]


def test_the_rates_are_within_the_papers(command, tmp_path):
    _, slopes = experiment(command, tmp_path, "rates")
    assert len(slopes) == 32
    assert all(float(row["slope"]) <= float(row["paper_slope"]) + 0.5 for row in slopes)


def test_the_errors_are_within_barrons_bound(command, tmp_path):
    errors, directions = experiment(command, tmp_path, "barron")
    assert errors and all(float(row["rmse"]) <= float(row["bound"]) for row in errors)
    assert directions and all(float(row["directions"]) >= float(row["bound"]) for row in directions)

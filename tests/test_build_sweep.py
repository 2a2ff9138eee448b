"""Seeded requests to `mulnet.build`, whose reports are checked against closed forms."""

import numpy as np
import pytest
from scipy import special
from scipy.stats import qmc

import mulnet
from mulnet import build

REFINEMENTS = ["none", "weights", "frequencies"]
DEEP, SHALLOW = ["product", "relu"], ["cosine", "step", "sigmoid", "relu"]


def normal(s, band):
    def transform(u):
        cut = special.erf(band / s + 0.5j * s * u).real if band < np.inf else 1
        return s * np.sqrt(np.pi) * np.exp(-((s * u) ** 2) / 4) * cut

    return f"exp(-(w/{s})^2)", transform


def laplace(s, band):
    def transform(u):
        rate = 1 / s - 1j * u
        return 2 * ((1 - (np.exp(-rate * band) if band < np.inf else 0)) / rate).real

    return f"exp(-abs(w)/{s})", transform


def flat(s, band):
    return f"{s}", lambda u: 2 * s * band * np.sinc(band * u / np.pi)


def triangle(s, band):
    return f"1 - abs(w)/{band}", lambda u: band * np.sinc(band * u / (2 * np.pi)) ** 2


def off_centre(s, band):
    return f"exp(-(w - {s})^2)", lambda u: np.sqrt(np.pi) * np.exp(1j * s * u - u**2 / 4)


def matern(s, band):
    return (
        f"1/(1 + (w/{s})^2)^3",
        lambda u: np.pi * s / 8 * (3 + 3 * s * abs(u) + (s * u) ** 2) * np.exp(-s * abs(u)),
    )


def request(seed):
    """A construction, its arguments, and its function of an (n, dim) array."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    name = ["bandlimited", "sobolev", "barron"][seed % 3]
    dim, band = pick(1, 1, 1, 2, 2, 3, 5, 8), pick(0.5, 3, 8) if name == "bandlimited" else np.inf
    shape = pick(normal, laplace, *([flat, triangle] if band < np.inf else [off_centre, matern]))
    (spectrum, transform), centre = shape(pick(0.3, 1, 2.5), band), pick(0, 0, 0.5)
    options = {
        "spectrum": spectrum,
        "phase": f"-{centre}*w" if centre else None,
        "dim": dim,
        "units": pick(*(SHALLOW if name == "barron" else ["product", *DEEP])),
        "measure": pick("l2", "l2", "rms", "absolute", "scaled"),
        "terms": pick(2, 3, 5, 8, 12, 20),
        "seed": seed,
        **{"bandlimited": {"band": band}, "sobolev": {"order": pick(1, 2)}, "barron": {}}[name],
    }
    return getattr(build, name), options, lambda x: transform(x - centre).prod(axis=1).real


def true_error(model, function, count=2**13):
    """Half the points crowd towards the faces, where fits err most. Weights undo that in a mean."""
    low, high = np.array(list(model.domain.values())).T
    even = qmc.Sobol(len(low), seed=0).random(2 * count)
    shares = np.vstack([even[:count], np.sin(np.pi / 2 * even[count:]) ** 2])
    weights = 2 / (1 + 1 / (np.pi * np.sqrt(shares * (1 - shares)) + 1e-30).prod(axis=1))
    x = np.clip(low + (high - low) * shares, low, high)
    truth, measure = function(x), model.report.measure
    errors = np.abs(model.eval(x).ravel() - truth)
    if measure in ("absolute", "scaled"):
        return errors.max() / (np.abs(truth).max() if measure == "scaled" else 1)
    error, size = (np.sqrt(np.average(v**2, weights=weights)) for v in (errors, truth))
    return error / (size if measure == "rms" else 1)


def assert_true(model, function):
    # A mean over these points is itself uncertain by about a hundredth.
    assert true_error(model, function) <= 1.02 * model.report.error, str(model.report)


def terms(model):
    return int(model.report.reason.split()[0].replace(",", ""))


@pytest.mark.parametrize("seed", range(24))
def test_the_error_is_true_and_refining_never_raises_it(seed):
    construction, options, function = request(seed)
    models = [construction(**options, refine=refine) for refine in REFINEMENTS]
    for model in models:
        assert_true(model, function)
        assert terms(model) <= options["terms"]
    drawn, weighted, polished = (model.report.error for model in models)
    assert polished <= weighted <= drawn


@pytest.mark.parametrize("seed", range(100, 109))
def test_refining_meets_what_drawing_meets_with_no_more_terms(seed):
    construction, options, function = request(seed)
    tol = 1.01 * construction(**options, refine="none").report.error
    options.update(terms=None, tol=tol)
    models = [construction(**options, refine=refine) for refine in REFINEMENTS]
    for model in models:
        assert_true(model, function)
    drawn, weighted, polished = map(terms, models)
    assert polished <= weighted <= drawn


@pytest.mark.parametrize("seed", range(8))
def test_the_error_of_a_universal_network_is_true(seed):
    random = np.random.default_rng(seed)
    dim, rate = 1 + seed // 4 % 3, round(random.uniform(0.5, 4), 2)
    domain = {f"x{axis}": (-1, random.uniform(0, 2)) for axis in range(dim)}
    name, outer = [("sin", np.sin), ("exp", np.exp), ("abs", np.abs)][random.integers(3)]
    model = build.universal(
        f"{name}({rate}*({'+'.join(domain)}))",
        domain,
        units=SHALLOW[seed % 4],
        terms=random.choice([1, 4, 9, 16]),
        measure=random.choice(["l2", "absolute"]),
        seed=seed,
    )
    assert_true(model, lambda x: outer(rate * x.sum(axis=1)))


@pytest.mark.parametrize(
    ("line", "function"),
    [
        ("barron --spectrum exp(-w^2) --terms 8", normal(1, np.inf)[1]),
        ("sobolev --spectrum exp(-w^2) --order 2 --terms 16", normal(1, np.inf)[1]),
        ("bandlimited --spectrum 1 --band 3 --terms 20 --refine weights", flat(1, 3)[1]),
    ],
)
def test_more_terms_than_one_input_needs_reach_rounding_level(line, function, command):
    command(f"build {line} --dim 1 -o f.json")
    model, x = mulnet.load("f.json"), np.linspace(0, 1, 1001)
    assert np.abs(model(x) - function(x)).max() < 1e-11


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("dim", "rate"), [(2, 900), (4, 190), (8, 20)])
def test_a_peak_in_a_corner_counts_in_a_mean(dim, rate, seed):
    domain = {f"x{axis}": (0, 1) for axis in range(dim)}
    formula = f"exp(-{rate}*({'+'.join(domain)}))"
    model = build.universal(formula, domain, terms=1, units="cosine", seed=seed)
    # One wave explains next to nothing of the peak, whose own RMS is this.
    assert model.report.error >= 0.95 * (2 * rate) ** (-dim / 2)


@pytest.mark.parametrize("band", [1e-6, 1e-3, 0.1, 1])
def test_the_error_is_true_at_rounding_level(band):
    model = build.bandlimited("1", 1, band, terms=8)
    assert_true(model, lambda x: flat(1, band)[1](x[:, 0]))
    assert model.report.error < 1e-13 * band

"""`goal="depth"`: minimax polynomials, their levels, and real runs under CKKS."""

import ast
import json
from functools import cache

import numpy as np
import pytest
from exported import error_of, imported, points_in
from scipy import special

import mulnet

UNIT = {"x": (-1, 1)}
# The limit of n·E_n(|x|), after Varga and Carpenter (1985).
BERNSTEIN = 0.2801694990


def best_within(formula, domain, levels, **options):
    with pytest.raises(mulnet.ToleranceError, match="max-levels") as miss:
        mulnet.fit(formula, domain, tol=1e-13, max_levels=levels, **options)
    assert miss.value.model.report.levels == levels
    return miss.value.model


def grid(model, count=200_001):
    ((low, high),) = model.domain.values()
    return np.clip(low + (high - low) * (1 + np.cos(np.linspace(0, np.pi, count))) / 2, low, high)


# The least errors are those of `remez` and `dirtyinfnorm` in Sollya 8.0, at 200 bits. The degrees
# are 7, 31, 15, 31, 15 and 15, since mapping another interval to [-1, 1] takes a level.
@pytest.mark.parametrize(
    "formula, function, bounds, levels, measure, least",
    [
        ("exp(x)", np.exp, (-1, 1), 3, "absolute", 1.9982528e-7),
        ("1/(1+25*x^2)", lambda x: 1 / (1 + 25 * x**2), (-1, 1), 5, "absolute", 1.2394703e-3),
        ("log(x)", np.log, (1, 50), 5, "absolute", 2.6576393e-3),
        ("erf(x)", special.erf, (-4, 4), 6, "absolute", 3.0188178e-8),
        ("sqrt(x)", np.sqrt, (1, 100), 5, "relative", 1.3645507e-3),
        ("sigmoid(x)", special.expit, (-8, 7), 5, "absolute", 8.3274955e-4),
    ],
)
def test_the_error_is_sollyas(formula, function, bounds, levels, measure, least):
    model = best_within(formula, {"x": bounds}, levels, measure=measure)
    x = grid(model)
    error = error_of(model, model(x)[:, None], function(x))
    assert error == pytest.approx(least, rel=1e-3)
    assert error <= model.report.error <= 1.01 * least
    # A tolerance just above the least error costs no further level.
    met = mulnet.fit(formula, {"x": bounds}, tol=1.01 * least, measure=measure, goal="depth")
    assert met.report.levels == levels


@pytest.mark.parametrize("levels, products", [(4, 8), (5, 13), (6, 18), (7, 27), (8, 36)])
def test_full_degrees_take_the_least_levels(levels, products):
    model = best_within("abs(x-0.3)", UNIT, levels)
    assert model.report.products <= products and model.report.product_depth == levels
    # By Chebyshev's theorem, so many alternations mean the best polynomial of degree 2^levels - 1.
    x = np.sort(np.append(grid(model), 0.3))
    errors = model(x) - np.abs(x - 0.3)
    signs = np.sign(errors[np.abs(errors) > 0.999 * np.abs(errors).max()])
    assert 1 + np.count_nonzero(np.diff(signs)) >= 2**levels + 1


def test_a_kink_converges_at_degree_1000():
    model = best_within("abs(x)", UNIT, 10)
    x = grid(model)
    assert np.abs(model(x) - np.abs(x)).max() == pytest.approx(BERNSTEIN / 1022, rel=1e-3)


def test_symmetry_saves_products():
    def products(formula):
        return best_within(formula, {"x": (-8, 8)}, 6).report.products

    assert max(products("sigmoid(x)"), products("max(x,0)")) < products("sigmoid(x-1)")


def test_a_budget_that_suffices_is_not_used_up():
    report = mulnet.fit("exp(x)", UNIT, max_levels=9).report
    assert (report.met, report.pure, report.levels) == (True, True, 3)
    assert mulnet.fit("3*x - y/7", {"x": (0, 5), "y": (1, 8)}, max_levels=1).report.levels == 1


def test_several_inputs_take_the_depth_of_their_total_degree():
    cube = {"x": (-1, 1), "y": (-1, 1), "z": (-1, 1)}
    report = mulnet.fit("0.3*x^9*y^3*z^3 + y", cube, tol=1e-12, goal="depth").report
    assert (report.product_depth, report.levels) == (4, 4)
    best_within("exp(x*y+z)", cube, 3)


class Counted:
    """A number that has only +, - and *, and counts levels as TenSEAL spends them."""

    def __init__(self, value, levels, products):
        self.value, self.levels, self.products = value, levels, products

    def join(self, other, operation, cost):
        if not isinstance(other, Counted):
            assert not (cost and other in (0, 1, -1, 2))
            return Counted(operation(self.value, other), self.levels + cost, self.products)
        # TenSEAL would lower the right operand in place.
        assert other.levels >= self.levels
        self.products.extend([1] * cost)
        return Counted(operation(self.value, other.value), other.levels + cost, self.products)

    def __add__(self, other):
        return self.join(other, np.add, 0)

    def __sub__(self, other):
        return self.join(other, np.subtract, 0)

    def __mul__(self, other):
        return self.join(other, np.multiply, 1)

    def __neg__(self):
        return Counted(-self.value, self.levels, self.products)


PURE = {
    "minimax": lambda: mulnet.fit("gamma(x)", {"x": (1, 5)}, goal="depth"),
    "integer scale": lambda: mulnet.fit("-exp(x)", {"x": (0, 0.25)}, goal="depth"),
    "tree": lambda: mulnet.fit("tanh(3*x)", UNIT, smooth=True),
    "table": lambda: mulnet.fit("sin(40*x*y+x)", {**UNIT, "y": (0, 3)}, smooth=True),
    "trained": lambda: mulnet.train("x*y^3", {**UNIT, "y": (0, 3)}, blocks=3, width=4, epochs=2),
}


@pytest.mark.parametrize("name", PURE)
def test_pure_python_takes_exactly_the_reported_levels_and_products(name, tmp_path):
    model = PURE[name]()
    model.export(tmp_path / "f.py", name="f")
    tree = ast.parse((tmp_path / "f.py").read_text())
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(tree))
    points, products = points_in(model, 50), []
    result = imported(tmp_path / "f.py")(*(Counted(x, 0, products) for x in points.T))
    assert (result.levels, len(products)) == (model.report.levels, model.report.products)
    np.testing.assert_allclose(result.value, model.eval(points), rtol=1e-9, atol=1e-10)


def gelu(x):
    return x * special.ndtr(x)


@cache
def ckks(levels):
    """A context with no level to spare. Its 128-bit security allows 438 bits of primes."""
    tenseal = pytest.importorskip("tenseal")
    bits = min(50, (438 - 2 * 52) // levels)
    sizes = [bits + 5, *[bits] * levels, bits + 5]
    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS, 16384, coeff_mod_bit_sizes=sizes, n_threads=1
    )
    context.global_scale = 2**bits
    return lambda values: tenseal.ckks_vector(context, values)


@pytest.mark.parametrize(
    "function, domain, options",
    [
        (special.expit, {"x": (-8, 8)}, {"tol": 1e-4}),
        (gelu, {"x": (-8, 8)}, {"tol": 1e-4}),
        (np.reciprocal, {"x": (1, 64)}, {"tol": 1e-4, "measure": "relative"}),
        (lambda x, y: np.sin(x * y) / (2 + y), {"x": (-2, 2), "y": (0, 1)}, {"tol": 1e-5}),
        (lambda x: np.maximum(x, 0), UNIT, {"tol": 1.2e-3}),
    ],
    ids=["sigmoid", "gelu", "reciprocal", "two inputs", "relu"],
)
def test_ciphertexts_use_every_level_and_decrypt_to_the_tolerance(
    function, domain, options, tmp_path
):
    model = mulnet.fit(function, domain, goal="depth", **options)
    model.export(tmp_path / "f.py", name="f")
    export, points = imported(tmp_path / "f.py"), points_in(model, 2000)
    result = export(*map(ckks(model.report.levels), points.T))
    assert result.ciphertext()[0].coeff_modulus_size() == 1
    values = np.array(result.decrypt())
    # The scheme's noise, which is random, is a few hundredths of these tolerances.
    assert error_of(model, values[:, None], function(*points.T)) <= 1.1 * model.report.tol


def test_the_hard_relu_meets_its_tolerance_as_plain_layers(tmp_path):
    model = mulnet.fit("max(x,0)", {"x": (-8, 8)}, tol=0.002, goal="depth")
    model.export(tmp_path / "f.json")
    plain, x = json.loads((tmp_path / "f.json").read_text()), np.linspace(-8, 8, 4001)
    values = [(x - plain["centre"][0]) * plain["scale"][0]]
    for layer in plain["layers"]:
        made = [np.full_like(x, bias) for bias in layer["bias"]]
        for row, column, weight in layer["weights"]:
            made[row] += weight * values[column]
        for row, p, q, weight in layer["gates"]:
            made[row] += weight * values[p] * values[q]
        values = made
    assert len(plain["layers"]) == model.report.depth
    assert np.abs(values[0] - np.maximum(x, 0)).max() <= 0.002 * 8

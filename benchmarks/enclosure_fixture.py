"""Records mpmath's values in seeded boxes, for the test that the enclosures of proofs hold them.

python benchmarks/enclosure_fixture.py
"""

import json
import math
import random
from pathlib import Path

import mpmath as mp

FIXTURE = Path(__file__).parent.parent / "crates/mulnet-fit/src/prove/enclosures.json"
BOXES = 10
POINTS = 3
# Each formula, its exact value, and the range of each input.
CASES = [
    ("exp(x)", mp.exp, [(-40, 40)]),
    ("expm1(x)", mp.expm1, [(-3, 3)]),
    ("log(x)", mp.log, [(0, 9)]),
    ("log1p(x)", mp.log1p, [(-1, 3)]),
    ("log2(x)", lambda x: mp.log(x, 2), [(0, 1e6)]),
    ("log10(x)", mp.log10, [(0, 2)]),
    ("sqrt(x)", mp.sqrt, [(0, 4)]),
    ("cbrt(x)", lambda x: mp.sign(x) * mp.cbrt(abs(x)), [(-2, 2)]),
    ("abs(x - 0.3) * sign(x)", lambda x: abs(x - mp.mpf("0.3")) * mp.sign(x), [(-1, 1)]),
    ("sin(x)", mp.sin, [(-8, 8)]),
    ("cos(x)", mp.cos, [(1e6, 1e6 + 1024)]),
    ("tan(x)", mp.tan, [(-4, 4)]),
    ("asin(x)", mp.asin, [(-1, 1)]),
    ("acos(x)", mp.acos, [(-1, 1)]),
    ("atan(x)", mp.atan, [(-9, 9)]),
    ("sinh(x)", mp.sinh, [(-5, 5)]),
    ("cosh(x)", mp.cosh, [(-5, 5)]),
    ("tanh(x)", mp.tanh, [(-9, 9)]),
    ("asinh(x)", mp.asinh, [(-9, 9)]),
    ("acosh(x)", mp.acosh, [(1, 9)]),
    ("atanh(x)", mp.atanh, [(-1, 1)]),
    ("erf(x)", mp.erf, [(-5, 5)]),
    ("erfc(x)", mp.erfc, [(-3, 12)]),
    ("gamma(x)", mp.gamma, [(-6, 6)]),
    ("gamma(x)", mp.gamma, [(1, 60)]),
    ("lgamma(x)", lambda x: mp.log(abs(mp.gamma(x))), [(-9, 9)]),
    ("lgamma(x)", mp.loggamma, [(0, 300)]),
    ("j0(x)", mp.j0, [(-40, 40)]),
    ("j0(x)", mp.j0, [(20, 500)]),
    ("j1(x)", mp.j1, [(-50, 50)]),
    ("sinc(x)", mp.sincpi, [(-2, 2)]),
    ("sigmoid(x)", mp.sigmoid, [(-30, 30)]),
    ("chebyshev(11, x)", lambda x: mp.chebyt(11, x), [(-1.2, 1.2)]),
    ("x^-3 + x^2.7 + 0.1^x", lambda x: x**-3 + x ** mp.mpf("2.7") + mp.mpf("0.1") ** x, [(0, 3)]),
    ("pi*x - e/7 + 1e-3", lambda x: mp.pi * x - mp.e / 7 + mp.mpf("1e-3"), [(-1, 1)]),
    ("x^y", mp.power, [(0, 3), (-2, 2)]),
    ("atan2(x, y)", mp.atan2, [(-1, 1), (-1, 1)]),
    ("hypot(x, y)", mp.hypot, [(-1, 1), (-1, 1)]),
    ("min(x, y^2) - max(x*y, 0.25)", lambda x, y: min(x, y**2) - max(x * y, 0.25), [(-1, 1)] * 2),
    ("erf(x/y) * log(x + y)", lambda x, y: mp.erf(x / y) * mp.log(x + y), [(0, 2), (1, 3)]),
    (
        "exp(-x^2 - y^2) * cos(3*x*y + z) / (2 + z)",
        lambda x, y, z: mp.exp(-(x**2) - y**2) * mp.cos(3 * x * y + z) / (2 + z),
        [(-1, 1)] * 3,
    ),
]


def side(dice, low, high, halvings):
    """A centre and a radius with so few bits that the points of the side are exact."""
    radius = 2.0 ** (math.floor(math.log2(high - low)) - halvings)
    centre = dice.uniform(low + 1.5 * radius, high - 1.5 * radius)
    return round(4 * centre / radius) * radius / 4, radius


def box(dice, function, ranges, halvings):
    sides = [side(dice, low, high, halvings) for low, high in ranges]
    points = []
    for index in range(POINTS):
        # A remainder is largest in the corners.
        at = [dice.uniform(-1, 1) if index == 0 else dice.choice([-1, 1]) for _ in sides]
        at = [round(1024 * t) / 1024 for t in at]
        try:
            value = function(*(mp.mpf(c + r * t) for (c, r), t in zip(sides, at, strict=True)))
        except ValueError:
            continue  # A pole of gamma.
        points.append([at, float(value), float(value - float(value))])
    return [[[centre - radius, centre + radius] for centre, radius in sides], points]


def main():
    mp.mp.dps = 50
    dice = random.Random(0)
    halvings = [2 + index * index // 3 for index in range(BOXES)]
    cases = [
        [formula, [box(dice, function, ranges, count) for count in halvings]]
        for formula, function, ranges in CASES
    ]
    FIXTURE.write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()

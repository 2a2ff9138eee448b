"""Seeded functions that span decades, reach infinity, have roots, or take whole numbers.

Each input has a factor of some kind, and a smooth term couples them. The truth is NumPy's value of
the same callable, at points that crowd towards every place where the factors were told to be hard.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np
from true_error import Array

import mulnet

LEAST, MAX = sys.float_info.min, sys.float_info.max
# The shares of 1 to 5 inputs.
INPUTS = [0.55, 0.3, 0.07, 0.05, 0.03]


class Factor(NamedTuple):
    bounds: Any
    function: Callable[[Array], Array]
    # Ends, roots and features.
    places: list[float]
    is_smooth: bool = True
    jump: float | None = None


def power_of_ten(dice: np.random.Generator, low: float, high: float) -> float:
    return float(f"{10 ** dice.uniform(low, high):.3g}")


def mild(dice: np.random.Generator) -> Factor:
    rate = dice.uniform(-1, 1)
    return Factor((-1, 2), lambda x: np.exp(rate * x), [])


def decades(dice: np.random.Generator) -> Factor:
    """Two power laws, with a bump, a kink or a jump in any decade."""
    low, high = power_of_ten(dice, -40, -3), power_of_ten(dice, 0, 12)
    knee, at = (power_of_ten(dice, np.log10(low), np.log10(high)) for _ in range(2))
    before, after, height = *dice.uniform(-2, 2, 2), power_of_ten(dice, -3, 0)
    kind = dice.choice(["none", "bump", "kink", "jump"], p=[0.4, 0.3, 0.2, 0.1])
    feature = {
        "none": lambda t: 0,
        "bump": lambda t: 1 / (1 + 9 * t * t),
        "kink": lambda t: np.exp(-np.abs(t)),
        "jump": lambda t: t > 0,
    }[kind]

    def function(x: Array) -> Array:
        return (
            (x / knee) ** before * (1 + x / knee) ** after * (1 + height * feature(np.log(x / at)))
        )

    hint = ("log",) * (dice.random() < 0.2)
    jump = at if kind == "jump" else None
    return Factor((low, high, *hint), function, [0, at], kind in ("none", "bump"), jump)


def near_an_end(dice: np.random.Generator) -> Factor:
    """A singularity just beyond an end that is not 0."""
    end, gap, power = power_of_ten(dice, -2, 3), power_of_ten(dice, -15, -3), dice.uniform(-2, 1)
    return Factor((-end, end * (1 - gap)), lambda x: (end - x) ** power + 1, [end])


def infinite(dice: np.random.Generator) -> Factor:
    scale, power = power_of_ten(dice, -6, 6), dice.uniform(0.3, 3)
    start, centre = dice.choice([0, scale * dice.uniform(-3, 3), -inf]), scale * dice.uniform(-2, 2)
    shape = [
        lambda t: np.hypot(1, t) ** -power,
        lambda t: np.exp(-t * t),
        lambda t: np.exp(-np.hypot(1, t)),
        lambda t: 2 + np.arctan(t),
    ][dice.integers(4)]
    # Clipping keeps the quotient finite, where the function has long reached its limit.
    return Factor(
        (start, inf),
        lambda x: shape(np.clip(x, -1e290, 1e290) / scale - centre / scale),
        [0, centre],
    )


def roots(dice: np.random.Generator) -> Factor:
    width, frequency = power_of_ten(dice, -3, 4), dice.uniform(1, 9)
    at, power = float(width * dice.choice([0, dice.uniform(-1, 1)])), dice.integers(1, 4)
    fraction = dice.choice([0.5, 1 / 3, 1.5, dice.uniform(0.1, 3)])
    return [
        Factor((-width, width), lambda x: ((x - at) / width) ** power * np.exp(x / width), [at]),
        Factor((at, 2 * width), lambda x: (x - at) ** fraction * np.cos(x / width / 2), [at]),
        Factor((-frequency, 2 * frequency), np.sin, list(np.pi * np.arange(-3, 6))),
        Factor(
            (-width, width),
            lambda x: np.cos(frequency * x / width) + 0.3,
            [
                width * (side * np.arccos(-0.3) + 2 * np.pi * k) / frequency
                for side in (-1, 1)
                for k in (-1, 0, 1)
            ],
        ),
    ][dice.integers(4)]


def whole(dice: np.random.Generator) -> Factor:
    low, count = int(dice.integers(-5, 5)), int(power_of_ten(dice, 0.4, 4))
    power, odd, height = dice.uniform(-3, 3), low + dice.integers(count), power_of_ten(dice, -3, 0)
    # One number that is out of line must be among so few that the checks meet it.
    height *= count < 20 and dice.random() < 0.5
    return Factor(
        mulnet.Integers(low, low + count),
        lambda n: (n - low + 1.0) ** power * (1 + height * (n == odd)),
        [odd],
        not height,
    )


KINDS = {
    "decades": decades,
    "near an end": near_an_end,
    "infinite": infinite,
    "roots": roots,
    "whole numbers": whole,
}


@dataclass
class RangeCase:
    kind: str
    factors: list[Factor]
    is_complex: bool
    options: dict

    @property
    def is_smooth(self) -> bool:
        return all(factor.is_smooth for factor in self.factors)

    @property
    def formula(self) -> str:
        return f"{self.kind} on {[factor.bounds for factor in self.factors]}"

    def function(self, *columns: Array) -> Array:
        with np.errstate(all="ignore"):
            values = [f.function(x) for f, x in zip(self.factors, columns, strict=True)]
            coupling = np.prod([1 / np.hypot(1, x) for x in columns], axis=0) * (len(columns) > 1)
            return np.prod(values, axis=0) * np.exp(
                coupling * (1 + 2j if self.is_complex else 1) / 3
            )

    def fit(self) -> mulnet.Model:
        domain = {f"x{axis}": factor.bounds for axis, factor in enumerate(self.factors)}
        try:
            return mulnet.fit(self.function, domain, threads=1, **self.options)
        except mulnet.ToleranceError as missed:
            return missed.model

    def error(self, model: mulnet.Model) -> float:
        dice = np.random.default_rng(0)
        columns = [coordinates(factor, dice) for factor in self.factors]
        truths = self.function(*columns)
        errors = np.nan_to_num(np.abs(model(*columns, threads=1) - truths), nan=inf)
        # Within the slack of a jump between regions, either side's answer is allowed.
        for factor, x in zip(self.factors, columns, strict=True):
            if model.report.regions and factor.jump is not None:
                slack = self.options["tol"] * (factor.bounds[1] - factor.bounds[0])
                errors[np.abs(x - factor.jump) <= slack] = 0
        if self.options["measure"] == "scaled":
            return float(errors.max() / np.abs(truths).max())
        errors[np.maximum(np.abs(truths), errors) <= LEAST] = 0
        offset = self.options.get("atol", 0) / self.options["tol"]
        return float((errors / np.maximum(np.abs(truths) + offset, LEAST)).max())


def coordinates(factor: Factor, dice: np.random.Generator, count: int = 150_000) -> Array:
    """Even values, and values at every distance from the ends and the hard places."""
    if isinstance(factor.bounds, mulnet.Integers):
        return dice.integers(factor.bounds.low, factor.bounds.high + 1, count)
    low, high = np.clip(factor.bounds[:2], -MAX, MAX)
    places = [place for place in (low, high, *factor.places) if abs(place) < MAX]
    places = dice.choice(places, 4 * count)
    units = np.where(places == 0, 1, np.abs(places))
    reaches = dice.choice([[-18, 2], [-8, 8], [-45, 14], [-323, 308]], 4 * count).T
    with np.errstate(over="ignore"):
        near = places + units * dice.choice([-1, 1], 4 * count) * 10 ** dice.uniform(*reaches)
    even = dice.uniform(low, high, count // 2 if high < MAX else 0) if high < MAX else []
    inside = np.concatenate([near[(low <= near) & (near <= high)], even, [low, high] * 500])
    return dice.choice(inside, count)


def range_case(seed: int) -> RangeCase:
    dice = np.random.default_rng([15, seed])
    inputs, kind = dice.choice(len(INPUTS), p=INPUTS) + 1, str(dice.choice(list(KINDS)))
    others = [mild, mild, *KINDS.values()] if inputs == 2 else [mild]
    factors = [KINDS[kind](dice), *(dice.choice(others)(dice) for _ in range(inputs - 1))]
    options = {"measure": "scaled" if dice.random() < 0.25 else "relative", "seed": seed}
    options |= {
        "tol": power_of_ten(dice, [-12, -9, -6, -6, -6][inputs - 1], -3),
        "max_calls": 40_000,
    }
    options |= {"checks": 256} if dice.random() < 0.5 else {}
    if options["measure"] == "relative" and dice.random() < 0.3:
        options["atol"] = options["tol"] * power_of_ten(dice, *dice.choice([[-4, -1], [-60, -4]]))
    return RangeCase(
        kind, factors[:: dice.choice([1, -1])], inputs > 1 and dice.random() < 0.15, options
    )

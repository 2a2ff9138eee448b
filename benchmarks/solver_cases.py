"""Seeded fits for solvers: with tolerances on derivatives, monotone ones, and inverses.

Each case's `error` is scaled so that it is within `options["tol"]` only if every claim holds.
"""

from dataclasses import dataclass, replace

import numpy as np
from case import Case
from random_cases import random_case

import mulnet

POINTS = 6000
# A partial derivative below this share of the largest of its order is zero but for rounding.
VANISHING = 1e-9


def spread(domain, count, random):
    """Half of them crowd towards the faces, and some lie on those."""
    low, high = np.array(list(domain.values()), float).T[:, :, None]
    shares = random.uniform(size=(len(low), count))
    shares[:, ::2] = (1 - np.cos(np.pi * shares[:, ::2])) / 2
    shares[:, ::4] = np.where(random.random(shares[:, ::4].shape) < 0.3, 1, shares[:, ::4])
    shares[:, ::6] = np.where(random.random(shares[:, ::6].shape) < 0.3, 0, shares[:, ::6])
    return np.clip(low + (high - low) * shares, low, high)


def gradients(function, points, widths):
    """By complex steps: indexed by point, output and input."""

    def along(axis):
        step = 1e-30 * widths[axis]
        values = function(*(points + 1j * step * np.eye(len(points))[:, [axis]]))
        values = values if isinstance(values, tuple) else (values,)
        return np.stack([np.imag(own) / step + 0 * points[0] for own in values], axis=-1)

    return np.stack([along(axis) for axis in range(len(points))], axis=-1)


def hessians(function, points, widths, step=2e-6):
    """By differences of the fourth order of those. A step is a power of two, so it adds exactly."""
    steps = 2 ** np.round(np.log2(step * widths))

    def along(axis):
        move = steps[axis] * np.eye(len(points))[:, [axis]]
        odd = [
            gradients(function, points + k * move, widths)
            - gradients(function, points - k * move, widths)
            for k in (1, 2)
        ]
        return (8 * odd[0] - odd[1]) / (12 * steps[axis])

    return np.stack([along(axis) for axis in range(len(points))], axis=-1)


def derivative_error(found, truths, widths):
    """That of the worst partial derivative, over its own largest size."""
    extents = widths if truths.ndim == 3 else np.outer(widths, widths)
    errors = np.abs(found.reshape(truths.shape) - truths).max(0) * extents
    sizes = np.abs(truths).max(0) * extents
    largest = sizes.reshape(len(sizes), -1).max(1).reshape(-1, *[1] * (sizes.ndim - 1))
    units = np.where(sizes > VANISHING * largest, sizes, largest)
    return np.max(errors / np.where(units > 0, units, np.inf))


@dataclass
class DerivativeCase(Case):
    def error(self, model):
        widths = np.ptp(list(self.domain.values()), axis=1).astype(float)
        points = spread(self.domain, POINTS // len(widths), np.random.default_rng(0))
        shares = [super().error(model) / self.options["tol"]]
        for key, found, truth in [
            ("gradient_tol", model.gradient, gradients),
            ("hessian_tol", model.hessian, hessians),
        ]:
            if key in self.options:
                truths = truth(self.function, points, widths)
                shares.append(derivative_error(found(*points), truths, widths) / self.options[key])
        return np.max(shares) * self.options["tol"]


def derivative_case(seed):
    random = np.random.default_rng([seed, 18])
    case = random_case(random.choice(["smooth", "smooth", "waves", "steep"]), seed)
    while not case.is_smooth or len(case.domain) > 5:
        case = random_case("smooth", int(random.integers(10**6, 10**7)))
    options = {"tol": 10 ** random.uniform(-7, -3), "seed": seed, "max_calls": 100_000}
    orders = [["gradient_tol"], ["hessian_tol"], ["gradient_tol", "hessian_tol"]][seed % 3]
    exponents = {"gradient_tol": (-7, -2), "hessian_tol": (-5, -1.5)}
    options |= {key: 10 ** random.uniform(*exponents[key]) for key in orders}
    options |= {} if case.is_callable else {"checks": 5000}
    return DerivativeCase(**vars(replace(case, kind="derivatives", options=options)))


def rising(random, inputs, is_strict):
    """A formula that rises with x0, on the unit box."""
    others = "+".join(f"{random.uniform(-1, 1):.3f}*x{axis}" for axis in range(1, inputs)) or "0"
    middle, rate = random.uniform(0.1, 0.9), 10 ** random.uniform(0, 1.5)
    shapes = [f"exp({rate**0.5:.3f}*x0)", f"log(x0+{1 / rate:.3f})", f"atan({rate:.3f}*(x0-0.5))"]
    if not is_strict:
        shapes += [f"tanh({rate:.3f}*(x0-{middle:.3f}))", f"(x0-{middle:.3f})^3", "x0^4"]
        shapes += [f"max(x0-{middle:.3f}, 0)"]
    return f"{random.choice(shapes)}*exp(({others})/2) + sin({others})"


@dataclass
class MonotoneCase(Case):
    def error(self, model):
        random = np.random.default_rng(0)
        lines = np.repeat(spread(self.domain, 30, random)[:, :, None], 4000, axis=2)
        lines[0] = np.sort(random.uniform(size=lines[0].shape))
        values = model(*lines)
        steps_back = np.diff(values).min() < -16 * np.spacing(np.abs(values).max())
        return np.inf if steps_back else super().error(model)


def monotone_case(seed):
    random = np.random.default_rng([seed, 19])
    inputs = random.choice([1, 1, 2, 2, 3, 4])
    domain = {f"x{axis}": (0, 1) for axis in range(inputs)}
    formula = rising(random, inputs, is_strict=False)
    options = {"tol": 10 ** random.uniform(-9 + inputs, -2), "increasing": "x0", "checks": 1000}
    is_smooth, is_callable = "max" not in formula, random.random() < 0.5
    return MonotoneCase("monotone", formula, domain, None, is_smooth, is_callable, options)


@dataclass
class InverseCase(Case):
    def fit(self):
        forward = Case(**vars(replace(self, options={"tol": self.options["forward"]}))).fit()
        try:
            return forward.invert("x0", tol=self.options["tol"], threads=1)
        except mulnet.ToleranceError as missed:
            return missed.model

    def error(self, model):
        points = spread(self.domain, POINTS, np.random.default_rng(0))
        # At the ends, a value may lie just beyond those that the forward model reaches.
        points[0] = np.clip(points[0], 2 * self.options["tol"], 1 - 2 * self.options["tol"])
        return np.abs(model(self.function(*points)[0], *points[1:]) - points[0]).max()


def inverse_case(seed):
    random = np.random.default_rng([seed, 20])
    inputs = random.choice([1, 2, 2, 3])
    domain, tol = {f"x{axis}": (0, 1) for axis in range(inputs)}, 10 ** random.uniform(-8, -3)
    options = {"tol": tol, "forward": tol * 10 ** random.uniform(-4, -1)}
    return InverseCase("inverse", rising(random, inputs, True), domain, None, True, True, options)


KINDS = {"derivatives": derivative_case, "monotone": monotone_case, "inverse": inverse_case}

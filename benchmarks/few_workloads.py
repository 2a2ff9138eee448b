"""Fifteen functions of one to three inputs, in their physical units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import CoolProp
import numpy as np
from numpy.typing import NDArray
from scipy import special
from true_error import root_mean_square, weighted_points

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Workload:
    """`function` takes one float or one array for each input."""

    function: Callable[..., Array]
    domain: dict[str, tuple[float, float]]

    @property
    def low(self) -> Array:
        return np.array([low for low, _ in self.domain.values()], float)

    @property
    def high(self) -> Array:
        return np.array([high for _, high in self.domain.values()], float)

    def random_points(self, count: int, seed: int) -> Array:
        return np.random.default_rng(seed).uniform(self.low, self.high, (count, len(self.domain)))

    @cached_property
    def quadrature(self) -> tuple[Array, Array, Array]:
        """Points that crowd towards the faces, the function there, and their weights."""
        shares, weights = weighted_points(len(self.domain))
        points = np.clip(self.low + (self.high - self.low) * shares, self.low, self.high)
        return points, self.function(*points.T), weights

    def rms_error(self, model: Callable[[Array], Array]) -> float:
        """As a share of the function's own RMS."""
        points, truth, weights = self.quadrature
        return root_mean_square(model(points) - truth, weights) / root_mean_square(truth, weights)


def franke(x: Array, y: Array) -> Array:
    u, v = 9 * x, 9 * y
    hills = 0.75 * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4)
    hills = hills + 0.5 * np.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4)
    slope = 0.75 * np.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10)
    return hills + slope - 0.2 * np.exp(-((u - 4) ** 2) - (v - 7) ** 2)


def eccentric_anomaly(mean: Array, eccentricity: Array) -> Array:
    """Solves Kepler's equation. Eight steps of Newton's method reach rounding on this domain."""
    angle = mean + 0.85 * eccentricity
    for _ in range(8):
        excess = angle - eccentricity * np.sin(angle) - mean
        angle = angle - excess / (1 - eccentricity * np.cos(angle))
    return angle


def gauss_cos(x: Array, y: Array, z: Array) -> Array:
    return np.exp(-(x**2) - y**2 - z**2) * np.cos(3 * x * y + z)


def call_price(spot: Array, years: Array, volatility: Array) -> Array:
    """Black and Scholes's, at a strike of 100 and a rate of 3%."""
    present_strike, deviation = 100 * np.exp(-0.03 * years), volatility * np.sqrt(years)
    middle = np.log(spot / present_strike) / deviation
    upper, lower = special.ndtr(middle + deviation / 2), special.ndtr(middle - deviation / 2)
    return spot * upper - present_strike * lower


def density_of(fluid: str) -> Callable[..., Array]:
    state = CoolProp.AbstractState("HEOS", fluid)

    def density(kelvin: float, pascal: float) -> float:
        state.update(CoolProp.PT_INPUTS, pascal, kelvin)
        return state.rhomass()

    return np.vectorize(density, otypes=[float])


UNIT = {"x": (-1, 1)}
WORKLOADS = {
    "exp": Workload(np.exp, UNIT),
    "runge": Workload(lambda x: 1 / (1 + 25 * x**2), UNIT),
    "j0": Workload(special.j0, {"x": (0, 100)}),
    "erf": Workload(special.erf, {"x": (-4, 4)}),
    "lgamma": Workload(special.gammaln, {"x": (0.1, 10)}),
    "sqrt": Workload(np.sqrt, {"x": (1e-6, 1)}),
    "abs": Workload(lambda x: np.abs(x - 0.3), UNIT),
    "tanh50": Workload(lambda x: np.tanh(50 * x), UNIT),
    "franke": Workload(franke, {"x": (0, 1), "y": (0, 1)}),
    "jv": Workload(special.jv, {"v": (0, 5), "x": (1, 30)}),
    "water": Workload(density_of("Water"), {"T": (300, 450), "P": (1e6, 2e7)}),
    "co2": Workload(density_of("CO2"), {"T": (320, 400), "P": (8e6, 2e7)}),
    "kepler": Workload(eccentric_anomaly, {"M": (0, np.pi), "e": (0, 0.9)}),
    "gauss_cos": Workload(gauss_cos, {"x": (-1, 1), "y": (-1, 1), "z": (-1, 1)}),
    "black_scholes": Workload(call_price, {"S": (80, 120), "T": (0.25, 2), "vol": (0.1, 0.5)}),
}

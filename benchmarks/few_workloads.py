"""Two sets of fifteen functions of one to three inputs, in their physical units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import CoolProp
import numpy as np
from numpy.typing import NDArray
from scipy import special
from true_error import EACH, root_mean_square, weighted_points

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

    def rms_error(self, model: Callable[[Array], Array], thinning: int = 1) -> float:
        """As a share of the function's own RMS, from one in `thinning` points."""
        points, truth, weights = self.quadrature
        kept = np.arange(len(points)) % EACH < EACH // thinning
        error = root_mean_square(model(points[kept]) - truth[kept], weights[kept])
        return error / root_mean_square(truth, weights)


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


def peaks(x: Array, y: Array) -> Array:
    """MATLAB's sample surface."""
    hills = 3 * (1 - x) ** 2 * np.exp(-(x**2) - (y + 1) ** 2)
    hills = hills - 10 * (x / 5 - x**3 - y**5) * np.exp(-(x**2) - y**2)
    return hills - np.exp(-((x + 1) ** 2) - y**2) / 3


def friction_factor(reynolds: Array, roughness: Array) -> Array:
    """Solves Colebrook's equation for a pipe, by Wright's omega function."""
    slope, rough = 2.51 / reynolds * 2 / np.log(10), roughness / 3.7
    omega = special.wrightomega(rough / slope - np.log(slope))
    return (2 * np.log10(slope * omega)) ** -2


def morse_bend(first: Array, second: Array, angle: Array) -> Array:
    """The energy of a bent molecule: two Morse bonds, and a repulsion between their far ends."""
    bonds = (1 - np.exp(-2 * (first - 1))) ** 2 + (1 - np.exp(-2 * (second - 1))) ** 2
    return bonds + 0.3 / np.sqrt(first**2 + second**2 - 2 * first * second * np.cos(angle))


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
HELD_OUT = {
    "cos": Workload(np.cos, {"x": (0, np.pi / 2)}),
    "humps": Workload(
        lambda x: 1 / ((x - 0.3) ** 2 + 0.01) + 1 / ((x - 0.9) ** 2 + 0.04) - 6, {"x": (0, 1)}
    ),
    "gramacy_lee": Workload(
        lambda x: np.sin(10 * np.pi * x) / (2 * x) + (x - 1) ** 4, {"x": (0.5, 2.5)}
    ),
    "planck": Workload(lambda x: x**3 / np.expm1(x), {"x": (0.01, 20)}),
    "gamma": Workload(special.gamma, {"x": (0.2, 5)}),
    "entropy": Workload(special.entr, {"x": (1e-9, 1)}),
    "rectifier": Workload(lambda x: np.abs(np.sin(x)), {"x": (1, 8)}),
    "fermi": Workload(lambda x: special.expit((5.5 - x) / 0.025), {"x": (0, 10)}),
    "peaks": Workload(peaks, {"x": (-3, 3), "y": (-3, 3)}),
    "gammainc": Workload(special.gammainc, {"a": (1, 10), "x": (0.5, 25)}),
    "nitrogen": Workload(density_of("Nitrogen"), {"T": (250, 500), "P": (1e5, 2e7)}),
    "methane": Workload(density_of("Methane"), {"T": (210, 300), "P": (5e6, 2e7)}),
    "colebrook": Workload(friction_factor, {"Re": (4e3, 1e6), "roughness": (1e-4, 0.05)}),
    "molecule": Workload(morse_bend, {"a": (0.8, 1.6), "b": (0.8, 1.6), "angle": (1.3, 2.6)}),
    "carlson": Workload(special.elliprf, dict.fromkeys("xyz", (0.5, 4))),
}

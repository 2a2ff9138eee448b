"""Functions that change regime along curves and surfaces, as callables with no hints."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy import cos, exp, hypot, sin, sqrt

Array = np.ndarray
# The calls that each kind of border may take, at its tolerance.
KINDS = {
    "open": (1e-8, 40_000),
    "closed": (1e-8, 100_000),
    "three regimes": (1e-7, 150_000),
    "surface": (1e-7, 150_000),
}


@dataclass(frozen=True)
class Workload:
    kind: str
    function: Callable[..., Any]
    # Its value changes at each border, which only the judge of the benchmark is told.
    regime: Callable[..., Array]
    domain: dict[str, tuple[float, float]]
    tol: float
    calls: int
    # Whether a point next to a border may have either side's value.
    jumps: bool
    options: dict[str, Any] = field(default_factory=dict)

    def random_points(self, count: int, seed: int) -> Array:
        low, high = np.transpose(list(self.domain.values()))
        points = np.random.default_rng(seed).uniform(low, high, (count, len(low)))
        if "p" in self.domain:
            points[::2, 0] = low[0] * (high[0] / low[0]) ** np.linspace(0, 1, len(points[::2]))
        return np.clip(points, low, high)

    def values(self, points: Array) -> Array:
        values = self.function(*points.T)
        return np.column_stack(values if isinstance(values, tuple) else [values])

    def crossings(self, count: int, seed: int) -> Array:
        """Points on its borders."""
        near, far = self.random_points(count, seed), self.random_points(count, seed + 1)[::-1]
        own = self.regime(*near.T)
        crosses = own != self.regime(*far.T)
        near, far, own = near[crosses], far[crosses], own[crosses]
        for _ in range(50):
            middle = (near + far) / 2
            stays = (self.regime(*middle.T) == own)[:, None]
            near, far = np.where(stays, middle, near), np.where(stays, far, middle)
        return near

    def error(self, model: Any, count: int = 20_000) -> float:
        """At random points, and at all distances from the borders."""
        low, high = np.transpose(list(self.domain.values()))
        random, on = np.random.default_rng(2), np.repeat(self.crossings(count // 20, 3), 10, axis=0)
        steps = random.normal(size=on.shape) * self.tol ** random.uniform(0.2, 1.2, (len(on), 1))
        points = np.clip([*self.random_points(count, 1), *(on + steps * (high - low))], low, high)
        truths = self.values(points)
        found = model.eval(points).reshape(truths.shape)
        unit = {"relative": np.abs(truths), "absolute": 1}.get(self.options.get("measure", ""))
        errors = np.abs(found - truths) / (np.nanmax(np.abs(truths), 0) if unit is None else unit)
        is_excused = np.isnan(truths) & (np.isnan(found) | (self.options.get("failures") == "skip"))
        errors = np.where(is_excused, 0, np.nan_to_num(errors, nan=np.inf))
        errors = errors.max(axis=1)
        suspects = np.flatnonzero((errors > self.tol) & self.jumps)
        for step in np.concatenate([np.diag(high - low), np.diag(low - high)]) * self.tol:
            beside = np.clip(points[suspects] + step, low, high)
            errors[suspects[self.regime(*beside.T) != self.regime(*points[suspects].T)]] = 0
        return float(errors.max())


def _synthetic(kind, function, regime, jumps, **options) -> Workload:
    names = "xyz" if kind == "surface" else "xy"
    domain = dict.fromkeys(names, (-1.0, 1.0))
    return Workload(kind, function, regime, domain, *KINDS[kind], jumps, options)


def kink(kind: str, level: Callable[..., Array], smooth: Callable[..., Array]) -> Workload:
    return _synthetic(kind, lambda *x: smooth(*x) + abs(level(*x)), lambda *x: level(*x) > 0, False)


def jump(kind: str, level, above, below) -> Workload:
    def function(*x):
        return np.where(level(*x) > 0, above(*x), below(*x))

    return _synthetic(kind, function, lambda *x: level(*x) > 0, True)


def edge(kind: str, level, function) -> Workload:
    """The function fails where `level` is negative."""

    def failing(*x):
        with np.errstate(invalid="ignore"):
            return np.where(level(*x) >= 0, function(*x), np.nan)

    return _synthetic(kind, failing, lambda *x: level(*x) >= 0, True, failures="outside")


def largest_of(scores, values=None) -> Workload:
    """The largest of three `scores`, or else the one of `values` that goes with it."""

    def regime(*x):
        return np.argmax(scores(*x), axis=0)

    def function(*x):
        return np.choose(regime(*x), (values or scores)(*x))

    return _synthetic("three regimes", function, regime, values is not None)


@cache
def _state(name: str) -> Any:
    from CoolProp import AbstractState

    return AbstractState("HEOS", name)


def fluid(
    name: str, p: tuple[float, float], h: tuple[float, float], tol: float = 1e-6, **options
) -> Workload:
    """Temperature and density from pressure and enthalpy."""

    def flash(pressures: Array, enthalpies: Array) -> Array:
        from CoolProp import HmassP_INPUTS

        state, rows = _state(name), []
        for pressure, enthalpy in zip(pressures, enthalpies, strict=True):
            try:
                state.update(HmassP_INPUTS, enthalpy, pressure)
                rows.append((state.T(), state.rhomass(), 0 <= state.Q() <= 1))
            except ValueError:
                rows.append((np.nan, np.nan, False))
        return np.reshape(rows, (-1, 3)).T

    options |= {"measure": "relative", "outputs": ["T", "rho"]}
    function, regime = (lambda *x: tuple(flash(*x)[:2])), (lambda *x: flash(*x)[2])
    return Workload(name, function, regime, {"p": p, "h": h}, tol, 60_000, False, options)


def american_put() -> Workload:
    """Its price by QuantLib's fast scheme, with a strike of 1."""
    import QuantLib as ql

    today, days = ql.Date(2, 1, 2025), ql.Actual365Fixed()
    ql.Settings.instance().evaluationDate = today
    quotes = spot, vol, rate, payout = [ql.SimpleQuote(0.1) for _ in range(4)]
    curves = [ql.FlatForward(today, ql.QuoteHandle(quote), days) for quote in (payout, rate)]
    surface = ql.BlackConstantVol(today, ql.NullCalendar(), ql.QuoteHandle(vol), days)
    process = ql.BlackScholesMertonProcess(
        ql.QuoteHandle(spot),
        *map(ql.YieldTermStructureHandle, curves),
        ql.BlackVolTermStructureHandle(surface),
    )
    exercise = ql.AmericanExercise(today, today + 365)
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, 1), exercise)
    option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.fastScheme()))

    def price(s: float, t: float, sigma: float, r: float, q: float) -> float:
        # QuantLib counts whole days. Any expiry is one year, with its rates and variance scaled.
        for quote, value in zip(quotes, (s, sigma * t**0.5, r * t, q * t), strict=True):
            quote.setValue(value)
        return option.NPV()

    prices = np.vectorize(price, otypes=[float])
    domain = {"S": (0.7, 1.3), "T": (0.05, 2), "vol": (0.1, 0.6), "r": (0.005, 0.1), "q": (0, 0.05)}

    def is_exercised(s: Array, *others: Array) -> Array:
        return prices(s, *others) <= 1 - s + 1e-12

    return Workload(
        "put", prices, is_exercised, domain, 1e-4, 300_000, False, {"measure": "absolute"}
    )


WORKLOADS = {
    "sine_kink": kink("open", lambda x, y: y - 0.4 * sin(2 * x), lambda x, y: exp(x * y / 2)),
    "parabola_jump": jump(
        "open", lambda x, y: y - 1.7 * x * x + 0.45, lambda x, y: cos(x + 2 * y), np.subtract
    ),
    "corner_kink": kink(
        "open", lambda x, y: hypot(x + 1.1, y + 1.2) - 1.3, lambda x, y: sin(x - y)
    ),
    "root_edge": edge(
        "open", lambda x, y: y + 0.3 - exp(x) / 4, lambda x, y: sqrt(y + 0.3 - exp(x) / 4) + x
    ),
    "circle_kink": kink("closed", lambda x, y: x * x + y * y - 0.4, lambda x, y: sin(x + y * y)),
    "ellipse_jump": jump(
        "closed",
        lambda x, y: (x - 0.1) ** 2 + 3 * (y + 0.2) ** 2 + x * y - 0.45,
        lambda x, y: exp(x - y),
        lambda x, y: cos(3 * x * y) - 2,
    ),
    "three_kinks": largest_of(lambda x, y: (sin(x) + y / 3, y * y / 4 - x, 0.2 - y + x * x / 5)),
    "three_jumps": largest_of(
        lambda x, y: (x + y * y / 4, sin(y) - x / 2, 0.1 - y - x / 3),
        lambda x, y: (exp(x * y), 3 + sin(x - y), x * x - 2),
    ),
    "sheet_kink": kink(
        "surface",
        lambda x, y, z: z - 0.3 * sin(x + y) - x * y / 4,
        lambda x, y, z: exp(x / 2) * cos(y + z),
    ),
    "slope_jump": jump(
        "surface",
        lambda x, y, z: x + 0.8 * y + 0.9 * z + y * z / 5 - 0.2,
        lambda x, y, z: sin(x + y * z),
        lambda x, y, z: 2 + exp((y - x) / 2) * z,
    ),
    "water": fluid("Water", (1e4, 2e7), (1e5, 3.6e6)),
    "carbon_dioxide": fluid("CO2", (6e5, 6.6e6), (1e5, 8e5)),
    # CoolProp fails at the critical pressure, and errs by a percent next to the critical point.
    "water_critical": fluid("Water", (1e4, 1e8), (1e5, 3.6e6), 1e-4, failures="skip"),
    "american_put": american_put(),
}

HELD_OUT = {
    "cubic_kink": kink(
        "open", lambda x, y: x - y**3 / 2 + y / 3 - 0.1, lambda x, y: 1 / (3 + x + y)
    ),
    "tanh_jump": jump(
        "open",
        lambda x, y: y - 0.6 * np.tanh(2 * x - 0.3),
        lambda x, y: np.log(3 + x + y),
        lambda x, y: sin(2 * x) * y - 1,
    ),
    "hyperbola_kink": kink(
        "open", lambda x, y: (x + 1.2) * (y + 1.3) - 1, lambda x, y: cos(2 * x * y)
    ),
    "arc_edge": edge(
        "open", lambda x, y: 2.1 - (x - 0.7) ** 2 - (y - 0.5) ** 2, lambda x, y: exp(x) * cos(y)
    ),
    "oval_kink": kink(
        "closed",
        lambda x, y: 2 * (x + 0.15) ** 2 + exp(y) + exp(-2 * y) - 2.6,
        lambda x, y: x * exp(y),
    ),
    "quartic_jump": jump(
        "closed",
        lambda x, y: x**4 + y**4 + (x * x + y * y) / 2 - x * y / 3 - 0.4,
        lambda x, y: 1 / (2.5 + x * y),
        lambda x, y: 2 + sin(x + y),
    ),
    "fan_kinks": largest_of(
        lambda x, y: (exp(y / 2) - 1, sin(x - y / 2) - 0.1, -x - y / 2 + x * y / 6)
    ),
    "tee_jumps": largest_of(
        lambda x, y: (2 * y - 0.3 + x * x / 3, 0.6 * x + y * y / 9, 0.2 - 0.6 * x),
        lambda x, y: (cos(x * y) + 3, exp(x - y) / 4, sin(2 * y) - 2),
    ),
    "bowl_jump": jump(
        "surface",
        lambda x, y, z: y + 0.4 - 0.35 * x * x - 0.25 * (z - 0.2) ** 2,
        lambda x, y, z: exp((x + y + z) / 3),
        lambda x, y, z: x * y - cos(z) - 1,
    ),
    "cap_kink": kink(
        "surface",
        lambda x, y, z: sqrt((x - 1.3) ** 2 + (y - 1.2) ** 2 + (z + 1.4) ** 2) - 1.9,
        lambda x, y, z: sin(x + y) * exp(z / 3),
    ),
    "r134a": fluid("R134a", (2e4, 3.6e6), (1.3e5, 5.2e5)),
    "nitrogen": fluid("Nitrogen", (2e4, 3e6), (-1.3e5, 4e5)),
}

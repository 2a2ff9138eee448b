"""Implied volatility, by inverting a fit of Black's formula. No root finder is written."""

import numpy as np
from scipy.special import erfcx

import mulnet

# The price of a call over the root of forward times strike, by log-moneyness and total volatility.
BLACK = "exp(x/2)*ncdf(x/s + s/2) - exp(-x/2)*ncdf(x/s - s/2)"


def exact_price(x, s):
    """The same in a form that keeps its digits far out of the money."""
    h, t = x / s, s / 2
    return np.exp(-(h * h + t * t) / 2) * (erfcx(-(h + t) / 2**0.5) - erfcx(-(h - t) / 2**0.5)) / 2


on = {"x": (-1, 0), "s": (0.1, 2)}
black = mulnet.fit(BLACK, on, tol=2e-11, measure="relative", outputs="price")
volatility = black.invert("s", tol=1e-9)
print(volatility)

x, s = np.random.default_rng(1).uniform([-1, 0.1], [0, 2], (20_000, 2)).T
error = np.abs(volatility(x=x, price=exact_price(x, s)) / s - 1).max()
print(f"At 20,000 new points: relative error {error:.1e}")
assert error <= 1e-9

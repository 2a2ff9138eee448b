"""Functions of SciPy over the ranges that their users need, each with its value in mpmath."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import mpmath as mp
import numpy as np
from scipy import special as sp
from scipy import stats

from mulnet import Integers

TINY = 1e-300
NEAR_ONE = 1 - 1e-15


@dataclass
class Workload:
    function: Callable[..., Any]
    truth: Callable[..., Any]
    ranges: list[Any]

    @property
    def domain(self) -> dict[str, Any]:
        return dict(zip("abx"[-len(self.ranges) :], self.ranges, strict=True))

    @property
    def tol(self) -> float:
        return 1e-10 if len(self.ranges) == 1 else 1e-8

    def random_points(self, count: int, seed: int, far: float = 300) -> np.ndarray:
        """Half of each input is even, and half is even in the logarithm of its distance from a
        place where users' values crowd. An infinite range is followed for `far` decades."""
        random = np.random.default_rng(seed)
        columns = []
        for bounds in self.ranges:
            if isinstance(bounds, Integers):
                columns.append(random.integers(bounds.low, bounds.high + 1, count))
                continue
            low, high = max(bounds[0], -(10.0**far)), min(bounds[1], 10.0**far)
            even = random.uniform(
                max(low, -50.0) if bounds[0] == -inf else low,
                min(high, 50.0) if bounds[1] == inf else high,
                count,
            )
            least = np.log10(low) if low > 0 else -min(far, 20)
            sign = random.choice([-1, 1], count) if low < 0 < high else np.sign(low + high)
            spread = sign * 10 ** random.uniform(least, np.log10(max(-low, high)), count)
            if high == NEAR_ONE:
                spread = np.where(
                    random.random(count) < 0.3, 1 - 10 ** random.uniform(-15, 0, count), spread
                )
            is_even = (random.random(count) < 0.5) | (spread < low) | (spread > high)
            columns.append(np.where(is_even, even, spread))
        return np.stack(columns, axis=1).astype(float)


def inverse(forward: Callable[..., Any], guess: Callable[..., Any]) -> Callable[..., Any]:
    """The last argument of a positive `forward` that gives a value. SciPy only starts it off."""

    def solve(*arguments: Any) -> Any:
        *fixed, target = arguments
        start = mp.mpf(float(guess(*map(float, arguments))))
        if start == 0:
            return start
        # In the ratio to the start, so that the steps suit any scale.
        ratio = mp.findroot(
            lambda r: mp.log(forward(*fixed, start * r) / target), (1, 1 + 1e-9), verify=False
        )
        return start * ratio.real

    return solve


def vanishing(truth: Callable[..., Any], beyond: float, limit: float = 0) -> Callable[..., Any]:
    """mpmath is slow or fails far out, where the function equals its limit in any double."""
    return lambda x: truth(x) if abs(x) < beyond else mp.mpf(limit if x > 0 else 0)


def lower_gamma(a: Any, x: Any) -> Any:
    return mp.gammainc(a, 0, x, regularized=True) if x < a + 1 else 1 - upper_gamma(a, x)


def upper_gamma(a: Any, x: Any) -> Any:
    return mp.gammainc(a, x, inf, regularized=True) if x >= a + 1 else 1 - lower_gamma(a, x)


def beta_share(a: Any, b: Any, x: Any) -> Any:
    return mp.betainc(a, b, 0, x, regularized=True)


def t_tail(df: Any, t: Any) -> Any:
    return beta_share(df / 2, 0.5, df / (df + t * t)) / 2


def scaled_erfc(x: Any) -> Any:
    return mp.exp(x * x) * mp.erfc(x) if x < 1e9 else 1 / (x * mp.sqrt(mp.pi))


def scaled_i(v: Any, x: Any) -> Any:
    return mp.besseli(v, x) * mp.exp(-x) if x < 1e20 else 1 / mp.sqrt(2 * mp.pi * x)


def scaled_k(v: Any, x: Any) -> Any:
    return mp.besselk(v, x) * mp.exp(x) if x < 1e20 else mp.sqrt(mp.pi / (2 * x))


def dawson(x: Any) -> Any:
    return mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x) if abs(x) < 1e9 else 1 / (2 * x)


def voigt(x: Any, gamma: Any) -> Any:
    z = mp.mpc(x, gamma) / mp.sqrt(2)
    return (mp.exp(-z * z) * mp.erfc(-1j * z)).real / mp.sqrt(2 * mp.pi)


def exponential_integral(n: Any, x: Any) -> Any:
    """For a whole order, mpmath's sum cancels by over 40 digits, and it does not notice."""
    with mp.workdps(150):
        return mp.expint(n, x)


def kolmogorov(x: Any) -> Any:
    return 1 - mp.jtheta(4, 0, mp.exp(-2 * x * x)) if x < 3 else 2 * mp.exp(-2 * x * x)


WORKLOADS = {
    "erfc": Workload(sp.erfc, vanishing(mp.erfc, 50), [(-10, inf)]),
    "erfcx": Workload(sp.erfcx, scaled_erfc, [(-20, inf)]),
    "erf": Workload(sp.erf, mp.erf, [(-inf, inf)]),
    "ndtri": Workload(sp.ndtri, inverse(mp.ncdf, sp.ndtri), [(TINY, NEAR_ONE)]),
    "gamma": Workload(sp.gamma, mp.gamma, [(TINY, 171)]),
    "exp1": Workload(sp.exp1, vanishing(mp.e1, 1e3), [(TINY, inf)]),
    "k0": Workload(sp.k0, lambda x: mp.besselk(0, x), [(TINY, 690)]),
    "i0e": Workload(sp.i0e, lambda x: scaled_i(0, x), [(0, inf)]),
    "lambertw": Workload(lambda x: sp.lambertw(x).real, mp.lambertw, [(0, inf)]),
    "ellipk": Workload(sp.ellipk, mp.ellipk, [(0, NEAR_ONE)]),
    "zeta": Workload(sp.zeta, vanishing(mp.zeta, 100, 1), [(1 + 1e-9, inf)]),
    "airy": Workload(lambda x: sp.airy(x)[0], mp.airyai, [(-2, 100)]),
    "norm.logcdf": Workload(
        stats.norm.logcdf,
        lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)),
        [(-1e6, 37)],
    ),
    "kv": Workload(sp.kv, mp.besselk, [(0, 10), (1e-6, 600)]),
    "gammainc": Workload(sp.gammainc, lower_gamma, [(0.1, 30), (1e-8, 1e3)]),
    "chi2.sf": Workload(
        lambda k, x: stats.chi2.sf(x, k),
        lambda k, x: upper_gamma(k / 2, x / 2),
        [Integers(1, 100), (1e-6, 1300)],
    ),
    "t.sf": Workload(lambda df, t: stats.t.sf(t, df), t_tail, [(1, 40), (0, 1e6)]),
    "beta": Workload(sp.beta, mp.beta, [(1e-6, 300), (1e-6, 300)]),
    "gammaincinv": Workload(
        sp.gammaincinv, inverse(lower_gamma, sp.gammaincinv), [(0.5, 100), (1e-100, 0.999)]
    ),
    "voigt_profile": Workload(
        lambda x, gamma: sp.voigt_profile(x, 1, gamma), voigt, [(0, 1e4), (1e-3, 1e3)]
    ),
    "expn": Workload(sp.expn, exponential_integral, [Integers(1, 50), (1e-10, 600)]),
    "betainc": Workload(sp.betainc, beta_share, [(0.5, 10), (0.5, 10), (1e-10, 0.99)]),
}
HELD_OUT = {
    "ndtr": Workload(sp.ndtr, vanishing(mp.ncdf, 50, 1), [(-inf, inf)]),
    "erfinv": Workload(sp.erfinv, mp.erfinv, [(0, NEAR_ONE)]),
    "erfcinv": Workload(sp.erfcinv, inverse(mp.erfc, sp.erfcinv), [(TINY, 0.999)]),
    "dawsn": Workload(sp.dawsn, dawson, [(-inf, inf)]),
    "digamma": Workload(sp.digamma, mp.digamma, [(1e-10, 1e6)]),
    "trigamma": Workload(lambda x: sp.polygamma(1, x), lambda x: mp.psi(1, x), [(1e-100, 1e6)]),
    "k1e": Workload(sp.k1e, lambda x: scaled_k(1, x), [(TINY, inf)]),
    "i1": Workload(sp.i1, lambda x: mp.besseli(1, x), [(0, 700)]),
    "expit": Workload(sp.expit, lambda x: 1 / (1 + mp.exp(-x)), [(-690, 1e6)]),
    "ellipkm1": Workload(sp.ellipkm1, lambda p: mp.pi / (2 * mp.agm(1, mp.sqrt(p))), [(TINY, 1e6)]),
    "wrightomega": Workload(sp.wrightomega, lambda x: mp.lambertw(mp.exp(x)), [(-690, 1e6)]),
    "exprel": Workload(sp.exprel, lambda x: mp.expm1(x) / x if x else 1, [(-1e6, 700)]),
    "kstwobign.sf": Workload(stats.kstwobign.sf, kolmogorov, [(0.05, 18)]),
    "ive": Workload(sp.ive, scaled_i, [(0, 20), (1e-6, 1e6)]),
    "gammaincc": Workload(sp.gammaincc, upper_gamma, [(0.01, 20), (1e-6, 650)]),
    "poisson.cdf": Workload(
        stats.poisson.cdf, lambda k, mu: upper_gamma(k + 1, mu), [Integers(0, 60), (1e-3, 600)]
    ),
    "t.isf": Workload(
        lambda df, p: stats.t.isf(p, df),
        inverse(t_tail, lambda df, p: stats.t.isf(p, df)),
        [(1, 100), (1e-30, 0.4)],
    ),
    "hurwitz": Workload(sp.zeta, mp.zeta, [(1.001, 20), (1e-3, 1e6)]),
    "poch": Workload(sp.poch, mp.rf, [(1e-3, 1e6), (0, 20)]),
    "agm": Workload(sp.agm, mp.agm, [(1e-6, 1e6), (1e-6, 1e6)]),
    "kn": Workload(sp.kn, mp.besselk, [Integers(0, 25), (1e-4, 600)]),
    "elliprf": Workload(sp.elliprf, mp.elliprf, [(1e-2, 1e2)] * 3),
}

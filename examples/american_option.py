"""An American put with a strike of 1, from QuantLib, across the boundary of early exercise."""

import numpy as np
import QuantLib as ql

import mulnet

TODAY, DAYS = ql.Date(2, 1, 2025), ql.Actual365Fixed()
ql.Settings.instance().evaluationDate = TODAY
quotes = spot, volatility, rate, payout = [ql.SimpleQuote(0.1) for _ in range(4)]
process = ql.BlackScholesMertonProcess(
    ql.QuoteHandle(spot),
    ql.YieldTermStructureHandle(ql.FlatForward(TODAY, ql.QuoteHandle(payout), DAYS)),
    ql.YieldTermStructureHandle(ql.FlatForward(TODAY, ql.QuoteHandle(rate), DAYS)),
    ql.BlackVolTermStructureHandle(
        ql.BlackConstantVol(TODAY, ql.NullCalendar(), ql.QuoteHandle(volatility), DAYS)
    ),
)
option = ql.VanillaOption(
    ql.PlainVanillaPayoff(ql.Option.Put, 1), ql.AmericanExercise(TODAY, TODAY + 365)
)
option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.fastScheme()))


def price(s, years, vol=0.3, r=0.05, q=0.01):
    # QuantLib counts whole days. Any expiry is one year, with its rates and its variance scaled.
    for quote, value in zip(quotes, (s, vol * years**0.5, r * years, q * years), strict=True):
        quote.setValue(value)
    return option.NPV()


def fit_and_check(domain, tol):
    put = mulnet.fit(price, domain, tol=tol, measure="absolute", vectorized=False, checks=256)
    low, high = np.transpose([*domain.values()])
    points = np.random.default_rng(1).uniform(low, high, (3000, len(domain)))
    found, exercised = put.eval(points), 1 - points[:, 0]
    error = np.abs(found - [price(*point) for point in points]).max()
    print(f"{put.report}\nAt 3,000 new points: error {error:.1e}\n")
    assert error <= tol and np.all(found >= exercised - tol)
    return put


TWO = {"S": (0.7, 1.3), "T": (0.05, 2)}
fit_and_check(TWO, 1e-5)

# Gamma jumps where early exercise starts, so the Greeks are fitted where the put is held.
HELD = {"S": (0.9, 1.3), "T": (0.25, 2)}
put = mulnet.fit(price, HELD, gradient_tol=1e-4, hessian_tol=1e-2, vectorized=False, checks=256)
print(put.report)
spots, step = np.linspace(0.91, 1.29, 20), 1e-3
below, at, above = (np.array([price(s + move, 1) for s in spots]) for move in (-step, 0, step))
delta, gamma = (above - below) / (2 * step), (above - 2 * at + below) / step**2
errors = [
    np.abs(put.gradient(spots, 1)[:, 0] - delta).max() / np.abs(delta).max(),
    np.abs(put.hessian(spots, 1)[:, 0, 0] - gamma).max() / gamma.max(),
]
print("Beside QuantLib's differences: delta {:.1e}, gamma {:.1e}\n".format(*errors))
assert errors[0] <= 1e-4 and errors[1] <= 1e-2

# At early exercise only the curvature jumps, which is not followed among five inputs. So one
# tensor train must do, and its claim stops at about 1e-3.
fit_and_check(TWO | {"vol": (0.1, 0.6), "r": (0.005, 0.1), "q": (0, 0.05)}, 5e-3)

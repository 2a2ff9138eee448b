"""An American put from QuantLib, with delta and gamma from the network's own derivatives."""

import numpy as np
import QuantLib as ql

import mulnet

TODAY = ql.Date(2, 1, 2025)
ql.Settings.instance().evaluationDate = TODAY
spot, volatility = ql.SimpleQuote(100), ql.SimpleQuote(0.2)
days = ql.Actual365Fixed()
process = ql.BlackScholesProcess(
    ql.QuoteHandle(spot),
    ql.YieldTermStructureHandle(ql.FlatForward(TODAY, 0.03, days)),
    ql.BlackVolTermStructureHandle(
        ql.BlackConstantVol(TODAY, ql.NullCalendar(), ql.QuoteHandle(volatility), days)
    ),
)
option = ql.VanillaOption(
    ql.PlainVanillaPayoff(ql.Option.Put, 100), ql.AmericanExercise(TODAY, TODAY + 365)
)
option.setPricingEngine(ql.FdBlackScholesVanillaEngine(process, 200, 400))


def price(s, vol):
    spot.setValue(s)
    volatility.setValue(vol)
    return option.NPV()


# The box stays clear of early exercise, where gamma jumps to zero. The pricer's grid moves with its
# inputs, which makes its prices slightly noisy, so a much tighter tolerance cannot be met.
# `smooth` gives one polynomial, whose derivatives have no jumps.
DOMAIN = {"S": (85, 120), "vol": (0.2, 0.4)}
put = mulnet.fit(price, DOMAIN, tol=1e-4, smooth=True, vectorized=False, checks=100)
print(put.report)

# A tolerance covers values only, so derivatives need a check of their own.
errors = []
for s, vol in np.random.default_rng(1).uniform(*np.transpose([*DOMAIN.values()]), (100, 2)):
    exact = np.array([price(s, vol), option.delta(), option.gamma()])
    found = [put(s, vol), put.gradient(s, vol)[0], put.hessian(s, vol)[0, 0]]
    errors.append(np.abs(found / exact - 1))
value, delta, gamma = np.max(errors, axis=0)
print(f"\nWorst of 100 new points: price {value:.3%}, delta {delta:.2%}, gamma {gamma:.1%}")
assert value < 0.002 and delta < 0.01 and gamma < 0.05

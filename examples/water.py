"""Steam tables from CoolProp: temperature and density from pressure and enthalpy."""

import time

import CoolProp
import numpy as np

import mulnet

# The box holds liquid, steam, and the mixture between them. mulnet is told nothing of that.
DOMAIN = {"p": (1e4, 2e7), "h": (1e5, 3.6e6)}
TOL = 1e-6
state = CoolProp.AbstractState("HEOS", "Water")


def properties(p, h):
    state.update(CoolProp.HmassP_INPUTS, h, p)
    return state.T(), state.rhomass()


water = mulnet.fit(
    properties, DOMAIN, tol=TOL, measure="relative", outputs=["T", "rho"], vectorized=False
)
print(water.report)

random = np.random.default_rng(1)
p, h = 1e4 * 2000 ** random.uniform(size=5000), random.uniform(*DOMAIN["h"], 5000)
started = time.perf_counter()
exact = np.array([*map(properties, p, h)])
between = time.perf_counter()
found = water(p, h)
speedup = (between - started) / (time.perf_counter() - between)
error = np.max(np.abs(found / exact - 1))
print(f"\nAt 5,000 new points: error {error:.1e}, {speedup:,.0f} times as fast as CoolProp")
assert error <= TOL

# The heat capacity was never fitted: it is the reciprocal of the temperature's slope.
capacity = 1 / water.gradient(5e6, 4e5)[0, 1]
properties(5e6, 4e5)
print(f"cp at 5 MPa and 400 kJ/kg: {capacity:.1f} J/(kg K); CoolProp has {state.cpmass():.1f}")
assert abs(capacity / state.cpmass() - 1) < 1e-3

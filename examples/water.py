"""The density, enthalpy and viscosity of liquid water, from CoolProp."""

import time

import numpy as np
from CoolProp.CoolProp import PropsSI

import mulnet

# At 1 MPa water boils at 453 K, so the whole box is liquid. A box across the boiling line would
# hold a jump along a curve, which no fit of a reasonable size can follow.
DOMAIN = {"T": (300, 450), "P": (1e6, 2e7)}
TOL = 1e-8


def properties(kelvin, pascal):
    return tuple(PropsSI(key, "T", kelvin, "P", pascal, "Water") for key in "DHV")


water = mulnet.fit(properties, DOMAIN, tol=TOL, outputs=["rho", "h", "mu"], checks=256)
print(water.report)

kelvin, pascal = np.random.default_rng(1).uniform(*np.transpose([*DOMAIN.values()]), (2000, 2)).T
started = time.perf_counter()
exact = np.column_stack(properties(kelvin, pascal))
between = time.perf_counter()
found = water(kelvin, pascal)
speedup = (between - started) / (time.perf_counter() - between)
error = np.max(np.abs(found - exact) / np.abs(exact).max(axis=0))
print(f"\nAt 2,000 new points: error {error:.1e}, {speedup:,.0f} times as fast as PropsSI")
assert error <= TOL

# The heat capacity was never fitted: it is the slope of the enthalpy.
capacity = water.gradient(350.0, 5e6)[1, 0]
exact_capacity = PropsSI("C", "T", 350, "P", 5e6, "Water")
print(f"cp at 350 K and 5 MPa: {capacity:.3f} J/(kg K); CoolProp has {exact_capacity:.3f}")
assert abs(capacity / exact_capacity - 1) < 1e-5

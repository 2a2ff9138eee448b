"""The comoving distance in a flat universe, fast enough for the inner loop of a sampler."""

import numpy as np
from scipy import integrate

import mulnet

# Redshift, the share of matter, and the equation of state of dark energy.
DOMAIN = {"z": (0, 3), "matter": (0.1, 0.5), "w": (-1.5, -0.5)}
HUBBLE_MPC = 299_792.458 / 70
TOL = 1e-8


def slowness(z, matter, w):
    return (matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** (3 + 3 * w)) ** -0.5


def distance_per_redshift(z, matter, w):
    """Dividing by z removes the root at z = 0, so that a relative tolerance makes sense."""
    mean, _ = integrate.quad_vec(lambda t: slowness(t * z, matter, w), 0, 1, epsrel=1e-13)
    return HUBBLE_MPC * mean


model = mulnet.fit(distance_per_redshift, DOMAIN, tol=TOL, measure="relative")
print(model.report)


def distance(z, matter, w):
    return z * model(z, matter, w)


print(f"\nTo z = 1 with 30% matter and w = -1: {distance(1.0, 0.3, -1.0):.4f} Mpc")
points = np.random.default_rng(1).uniform(*np.transpose([*DOMAIN.values()]), (500, 3))
exact = [
    HUBBLE_MPC * integrate.quad(slowness, 0, z, (matter, w), epsabs=0, epsrel=1e-12)[0]
    for z, matter, w in points
]
error = np.abs(distance(*points.T) / exact - 1).max()
print(f"Worst relative error at 500 new points: {error:.1e}")
assert error <= TOL

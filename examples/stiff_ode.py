"""A stiff reactor through `solve_ivp`, with a fitted right-hand side and its Jacobian."""

import numpy as np
from scipy.integrate import solve_ivp

import mulnet


def reactor(fuel, heat):
    """A stirred tank whose reaction ignites, and then far outruns its flow."""
    rate = 0.08 * fuel * np.exp(heat / (1 + heat / 25))
    return 1 - fuel - rate, 14 * rate - 1.5 * heat


on = {"fuel": (0, 1), "heat": (0, 14)}
model = mulnet.fit(reactor, on, tol=1e-10, gradient_tol=1e-7, outputs=["burning", "heating"])
print(model.report)

# The solver's trial steps leave the box, since the tank starts at a corner of it.
options = {"method": "Radau", "t_eval": np.linspace(0, 4, 41), "rtol": 1e-9, "atol": 1e-11}
fitted = solve_ivp(
    lambda _, state: model(*state, outside="extrapolate"),
    (0, 4),
    [1, 0],
    jac=lambda _, state: model.gradient(*state, outside="extrapolate"),
    **options,
)
exact = solve_ivp(lambda _, state: reactor(*state), (0, 4), [1, 0], **options)
error = np.abs(fitted.y - exact.y).max()
print(f"It ignites to a heat of {exact.y[1].max():.1f}; the two solutions differ by {error:.1e}")
assert fitted.success and error < 1e-4

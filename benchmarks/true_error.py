"""The true error of a model, by a search and a quadrature that share no code with mulnet's.

With many inputs, most of an error may lie in a corner that uniform points never reach. So points
crowd towards all faces, and towards a `focus` where the function is known to be hard.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

Array = NDArray[np.float64]
# It takes points of the unit box, one a row.
Field = Callable[[Array], Array]

# Towards every face and two opposite corners, distances are uniform numbers to these powers.
POWERS = (1.5, 2.5, 5.0)
# Towards the focus they are exponential, at these rates.
RATES = (2.0, 6.0, 18.0, 54.0, 200.0)


def weighted_points(inputs: int, focus: Array | None = None, each: int = 2**13, seed: int = 0):
    """Sobol points of the unit box, and weights that make their mean an integral.

    There are `each` uniform points, and as many for every way of crowding. `focus` has 0 or 1 for
    the inputs that have a hard end, and NaN for the others.
    """
    sobol = qmc.Sobol(inputs, seed=seed)
    blocks = [sobol.random(each)]
    for power in POWERS:
        u = sobol.random(each)
        blocks += [0.5 + np.sign(u - 0.5) * (1 - (1 - np.abs(2 * u - 1)) ** power) / 2]
        blocks += [sobol.random(each) ** power, 1 - sobol.random(each) ** power]
    rates = () if focus is None else RATES
    for rate in rates:
        u = sobol.random(each)
        distances = -np.log1p(u * np.expm1(-rate)) / rate
        blocks.append(np.where(np.isnan(focus), u, np.abs(focus - distances)))
    points = np.vstack(blocks)
    low, high = (np.log(np.maximum(side, 1e-17)) for side in (points, 1 - points))
    totals = [side.sum(axis=1) for side in (np.minimum(low, high) + np.log(2), low, high)]
    logs = [
        (1 / power - 1) * total - inputs * np.log(power) for power in POWERS for total in totals
    ]
    for rate in rates:
        total, count = np.nansum(np.abs(points - focus), axis=1), np.isfinite(focus).sum()
        logs.append(count * np.log(rate / -np.expm1(-rate)) - rate * total)
    return points, len(blocks) / (1 + np.exp(np.minimum(logs, 700)).sum(axis=0))


def root_mean_square(values: Array, weights: Array) -> float:
    peak = np.abs(values).max()
    return float(peak and peak * np.sqrt(np.mean(weights * (values / peak) ** 2)))


def largest(field: Field, starts: Array, climbs: int = 12) -> float:
    """The largest magnitude, by scanning one input at a time from the best of `starts`."""
    inputs = starts.shape[1]
    ends = np.geomspace(1e-7, 2e-2, 10)
    line = np.concatenate([np.sin(np.linspace(0, np.pi / 2, 65)) ** 2, ends, 1 - ends])
    # The same points on their nearest faces and edges, and every vertex.
    dice = np.random.default_rng(0)
    some = starts[dice.choice(len(starts), len(starts) // 2)]
    is_moved = dice.random(some.shape) < dice.uniform(0.5, 1, (len(some), 1))
    vertices = list(product([0.0, 1.0], repeat=inputs)) if inputs <= 12 else starts[:1]
    starts = np.vstack([starts, np.where(is_moved, some.round(), some), vertices])
    order = np.argsort(-np.nan_to_num(np.abs(field(starts)), nan=np.inf))[: 40 * climbs]
    _, apart = np.unique((starts[order] * 4).round(), axis=0, return_index=True)
    tops = starts[order[np.sort(apart)[:climbs]]]
    for reach in (0.05, 0.01, 0.002):
        for axis in range(inputs):
            near = np.clip(tops[:, [axis]] + np.linspace(-reach, reach, 11), 0, 1)
            places = np.hstack([np.tile(line, (len(tops), 1)), near])
            points = np.repeat(tops[:, None], places.shape[1], axis=1)
            points[:, :, axis] = places
            heights = np.abs(field(points.reshape(-1, inputs))).reshape(places.shape)
            tops = points[np.arange(len(tops)), heights.argmax(axis=1)]
    return float(heights.max())


def true_error(model: Field, truth: Field, measure: str, points: Array, weights: Array) -> float:
    """The error in `measure`, from points of `weighted_points`."""

    def error(points: Array) -> Array:
        exact = truth(points)
        return (model(points) - exact) / (exact if measure == "relative" else 1)

    if measure in ("rms", "l2"):
        unit = root_mean_square(truth(points), weights) if measure == "rms" else 1
        return root_mean_square(error(points), weights) / unit
    return largest(error, points) / (largest(truth, points, 3) if measure == "scaled" else 1)

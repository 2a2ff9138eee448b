"""The true error of a model, by a search and a quadrature that share no code with mulnet's.

With many inputs, most of an error may lie in a corner that uniform points never reach. So points
crowd towards all faces, and towards a `focus` or the seams where the function is known to be hard.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

Array = NDArray[np.float64]
# It takes points of the unit box, one a row.
Field = Callable[[Array], Array]

# The points of each way of crowding, unless fewer are asked for.
EACH = 2**13
# Towards every face and two opposite corners, distances are uniform numbers to these powers.
POWERS = (1.5, 2.5, 5.0)
# Towards the focus they are exponential, at these rates.
RATES = (2.0, 6.0, 18.0, 54.0, 200.0)
# Towards a seam their density is 1/(distance + width), for each of these widths.
WIDTHS = (1e-2, 1e-7)


class Seam(NamedTuple):
    """The plane of the unit box on which input `axis` is `offset + slopes @ point`."""

    axis: int
    offset: float
    # Zero at `axis`, and at the axis of every other seam of the same feature.
    slopes: tuple[float, ...]

    def place(self, points: Array) -> Array:
        return np.clip(self.offset + points @ self.slopes, 0, 1)

    def masses(self, points: Array, width: float) -> tuple[Array, Array, Array]:
        """The seam's place, and the integrals of 1/(distance + width) below and above it."""
        place = self.place(points)
        return place, np.log1p(place / width), np.log1p((1 - place) / width)

    def crowd(self, points: Array, width: float) -> None:
        place, below, above = self.masses(points, width)
        mass = points[:, self.axis] * (below + above) - below
        points[:, self.axis] = np.clip(place + np.sign(mass) * width * np.expm1(abs(mass)), 0, 1)

    def log_density(self, points: Array, width: float) -> Array:
        place, below, above = self.masses(points, width)
        return -np.log((np.abs(points[:, self.axis] - place) + width) * (below + above))


def face_densities(points: Array) -> list[Array]:
    """The logarithm of the density of each way of crowding towards the faces."""
    inputs = points.shape[1]
    low, high = (np.log(np.maximum(side, 1e-17)) for side in (points, 1 - points))
    totals = [side.sum(axis=1) for side in (np.minimum(low, high) + np.log(2), low, high)]
    return [
        (1 / power - 1) * total - inputs * np.log(power) for power in POWERS for total in totals
    ]


def total_density(logs: Sequence[Array]) -> Array:
    return np.exp(np.clip(logs, -700, 700)).sum(axis=0)


@lru_cache(32)
def face_points(inputs: int, each: int) -> tuple[Array, Array, Array]:
    """What all functions share: the crowded points, their total density, and more uniform ones."""
    sobol = qmc.Sobol(inputs, seed=0)
    blocks = [sobol.random(each)]
    for power in POWERS:
        u = sobol.random(each)
        blocks += [0.5 + np.sign(u - 0.5) * (1 - (1 - np.abs(2 * u - 1)) ** power) / 2]
        blocks += [sobol.random(each) ** power, 1 - sobol.random(each) ** power]
    points = np.vstack(blocks)
    spare = np.array([sobol.random(each) for _ in RATES])
    return points, total_density(face_densities(points)), spare


def weighted_points(
    inputs: int,
    focus: Array | None = None,
    each: int = EACH,
    features: Sequence[Sequence[Seam]] = (),
) -> tuple[Array, Array]:
    """Sobol points of the unit box, and weights that make their mean an integral.

    There are `each` uniform points, and as many for every way of crowding. `focus` has 0 or 1 for
    the inputs that have a hard end, and NaN for the others.
    """
    shared, shared_density, spare = face_points(inputs, each)
    uniform, blocks = cycle(spare), [shared]
    rates = () if focus is None else RATES
    for rate in rates:
        u = next(uniform)
        distances = -np.log1p(u * np.expm1(-rate)) / rate
        blocks.append(np.where(np.isnan(focus), u, np.abs(focus - distances)))
    for seams, width in product(features, WIDTHS):
        blocks.append(next(uniform).copy())
        for seam in seams:
            seam.crowd(blocks[-1], width)
    points = np.vstack(blocks)
    density = np.append(shared_density, total_density(face_densities(points[len(shared) :])))
    logs = [np.zeros(len(points))]
    if focus is not None:
        hard = np.isfinite(focus)
        total = np.abs(points[:, hard] - focus[hard]).sum(axis=1)
        logs += [hard.sum() * np.log(rate / -np.expm1(-rate)) - rate * total for rate in rates]
    for seams, width in product(features, WIDTHS):
        logs.append(sum(seam.log_density(points, width) for seam in seams))
    return points, len(points) / each / (density + total_density(logs))


def near_seams(points: Array, seams: Sequence[Seam]) -> Array:
    """`points` moved to where the seams meet, at every distance down to the last bit.

    Half of them are first moved to their nearest edges and faces.
    """
    dice = np.random.default_rng(0)
    points = np.vstack([points, np.where(dice.random(points.shape) < 0.8, points.round(), points)])
    distances = 10 ** dice.uniform(-18, -1, len(points))
    for seam in seams:
        moved = seam.place(points) + distances * dice.normal(size=len(points))
        points[:, seam.axis] = np.clip(moved, 0, 1)
    return points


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

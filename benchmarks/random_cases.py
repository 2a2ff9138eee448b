"""Seeded functions of 1 to 10 inputs, with random options.

A kind is a function from a `Draw` to its outputs, and a line in `KINDS`. Each kind has dice of its
own, so a new one changes no other's cases.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from case import MEASURES, Case
from true_error import Seam

# The shares of 1 to 10 inputs. One, two and three each have code of their own; the rest share it.
INPUTS = np.array([35, 28, 15, 7, 5, 3, 2, 2, 1, 2]) / 100
RANGES = [(0, 1), (-1, 1), (-7.3, 2.1), (300, 350), (1e6, 2e7), (0.001, 0.02)]


class Output(NamedTuple):
    formula: str
    is_smooth: bool
    # The least tolerance worth asking for. Below it, most fits would only run into their budget.
    tightest: float
    # The formula is of order 1, and is multiplied by this.
    size: float = 1.0


class Draw:
    """The dice of one case, what they chose first, and the parts that functions are made of."""

    def __init__(self, kind: str, seed: int) -> None:
        self.dice = dice = np.random.default_rng([zlib.crc32(kind.encode()), seed])
        self.inputs = int(dice.choice(len(INPUTS), p=INPUTS)) + 1
        self.measure = self.pick(*MEASURES)
        self.precision = "f32" if dice.random() < 0.15 else "f64"
        # With many inputs, the goal "size" trains networks, which costs as much as ten other fits.
        depth, size = 0.15, 0.2 if self.inputs <= 3 else 0.06
        self.goal = str(dice.choice(["speed", "size", "depth"], p=[1 - size - depth, size, depth]))
        self.smooth = dice.random() < 0.12
        # Every range is later multiplied by this.
        self.length = 1.0
        self.ranges = [self.pick(*RANGES) for _ in range(self.inputs)]
        self.features: list[list[Seam]] = []
        self.jumps: list[Seam] = []

    @property
    def has_pieces(self) -> bool:
        """Without them, a fit takes seconds to give up on a sharp feature, so it gets mild ones."""
        return self.inputs <= 3 and not self.smooth and self.goal != "depth"

    def pick(self, *choices):
        return choices[self.dice.integers(len(choices))]

    def between(self, low: float, high: float) -> float:
        return round(float(self.dice.uniform(low, high)), 4)

    def decades(self, low: float, high: float) -> float:
        return float(f"{np.exp(self.dice.uniform(np.log(low), np.log(high))):.3g}")

    def by_inputs(self, *choices):
        """The first choice for one input, the second for two, and the last for all the rest."""
        return choices[min(self.inputs, len(choices)) - 1]

    @property
    def domain(self) -> dict[str, tuple[float, float]]:
        ranges = [(low * self.length, high * self.length) for low, high in self.ranges]
        return {f"x{axis}": ends for axis, ends in enumerate(ranges)}

    def unit(self, axis: int) -> str:
        """An input as a share of its range."""
        low, high = self.domain[f"x{axis}"]
        return f"((x{axis} - {low})/{high - low})"

    def axes(self, most: int) -> list[int]:
        count = self.dice.integers(min(most, self.inputs)) + 1
        return self.dice.permutation(self.inputs)[:count].tolist()

    def mean(self, axes) -> str:
        """A weighted mean of some inputs, between 0 and 1."""
        terms = [f"{self.between(0.3, 1)}*{self.unit(axis)}" for axis in axes]
        return f"(({' + '.join(terms)})/{len(terms)})"

    def background(self) -> str:
        """A smooth function of all the inputs, between -1 and 1."""
        t, rate, shift = self.mean(range(self.inputs)), self.between(0.5, 4), self.between(0, 6)
        factors = [f"cos({self.between(-1, 1)} + {self.unit(k)})" for k in range(self.inputs)]
        return self.pick(
            f"sin({rate}*{t} + {shift})",
            f"exp(-{rate}*{t})",
            f"1/(1 + {rate}*{t})",
            f"log(1 + {rate}*{t})/2",
            f"cos({rate}*{self.mean(self.axes(2))}*{self.mean(self.axes(1))} + {shift})*{t}",
            "*".join(factors),
            f"({' + '.join(factors)})/{self.inputs}",
        )

    def over_background(self, feature: str) -> str:
        """`feature`, which lies between -1 and 1, added to a background or multiplied by one.

        A faint feature is the harder to notice. A relative error needs a function without roots.
        """
        level = 3 if self.measure == "relative" else self.pick(0, 0, 3)
        height, background = self.decades(1e-3, 1), self.background()
        joined = self.pick("{} + {}*({})", "({})*(1 + {}*({}))")
        return f"{level} + {joined.format(background, height, feature)}"

    def place(self) -> float:
        """In a range: anywhere, close to an end, or where halving puts a border or nearly does."""
        end, border = self.decades(1e-4, 0.05), self.pick(0.25, 0.5, 0.75)
        anywhere = [self.between(0.02, 0.98)] * 4
        return self.pick(*anywhere, end, 1 - end, border, border + end / 10)

    def distances(self, axes) -> list[str]:
        """The signed distances along some inputs from a new feature."""
        seams = [Seam(axis, self.place(), (0.0,) * self.inputs) for axis in axes]
        self.features.append(seams)
        return [f"({self.unit(seam.axis)} - {seam.offset})" for seam in seams]

    def oblique_distance(self) -> str:
        """The signed distance along one input from a new plane, which may only cut off a corner."""
        axis, *others = self.dice.permutation(self.inputs)[: self.pick(2, 2, 3)].tolist()
        slopes = [self.between(-1, 1) if k in others else 0.0 for k in range(self.inputs)]
        offset = round(self.place() - sum(slopes) * self.pick(0, 0.5, 1), 6)
        self.features.append([Seam(axis, offset, tuple(slopes))])
        plane = "".join(f" - {slopes[k]}*{self.unit(k)}" for k in others)
        return f"(({self.unit(axis)} - {offset}{plane})/{len(others) + 1})"

    def bend(self, distance: str) -> str:
        cusp = self.between(0.3, 1) if self.has_pieces else 1
        power = self.pick(1, cusp, self.between(1, 3.5))
        return f"{self.pick('abs({})', 'max({}, 0)').format(distance)}^{power}"


def smooth(draw: Draw) -> list[Output]:
    first, second = draw.background(), draw.background()
    formula = draw.pick(draw.over_background(first), f"exp({draw.between(1, 4)}*({second}))")
    return [Output(formula, True, draw.by_inputs(1e-13, 1e-11, 1e-8, 1e-6))]


def waves(draw: Draw) -> list[Output]:
    """Some have a whole number of periods, which a regular grid aliases."""
    t, periods = draw.mean(draw.axes(3)), draw.decades(1, draw.by_inputs(200, 8, 2.5, 2))
    whole = f"cos({2 * round(periods)}*pi*{draw.unit(draw.axes(1)[0])})"
    wave = draw.pick(f"sin({2 * periods}*pi*{t})", f"sin({2 * periods}*pi*{t}^2)", whole)
    return [Output(draw.over_background(wave), True, draw.by_inputs(1e-11, 1e-9, 1e-6, 1e-5))]


def steep(draw: Draw) -> list[Output]:
    """A front, a peak with heavy or with light tails, or a layer at one end of an input."""
    steepest = draw.by_inputs(1e5, 1e3, 100) if draw.has_pieces else draw.by_inputs(50, 20, 12)
    rate, shape = draw.decades(5, steepest), draw.dice.integers(4)
    if shape == 0:
        feature = f"{draw.pick('tanh', '0.6*atan')}({rate}*{draw.distances(draw.axes(1))[0]})"
    elif shape == 1:
        end = draw.unit(draw.axes(1)[0])
        feature = f"exp(-{rate}*{draw.pick(end, f'(1 - {end})')})"
    else:
        squares = " + ".join(f"{distance}^2" for distance in draw.distances(draw.axes(2)))
        # A peak without tails is promised to be found only if it is wider than the checks' gaps.
        rate = min(rate, draw.by_inputs(100, 10) * (1 if shape == 2 else 10))
        feature = ("exp(-{})" if shape == 2 else "1/(1 + {})").format(f"{rate}^2*({squares})")
    return [Output(draw.over_background(feature), True, draw.by_inputs(1e-10, 1e-7, 1e-5, 1e-4))]


def kink(draw: Draw) -> list[Output]:
    """A kink or a cusp across one input."""
    feature = draw.bend(*draw.distances(draw.axes(1)))
    tightest = draw.by_inputs(1e-10, 1e-7, 1e-5) if draw.has_pieces else 1e-3
    return [Output(draw.over_background(feature), False, tightest)]


def oblique_kink(draw: Draw) -> list[Output]:
    """A kink along a slanted plane, or the tip of a cone."""
    if draw.inputs == 1:
        draw.inputs, draw.ranges = 2, [*draw.ranges, draw.pick(*RANGES)]
    if draw.dice.random() < 0.7:
        feature = draw.bend(draw.oblique_distance())
    else:
        feature = "hypot({}, {})/1.5".format(
            *draw.distances(draw.dice.permutation(draw.inputs)[:2])
        )
    return [Output(draw.over_background(feature), False, 2e-4 if draw.has_pieces else 1e-3)]


def jump(draw: Draw) -> list[Output]:
    """Across one input. The inner `sign` alone would take a third value at the jump itself."""
    # No single polynomial follows a jump, and a fit takes seconds to find that out.
    if draw.inputs <= 3:
        draw.smooth, draw.goal = False, draw.pick("speed", "speed", "size")
    feature = f"sign(sign({draw.distances(draw.axes(1))[0]}) + 0.5)"
    draw.jumps += draw.features[-1]
    tightest = draw.by_inputs(1e-10, 1e-7, 1e-4) if draw.has_pieces else 1e-2
    return [Output(draw.over_background(feature), False, tightest)]


def scaled(draw: Draw, sign: int) -> list[Output]:
    """Values, and often ranges, whose squares are beyond the precision that is asked for."""
    most = 30 if draw.precision == "f32" else 280
    draw.length = 10.0 ** (sign * draw.pick(0, int(draw.dice.integers(3, most - 7))))
    (output,) = draw.pick(smooth, smooth, steep, kink)(draw)
    return [output._replace(size=10.0 ** (sign * int(draw.dice.integers(6, most))))]


def tiny(draw: Draw) -> list[Output]:
    return scaled(draw, -1)


def huge(draw: Draw) -> list[Output]:
    return scaled(draw, 1)


def several_outputs(draw: Draw) -> list[Output]:
    """Two to four, of unlike sizes. One of them, in any place, may be the hard one."""
    kinds = [smooth] * draw.pick(1, 1, 2, 3) + [draw.pick(smooth, waves, steep, kink)]
    outputs = [kinds[index](draw)[0] for index in draw.dice.permutation(len(kinds))]
    return [output._replace(size=draw.decades(1e-6, 1e6)) for output in outputs]


KINDS: dict[str, Callable[[Draw], list[Output]]] = {
    "smooth": smooth,
    "waves": waves,
    "steep": steep,
    "kink": kink,
    "oblique kink": oblique_kink,
    "jump": jump,
    "tiny": tiny,
    "huge": huge,
    "several outputs": several_outputs,
}


def random_case(kind: str, seed: int) -> Case:
    draw = Draw(kind, seed)
    outputs, dice = KINDS[kind](draw), draw.dice
    formula = ", ".join(f"{output.size}*({output.formula})" for output in outputs)
    is_smooth, is_callable = all(output.is_smooth for output in outputs), dice.random() < 0.5
    options = {"measure": draw.measure, "precision": draw.precision, "seed": seed}
    options |= {"goal": draw.goal, "smooth": draw.smooth}
    options |= {"checks": 256} if dice.random() < 0.5 else {}

    tightest = max(output.tightest for output in outputs)
    if draw.precision == "f32":
        tightest = max(tightest, draw.by_inputs(5e-7, 2e-6, 1e-5))
    options["tol"] = draw.decades(tightest, max(1e-2, 10 * tightest))
    if draw.measure in ("absolute", "l2"):
        options["tol"] *= max(output.size for output in outputs)
    # A formula's default checks alone take up to 100,000 calls.
    options["max_calls"] = 10_000 if is_callable or "checks" in options else 200_000
    hard_places = draw.features, draw.jumps
    return Case(kind, formula, draw.domain, None, is_smooth, is_callable, options, *hard_places)

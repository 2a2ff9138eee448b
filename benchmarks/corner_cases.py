"""Seeded functions of 4 to 10 inputs whose difficulty lies in a corner or along an edge."""

import numpy as np
from case import MEASURES, Case

KINDS = ("corner peak", "layer", "bump", "peak on an edge", "near a pole", "power of a sum")


def corner_case(seed: int) -> Case:
    dice = np.random.default_rng(seed)

    def decades(low: float, high: float) -> float:
        return float(f"{np.exp(dice.uniform(np.log(low), np.log(high))):.3g}")

    inputs, kind = int(dice.integers(4, 11)), KINDS[dice.integers(len(KINDS))]
    low, width = [(0, 1), (0, 1), (-1, 2), (300, 50)][dice.integers(4)]
    domain = {f"x{axis}": (low, low + width) for axis in range(inputs)}
    corner = dice.integers(2, size=inputs) if dice.random() < 0.7 else np.zeros(inputs)
    # The distance of each input from the corner, as a share of its range.
    away = [
        f"(({low + width} - {name})/{width})" if end else f"(({name} - {low})/{width})"
        for name, end in zip(domain, corner, strict=True)
    ]
    count = inputs if dice.random() < 0.4 else dice.integers(2, inputs)
    *hard, free = dice.permutation(inputs)
    hard = hard[:count] if count < inputs or kind == "peak on an edge" else [*hard, free]

    def total(axes, low: float, high: float) -> str:
        return "(" + " + ".join(f"{decades(low, high)}*{away[axis]}" for axis in axes) + ")"

    everywhere = total(range(inputs), 0.1, 0.5)
    bases = ["2", f"2 + {everywhere}", f"3 + cos{everywhere}", f"exp(-{everywhere})"]
    bases += [f"4 + sin(3*{away[0]}*{away[1]}) + {away[2]}^2", f"5 - sqrt(1 + {everywhere})"]
    base, height, is_smooth = bases[dice.integers(6)], decades(0.003, 10), True
    distance = total(hard, 0.3, 1)
    if kind == "corner peak":
        formula = f"(1 + {decades(0.3, 4)}*{distance})^-{len(hard) + 1}"
    elif kind == "layer":
        # Some vanish in the corner itself.
        depth = f"({decades(4, 250)}*{distance})"
        formula = f"{base} + {height}*{dice.choice([1, 1, 1, depth])}*exp(-{depth})"
    elif kind == "bump":
        # Some lie a width or so inside the box.
        rate = decades(4, 300)
        inset = round(dice.choice([0, 0, dice.uniform(0, 1.5)]) / (rate * len(hard)) ** 0.5, 3)
        squares = " + ".join(f"({away[axis]} - {inset})^2" for axis in hard)
        formula = f"{base} + {height}*exp(-{rate}*({squares}))"
    elif kind == "peak on an edge":
        along = f"{decades(2, 30)}*({away[free]} - {dice.uniform(0.1, 0.9):.2f})^2"
        formula = f"{base} + {height}*exp(-{decades(3, 60)}*{distance} - {along})"
    elif kind == "near a pole":
        shape = dice.choice(["1/{}", "1/{}", "{}^-2", "1/sqrt{}", "(3 - log{})"])
        formula = f"{base} + {shape.format(f'({decades(0.02, 0.5)} + {distance})')}"
    else:
        is_smooth = bool(dice.random() < 0.3)
        power = dice.integers(3, 13) if is_smooth else round(dice.uniform(0.3, 4.5), 2)
        formula = f"{dice.choice([base, '0.01'])} + ({distance}/{len(hard) ** 0.5:.3g})^{power}"

    focus = np.where(np.isin(range(inputs), hard), corner, np.nan)
    tol = decades(1e-7 if is_smooth else 1e-5, 1e-2)
    options = {"tol": tol, "measure": MEASURES[seed % 5], "seed": seed}
    options |= {"checks": 256} if seed // 10 % 2 else {}
    return Case(kind, formula, domain, focus, is_smooth, seed // 5 % 2 == 1, options)

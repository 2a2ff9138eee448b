"""Standard test functions of 3 to 50 inputs.

The engineering models have the ranges of UQTestFuns 0.7.0. The last four are Genz's families.
"""

import numpy as np
from few_workloads import Workload


def ishigami(x1, x2, x3):
    return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)


def otl_circuit(rb1, rb2, rf, rc1, rc2, beta):
    base, load = 12 * rb2 / (rb1 + rb2), beta * (rc2 + 9)
    share = load / (load + rf)
    return (base + 0.74) * share + 11.35 * (1 - share) + 0.74 * rf / rc1 * share


def piston(mass, area, v0, spring, p0, ambient, t0):
    energy = p0 * v0 / t0 * ambient
    a = p0 * area + 19.62 * mass - spring * v0 / area
    volume = area * (np.sqrt(a * a + 4 * spring * energy) - a) / (2 * spring)
    return 2 * np.pi * np.sqrt(mass / (spring + energy * (area / volume) ** 2))


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    resistance = np.log(r / rw) * (1 / tu + 1 / tl) + 2 * length / (rw**2 * kw)
    return 2 * np.pi * (hu - hl) / resistance


def robot_arm(*inputs):
    lengths, angles = np.array(inputs[:4]), np.array(inputs[4:])
    return np.abs((lengths * np.exp(1j * angles.cumsum(axis=0))).sum(axis=0))


def friedman(x1, x2, x3, x4, x5, *unused):
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def wing_weight(sw, wfw, aspect, sweep, q, taper, tc, nz, wdg, wp):
    planform = sw**0.758 * aspect**0.6 * taper**0.04 * np.cos(np.radians(sweep)) ** -0.9
    loading = wfw**0.0035 * q**0.006 * (nz * wdg) ** 0.49
    return 0.036 * planform * loading * (100 * tc) ** -0.3 + sw * wp


def oscillatory(*x):
    return np.cos(0.3 + 9 * np.mean(x, axis=0))


def corner_peak(*x):
    return (1 + 1.85 * np.mean(x, axis=0)) ** (-1.0 - len(x))


def gaussian(*x):
    return np.exp(-np.sum((np.array(x) - 0.5) ** 2, axis=0))


def box(count: int, low: float = 0, high: float = 1, stem: str = "x") -> dict:
    return {f"{stem}{index + 1}": (low, high) for index in range(count)}


WORKLOADS = {
    "Ishigami": Workload(ishigami, box(3, -np.pi, np.pi)),
    "OTLCircuit": Workload(
        otl_circuit,
        dict(
            rb1=(50, 150),
            rb2=(25, 70),
            rf=(0.5, 3),
            rc1=(1.2, 2.5),
            rc2=(0.25, 1.2),
            beta=(50, 300),
        ),
    ),
    "Piston": Workload(
        piston,
        dict(
            mass=(30, 60),
            area=(0.005, 0.02),
            v0=(0.002, 0.01),
            spring=(1000, 5000),
            p0=(90_000, 110_000),
            ambient=(290, 296),
            t0=(340, 360),
        ),
    ),
    "Borehole": Workload(
        borehole,
        dict(
            rw=(0.05, 0.15),
            r=(100, 50_000),
            tu=(63_070, 115_600),
            hu=(990, 1100),
            tl=(63.1, 116),
            hl=(700, 820),
            length=(1120, 1680),
            kw=(9985, 12_045),
        ),
    ),
    "RobotArm": Workload(robot_arm, box(4, stem="length") | box(4, 0, 2 * np.pi, "angle")),
    "Friedman": Workload(friedman, box(10)),
    "WingWeight": Workload(
        wing_weight,
        dict(
            sw=(150, 200),
            wfw=(220, 300),
            aspect=(6, 10),
            sweep=(-10, 10),
            q=(16, 45),
            taper=(0.5, 1),
            tc=(0.08, 0.18),
            nz=(2.5, 6),
            wdg=(1700, 2500),
            wp=(0.025, 0.08),
        ),
    ),
    "Oscillatory10": Workload(oscillatory, box(10)),
    "CornerPeak10": Workload(corner_peak, box(10)),
    "Gaussian20": Workload(gaussian, box(20)),
    "Oscillatory50": Workload(oscillatory, box(50)),
}

"""Two sets of standard test functions of 3 to 50 inputs.

The engineering models have the ranges of UQTestFuns 0.7.0; an unbounded input runs between its
0.001 and 0.999 quantiles. The oscillatory, peaked and Gaussian functions are Genz's families.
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


def dette_curved(x1, x2, x3):
    valley = 4 * (x1 - 2 + 8 * x2 - 8 * x2**2) ** 2 + (3 - 4 * x2) ** 2
    return valley + 16 * np.sqrt(x3 + 1) * (2 * x3 - 1) ** 2


def dette_8(*x):
    sums = np.cumsum(x[2:], axis=0)[1:]
    return dette_curved(*x[:3]) + np.arange(4, 9) @ np.log1p(sums)


def hartmann(*x):
    rates = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
        [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
        [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
        [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
    ]
    wells = zip([1, 1.2, 3, 3.2], rates, centres, strict=True)
    return -sum(depth * np.exp(-((np.transpose(x) - at) ** 2) @ rate) for depth, rate, at in wells)


def undamped_oscillator(mass, c1, c2, limit, force, duration):
    frequency = np.sqrt((c1 + c2) / mass)
    return 3 * limit - np.abs(2 * force / (c1 + c2) * np.sin(frequency * duration / 2))


def damped_oscillator(mp, ms, kp, ks, zp, zs, s0):
    primary, secondary = np.sqrt(kp / mp), np.sqrt(ks / ms)
    frequency, damping = (primary + secondary) / 2, (zp + zs) / 2
    tuning = (primary - secondary) / frequency
    coupling = damping * zs / (zp * zs * (4 * damping**2 + tuning**2) + ms / mp * damping**2)
    response = (zp * primary**3 + zs * secondary**3) * primary / (4 * damping * frequency**4)
    return np.sqrt(np.pi * s0 / (4 * zs * secondary**3) * coupling * response)


def flood(flow, strickler, downstream, upstream, dyke, bank, length, width):
    depth = (flow / (width * strickler * np.sqrt((upstream - downstream) / length))) ** 0.6
    return dyke + bank - downstream - depth


def sulfur(q, y, life, psi, beta, f_psi, t2, clear, albedo2):
    return -0.5 * 1361 * clear * t2 * albedo2 * beta * psi * f_psi * 3 * q * y * life / 365 / 510


def product_peak(*x):
    return 1 / np.prod(5.0**-2 + (np.array(x) - 0.5) ** 2, axis=0)


def ackley(*x):
    cone = np.exp(-0.2 * np.sqrt(np.mean(np.square(x), axis=0)))
    return 20 + np.e - 20 * cone - np.exp(np.mean(np.cos(2 * np.pi * np.array(x)), axis=0))


def welch(*x):
    slopes = [0, 0.05, 0.08, 0, 1, -0.03, 0.03, 0, -0.09, -0.01]
    slopes += [-0.07, 0, 0, -0.04, 0.06, 0, -0.01, -0.03, -5, 0]
    curved = 5 * x[11] / (1 + x[0]) + 5 * (x[3] - x[19]) ** 2 + 40 * x[18] ** 3 + 0.25 * x[12] ** 2
    return curved + slopes @ np.array(x)


def rosenbrock(*x):
    x = np.array(x)
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, axis=0)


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
HELD_OUT = {
    "DetteCurved": Workload(dette_curved, box(3)),
    "Hartmann6": Workload(hartmann, box(6)),
    "UndampedOscillator": Workload(
        undamped_oscillator,
        dict(
            mass=(0.8455, 1.155),
            c1=(0.691, 1.309),
            c2=(0.0691, 0.1309),
            limit=(0.3455, 0.6545),
            force=(0.382, 1.618),
            duration=(0.382, 1.618),
        ),
    ),
    "DampedOscillator": Workload(
        damped_oscillator,
        dict(
            mp=(1.097, 2.031),
            ms=(0.007311, 0.01354),
            kp=(0.5317, 1.808),
            ks=(0.005317, 0.01808),
            zp=(0.01412, 0.1527),
            zs=(0.004155, 0.07701),
            s0=(73.11, 135.4),
        ),
    ),
    "Flood": Workload(
        flood,
        dict(
            flow=(500, 3000),
            strickler=(15, 54.8),
            downstream=(49, 51),
            upstream=(54, 56),
            dyke=(7, 9),
            bank=(55, 56),
            length=(4990, 5010),
            width=(295, 305),
        ),
    ),
    "Dette8": Workload(dette_8, box(8)),
    "Sulfur": Workload(
        sulfur,
        dict(
            q=(46.1, 109.4),
            y=(0.1428, 1.75),
            life=(1.571, 19.25),
            psi=(1.768, 14.14),
            beta=(0.1334, 0.6749),
            f_psi=(0.9677, 2.986),
            t2=(0.205, 1.641),
            clear=(0.2905, 0.5236),
            albedo2=(0.4099, 1.265),
        ),
    ),
    "ProductPeak10": Workload(product_peak, box(10)),
    "Ackley10": Workload(ackley, box(10, -32.768, 32.768)),
    "Welch20": Workload(welch, box(20, -0.5, 0.5)),
    "Rosenbrock50": Workload(rosenbrock, box(50, -5, 10)),
}

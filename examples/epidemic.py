"""A curve with error bars from 100 runs of an ODE solver, some of which fail.

Without arguments, this fits itself as a program. With three, it is that program: it solves an
epidemic, and prints the infected share of the population on each day.
"""

import sys
from pathlib import Path

DAYS = 60
STEPS_A_DAY = 4


def solve(contacts, recovery, seeded):
    """The SIR model, by the classical Runge-Kutta method."""

    def slopes(healthy, infected):
        new = contacts * healthy * infected
        return -new, new - recovery * infected

    def moved(state, by, step):
        return [value + step * slope for value, slope in zip(state, by, strict=True)]

    state, step, curve = [1 - seeded, seeded], 1 / STEPS_A_DAY, []
    for _ in range(DAYS * STEPS_A_DAY):
        stages = [slopes(*state)]
        for share in (0.5, 0.5, 1):
            stages.append(slopes(*moved(state, stages[-1], share * step)))
        for weight, stage in zip((1, 2, 2, 1), stages, strict=True):
            state = moved(state, stage, weight * step / 6)
        curve.append(state[1])
    return curve[STEPS_A_DAY - 1 :: STEPS_A_DAY]


def simulate(arguments):
    inputs = [float(word) for word in arguments]
    # One run in twelve is lost, as on a busy cluster.
    if hash(tuple(inputs)) % 12 == 0:
        sys.exit("the node was preempted")
    print(*solve(*inputs))


def fit():
    import numpy as np

    import mulnet

    model = mulnet.fit(
        command=[sys.executable, "-S", Path(__file__), "{contacts}", "{recovery}", "{seeded}"],
        on={"contacts": (0.25, 0.5), "recovery": (0.08, 0.16), "seeded": (1e-3, 2e-2, "log")},
        budget=100,
        field=True,
        failures="skip",
        jobs=4,
        journal="epidemic.csv",
    )
    print(model.report)
    model.plot("epidemic.svg")

    low, high = model.interval(contacts=0.4, recovery=0.1, seeded=0.005)
    truth = np.array(solve(0.4, 0.1, 0.005))
    day = truth.argmax()
    print(f"the peak, on day {day + 1}, is {truth[day]:.5f}: {low[day]:.5f} to {high[day]:.5f}")
    assert np.mean((low <= truth) & (truth <= high)) > 0.8


if __name__ == "__main__":
    simulate(sys.argv[1:]) if sys.argv[1:] else fit()

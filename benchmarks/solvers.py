"""What checked derivatives, monotone fits and an inverse cost.

`solvers.py` rewrites the tables of docs/solvers.md. With the names of workloads, it only prints the
rows of their derivatives.
"""

import runpy
import sys
import warnings
from pathlib import Path

import few_workloads
import lbriv
import many_workloads
import numpy as np
from common import both_sets, chosen, geometric_mean, least_seconds, publish, table
from solver_cases import derivative_error, gradients, hessians, spread

import mulnet

TOLERANCES = {"tol": 1e-6, "gradient_tol": 1e-6, "hessian_tol": 1e-4}
ROUGH = ["abs", "co2"]
MANY = [
    ["Ishigami", "OTLCircuit", "Borehole", "Friedman", "WingWeight", "Oscillatory10"],
    ["DetteCurved", "Hartmann6", "UndampedOscillator", "Flood", "Dette8", "ProductPeak10"],
]
SETS = [
    {name: own for name, own in few.items() if name not in ROUGH} | {n: many[n] for n in names}
    for few, many, names in zip(
        (few_workloads.WORKLOADS, few_workloads.HELD_OUT),
        (many_workloads.WORKLOADS, many_workloads.HELD_OUT),
        MANY,
        strict=True,
    )
]
MONOTONE = [
    ("100*tanh(r/900)", {"r": (0, 5000)}, {"tol": 0.1, "measure": "absolute"}),
    ("erf(x)", {"x": (-4, 4)}, {"tol": 1e-10}),
    ("max(x, 0)^2", {"x": (-1, 1)}, {"tol": 1e-6}),
    ("sqrt(x + 0.01)", {"x": (0, 1)}, {"tol": 1e-6, "precision": "f32"}),
    ("tanh(3*x*y)", {"x": (0, 1), "y": (0, 1)}, {"tol": 1e-6}),
    ("exp(x*y)/(1+z)", {"x": (0, 1), "y": (0, 1), "z": (0, 1)}, {"tol": 1e-6}),
    ("atan(a*(1+b*c))+sin(d*e)", dict.fromkeys("abcde", (0, 1)), {"tol": 1e-5}),
]


def best_model(function, domain, **options):
    try:
        return mulnet.fit(function, domain, **options)
    except mulnet.ToleranceError as missed:
        return missed.model


def true_errors(workload, model):
    """Over their tolerances, if the function takes complex numbers."""
    widths = np.ptp(list(workload.domain.values()), axis=1).astype(float)
    points = spread(workload.domain, 4000, np.random.default_rng(0))
    # Differences of the gradients need room, and steps that suit a range of many decades.
    low = np.array(list(workload.domain.values()), float)[:, 0]
    steps = np.where(low > 0, np.minimum(widths, 50 * low), widths)
    try:
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            truths = [own(workload.function, points, steps) for own in (gradients, hessians)]
    except (TypeError, ValueError, np.exceptions.ComplexWarning):
        return None
    # A function that takes an absolute value accepts complex numbers, but loses their steps.
    move = 1e-6 * steps[:, None] * np.random.default_rng(0).normal(size=points.shape)
    change = (workload.function(*(points + move)) - workload.function(*(points - move))) / 2
    if np.abs(np.sum(truths[0][:, 0] * move.T, 1) - change).max() > 1e-2 * np.abs(change).max():
        return None
    pairs = zip((model.gradient, model.hessian), truths, (1e-6, 1e-4), strict=True)
    return max(derivative_error(own(*points), truth, widths) / tol for own, truth, tol in pairs)


def derivative_cell(name, workload):
    print(f"fitting {name}", file=sys.stderr)
    plain = best_model(workload.function, workload.domain, tol=1e-6)
    try:
        model = best_model(workload.function, workload.domain, max_calls=200_000, **TOLERANCES)
    except mulnet.SingularityError:
        return {"name": name, "report": None}
    points = spread(workload.domain, 100_000, np.random.default_rng(0))
    slow, fast = (least_seconds(lambda m=m: m(*points, threads=1)) for m in (model, plain))
    return {
        "name": name,
        "report": model.report,
        "calls": model.report.calls / plain.report.calls,
        "error": true_errors(workload, model) if model.report.met else None,
        "time": slow / fast,
    }


def summary(cells):
    met = [cell for cell in cells if cell["report"] and cell["report"].met]
    errors = [cell["error"] for cell in met if cell["error"] is not None]
    return {
        "Met": f"{len(met)} of {len(cells)}",
        "Their calls over those for values alone": f"{geometric_mean(c['calls'] for c in met):.1f}",
        "Their time of evaluation over that": f"{geometric_mean(c['time'] for c in met):.1f}",
        "The worst true error over its tolerance": f"{max(errors):.2f}, of {len(errors)} judged",
    }


def details(cells):
    def row(cell):
        if not (report := cell["report"]):
            return [cell["name"], "refused", *[""] * 5]
        found = (report.gradient_error, report.hessian_error)
        return [
            cell["name"],
            "yes" if report.met else "no",
            f"{report.calls:,} ({cell['calls']:.1f})",
            *("" if error is None else f"{error:.1e}" for error in found),
            "" if cell["error"] is None else f"{cell['error']:.2f}",
            f"{cell['time']:.1f}",
        ]

    header = ["Function", "Met", "Calls (ratio)", "Gradient", "Hessian", "True / tolerance", "Time"]
    return table(header, map(row, cells))


def monotone_row(formula, domain, options):
    first = next(iter(domain))
    free, model = (best_model(formula, domain, increasing=own, **options) for own in ((), first))
    points = spread(domain, 2_000_000, np.random.default_rng(0))
    slow, fast = (least_seconds(lambda m=m: m(*points, threads=1)) for m in (model, free))
    lines = np.repeat(points[:, :: 2_000_000 if len(domain) == 1 else 100_000, None], 1, axis=2)
    along = np.linspace(*domain[first], 2_000_000 // lines.shape[1])
    backs = []
    for own in (free, model):
        values = own(along + 0 * lines[0], *lines[1:])
        backs.append(max(0, -np.diff(values).min()) / np.spacing(np.abs(values).max()))
    verdict = "" if model.report.met else " (missed)"
    return [f"`{formula}`", f"{options['tol']:g}{verdict}", *(f"{b:.2g}" for b in backs)] + [
        f"{slow / fast:.2f}"
    ]


def implied_volatility():
    example = runpy.run_path(str(Path(__file__).parent.parent / "examples/implied_volatility.py"))
    model, random = example["volatility"], np.random.default_rng(0)
    x, s = random.uniform([-1, 0.1], [0, 2], (200_000, 2)).T
    price = example["exact_price"](x, s)
    ours = least_seconds(lambda: model(x, price, threads=1)) / len(x)
    # With a strike of 1, the forward is exp(x).
    arguments = (price * np.exp(x / 2), np.exp(x), 1.0, 1)
    assert np.allclose(lbriv.vectorized_implied_vol(*arguments), s)
    theirs = least_seconds(lambda: lbriv.vectorized_implied_vol(*arguments)) / len(x)
    error = np.abs(model(x, price) / s - 1).max()
    return (
        f"It errs by {error:.1e} at 200,000 points, has {model.nbytes / 1000:.0f} kB, and takes "
        f"{1e9 * ours:.0f} ns a point. Jäckel's takes {1e9 * theirs:.0f} ns, {theirs / ours:.1f} "
        "times as long."
    )


def main(names):
    warnings.simplefilter("ignore")
    workloads = SETS[0] | SETS[1]
    sets = {
        title: [derivative_cell(name, workloads[name]) for name in members]
        for title, members in chosen(names, *SETS).items()
    }
    texts = {"derivatives": both_sets(sets, summary, details)}
    if not names:
        header = [
            "Formula",
            "Tolerance",
            "A free fit",
            "A monotone one",
            "Time over the free one's",
        ]
        texts["monotone"] = table(header, [monotone_row(*case) for case in MONOTONE])
        texts["inverse"] = implied_volatility()
    for section, text in texts.items():
        print(text)
        if not names:
            publish("solvers.md", section, text)


if __name__ == "__main__":
    main(sys.argv[1:])

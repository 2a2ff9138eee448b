"""A function with the options of its fit, and what the judge may know of where it is hard."""

import runpy
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from true_error import Array, Field, Seam, near_seams, true_error, weighted_points

import mulnet

MEASURES = ("scaled", "rms", "relative", "absolute", "l2")
NUMPY = vars(np) | {"max": np.maximum, "atan": np.arctan}
# The quadrature of a quick judgement errs by some percent, so a mean error above this share of the
# tolerance is measured again on more points.
CLOSE_CALL = 0.85


@cache
def compiled(formula: str):
    return compile(formula.replace("^", "**") + ",", "<formula>", "eval")


@dataclass
class Case:
    """`formula` is also Python once `^` is `**`, so NumPy gives a truth of its own."""

    kind: str
    formula: str
    domain: dict[str, tuple[float, float]]
    # For each input, the end at which the function is hard, or NaN.
    focus: Array | None
    is_smooth: bool
    is_callable: bool
    options: dict = field(default_factory=dict)
    # Each kink, jump, front or peak lies where the seams of one entry meet.
    features: list[list[Seam]] = field(default_factory=list)
    jumps: list[Seam] = field(default_factory=list)

    def function(self, *columns: Array) -> tuple[Array, ...]:
        return eval(compiled(self.formula), NUMPY, dict(zip(self.domain, columns, strict=True)))

    def fit(self) -> mulnet.Model:
        """The model, whether or not it meets the tolerance."""
        function = self.function if self.is_callable else self.formula
        try:
            return mulnet.fit(function, self.domain, threads=1, **self.options)
        except mulnet.ToleranceError as missed:
            return missed.model

    def error(self, model: mulnet.Model) -> float:
        """That of the worst output, in the measure and the precision that were asked for."""
        measure, tol = self.options.get("measure", "scaled"), self.options.get("tol", 1e-6)
        is_mean, run = measure in ("rms", "l2"), self.runner(model)
        low, high = np.array(list(self.domain.values()), float).T

        def place(points: Array) -> Array:
            # Within the slack of a jump between regions, either side's answer is allowed.
            for seam in self.jumps if model.report.regions else []:
                points, slack = points.copy(), 1.001 * np.clip(tol, 1e-13, 0.01)
                distances = points[:, seam.axis] - seam.offset
                moved = seam.offset + np.copysign(slack, distances)
                is_near, is_inside = np.abs(distances) < slack, (moved >= 0) & (moved <= 1)
                points[is_near, seam.axis] = np.where(is_inside, moved, 2 * seam.offset - moved)[
                    is_near
                ]
            return np.clip(low + (high - low) * points, low, high)

        def output_error(output: int, points: Array, weights: Array) -> float:
            return true_error(
                lambda points: run(place(points)).reshape(len(points), -1)[:, output],
                lambda points: self.function(*place(points).T)[output],
                measure,
                points,
                weights,
            )

        def judge(each: int) -> float:
            points, weights = weighted_points(len(low), self.focus, each, self.features)
            if not is_mean:
                points = np.vstack([points, *(near_seams(points[:each], f) for f in self.features)])
            return np.max([output_error(k, points, weights) for k in range(len(model.outputs))])

        if self.focus is not None:
            return judge(2**12)
        error = judge(2**10)
        return judge(2**13) if is_mean and error > CLOSE_CALL * tol else error

    def runner(self, model: mulnet.Model) -> Field:
        """mulnet's own evaluator uses doubles, so floats need an export."""
        if self.options.get("precision") != "f32":
            return lambda points: model.eval(points, threads=1)
        with tempfile.TemporaryDirectory() as folder:
            model.export(Path(folder, "f.py"), name="f", outside="clamp")
            exported = runpy.run_path(str(Path(folder, "f.py")))["f"]
        return lambda points: np.array(exported(*points.T.astype(np.float32)), float).T

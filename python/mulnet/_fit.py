"""The main job."""

from __future__ import annotations

import os
import shlex
import subprocess
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, Literal

from . import _core
from ._arguments import Path, Tol, as_count, as_names, as_tol
from ._calls import Caller, Function, Stopped, workers
from ._errors import ArgumentError
from ._inputs import Domain, as_dependent_domain
from ._model import Model, checked
from ._start import as_start


class SpeedWarning(UserWarning):
    """The function that was fitted is clearly cheaper to call than its model."""


class _DefaultTol(float):
    """It holds unless there is a budget or noise, so it must be told from one that was given."""


class _DefaultMeasure(str):
    """Likewise."""


_TOL = _DefaultTol(1e-6)
_MEASURE: Any = _DefaultMeasure("scaled")


def fit(
    function: str | Callable[..., Any] | None = None,
    on: Domain | None = None,
    *,
    where: str | None = None,
    failures: Literal["stop", "outside", "skip"] = "stop",
    border: float | None = None,
    tol: Tol | None = _TOL,
    atol: float | None = None,
    gradient_tol: float | None = None,
    hessian_tol: float | None = None,
    increasing: str | Sequence[str] = (),
    decreasing: str | Sequence[str] = (),
    measure: Literal["scaled", "absolute", "relative", "rms", "l2"] = _MEASURE,
    goal: Literal["speed", "size", "depth"] = "speed",
    smooth: bool = False,
    prove: bool = False,
    precision: Literal["f64", "f32", "q15", "q31"] = "f64",
    max_levels: int | None = None,
    max_bytes: float | None = None,
    processor: Literal["avx512", "avx2", "neon", "scalar"] | None = None,
    method: Literal["chebyshev", "sparse", "tensor-train", "ridge", "grown", "kernel"]
    | None = None,
    outputs: str | Sequence[str] | None = None,
    field: bool = False,
    noisy: bool = False,
    budget: float | None = None,
    start: Path | tuple[Any, Any] | None = None,
    vectorized: bool = True,
    executor: Executor | None = None,
    checks: float | None = None,
    max_calls: float | None = None,
    max_seconds: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    journal: Path | None = None,
    trust_journal: bool = False,
    ask: bool = False,
    command: str | Sequence[Path] | None = None,
    jobs: int = 1,
    timeout: float | None = None,
) -> Model:
    """Fits a network to a function, and checks that it meets the tolerance.

    If the goal is speed and the function turns out to be cheaper, there is a `SpeedWarning`.

    Args:
        function: A formula, or a callable that takes one array for each input and returns an
            array, or a tuple of arrays for several outputs. They may be complex.
        on: The range of each input in order, as in `{"T": (300, 450), "P": (1e6, 2e7)}`. An end
            may be infinite, and the other kinds are `(low, high, "log")`, `Integers` and `Choices`.
            A bound may depend on earlier inputs: a formula, or a callable of floats whose
            parameters name them.
        where: Only the part of the domain where this holds, such as "x+y<=1". The function is
            never called elsewhere.
        failures: What an exception or NaN means. "stop" ends the fit, "outside" takes it for a
            place outside the domain, and "skip" for an accident.
        border: Within this share of a range from a jump or an edge of failure, either side's answer
            is allowed. By default it is the tolerance.
        tol: The error allowed, or a list or dict with one for each output. With a budget or
            noise there is none by default, and the measure is "rms".
        atol: With "relative", the error may be this plus `tol` times |f|, as in `numpy.allclose`.
        gradient_tol: The share of its own largest size by which each first derivative may err.
        hessian_tol: The same for second derivatives.
        increasing: Inputs in which the model must never fall, by its construction. With several
            outputs, "rho:p" names one of them and an input.
        decreasing: Inputs in which it must never rise.
        measure: "scaled" is the largest error over max|f|, "absolute" the largest error, "relative"
            the largest over |f| at each point, "rms" the RMS error over the RMS of f, and "l2" the
            RMS error itself.
        goal: "speed" for the fastest network, "size" for the fewest parameters, or "depth" for only
            sums and products, in the fewest levels of homomorphic encryption.
        smooth: Use only sums and products, so that derivatives have no jumps.
        prove: Meet the tolerance by proof, for a formula of one to three inputs.
        precision: With "f32", the tolerance holds in single precision, which exports then use.
            With "q15" or "q31", it holds in the integers of the exported C.
        max_levels: The most levels, at the cost of accuracy. It implies the goal "depth".
        max_bytes: The most that the model's `nbytes` may be. If the tolerance takes more, the
            `ToleranceError` says how much.
        processor: Shapes the network for that processor and not for this one; "scalar" suits one
            point a call. Any model runs on any processor.
        method: Overrides the automatic choice.
        outputs: Their names; by default `f`, or `f1`, `f2`, ...
        field: The outputs are samples of one curve or field, with one scale and a reduced basis.
        noisy: The function is random, and the tolerance is on its mean.
        budget: Asks for the best model that so many calls allow, failed ones included. Its error is
            cross-validated, and `Model.interval` gives its error bars.
        start: Earlier runs, which are not charged to the budget: a file, or a pair `(X, y)` as
            `fit_table` takes it.
        vectorized: False if the callable takes one float for each input.
        executor: Runs the calls in parallel: a thread or process pool, or a Dask client's.
        checks: Fresh random points for the final check; 1,000 by default, far more for a formula.
        max_calls: The most values of the function to use.
        max_seconds: The time after which the function is called no more.
        seed: Of the check points.
        threads: The most that mulnet itself uses; by default one for each core.
        journal: A CSV file that gets every call as it returns, and whose calls are reused.
        trust_journal: Skip repeating one call to see that the function has not changed.
        ask: In place of a function, add the points needed to the journal and raise `Waiting`.
        command: In place of a function, a program, as for `mulnet fit --command`.
        jobs: The runs of the program at once. With a budget, each round has a multiple of that many
            points, or of the executor's workers.
        timeout: The seconds that one run of the program may take.

    Raises:
        ToleranceError: The tolerance was missed. Its `model` is the best one found.
        SingularityError: The function has a pole, a NaN region or an overflow.
        Exception: Whatever the function raised, with a note that gives the point.
    """
    if (function is not None) + (command is not None) + bool(ask) != 1:
        raise ArgumentError("give exactly one of a function, `command` and `ask=True`")
    if not (function is None or isinstance(function, str) or callable(function)):
        raise TypeError(
            f"the function must be a formula or callable, not {type(function).__name__}"
        )
    if executor is not None and not callable(function):
        raise ArgumentError("`executor` needs a callable; a command has `jobs`")
    if command is None and (jobs != 1 and budget is None or timeout is not None):
        raise ArgumentError("`jobs` and `timeout` need a command; a callable has `executor`")
    if not (where is None or isinstance(where, str)):
        raise TypeError('`where` must be a formula such as "x+y<=1"; a bound may be a callable')
    inputs, bounds = as_dependent_domain(on if on is not None else {})
    caller = None
    if callable(function):
        caller = Caller(Function(function, inputs, vectorized, failures != "stop"), executor)
        caller.function.is_frugal = budget is not None
    if budget is not None and jobs == 1:
        jobs = workers(executor)
    if not (command is None or isinstance(command, str)):
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        command = join([str(word) for word in command])
    options = {
        "on": inputs,
        "bounds": bounds,
        "condition": where,
        "failures": str(failures),
        "border": None if border is None else float(border),
        "tol": None if tol is None or tol is _TOL else as_tol(tol),
        "atol": None if atol is None else float(atol),
        "measure": None if measure is _MEASURE else str(measure),
        "gradient_tol": None if gradient_tol is None else float(gradient_tol),
        "hessian_tol": None if hessian_tol is None else float(hessian_tol),
        "increasing": as_names(increasing) or [],
        "decreasing": as_names(decreasing) or [],
        "goal": str(goal),
        "smooth": bool(smooth),
        "prove": bool(prove),
        "precision": str(precision),
        "max_levels": as_count(max_levels, "max_levels"),
        "max_bytes": as_count(max_bytes, "max_bytes"),
        "processor": processor,
        "method": method,
        "outputs": as_names(outputs),
        "field": bool(field),
        "noisy": bool(noisy),
        "budget": as_count(budget, "budget"),
        "start": as_start(start, inputs, as_names(outputs)),
        "checks": as_count(checks, "checks"),
        "max_calls": as_count(max_calls, "max_calls"),
        "max_seconds": max_seconds,
        "seed": as_count(seed, "seed") or 0,
        "threads": as_count(threads, "threads") or 0,
        "journal": journal,
        "trust_journal": bool(trust_journal),
        "formula": function if isinstance(function, str) else None,
        "caller": caller,
        "command": command,
        "jobs": None if jobs == 1 else as_count(jobs, "jobs"),
        "timeout": timeout,
    }
    try:
        model = checked(_core.fit(options))
    except Stopped as stopped:
        raise stopped.args[0] from stopped.args[0].__cause__
    if (warning := model._speed_warning()) is not None:
        warnings.warn(warning, SpeedWarning, stacklevel=2)
    return model

"""Calling the user's Python function on a batch of points, here or through an executor."""

from __future__ import annotations

import math
import queue
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._arguments import Array, as_numbers
from ._errors import FunctionError, add_note, visible
from ._inputs import Input
from ._remote import PackedError

# The values of the points from `start` to `stop`, one point after another, and the seconds that
# the function took for them, if it was timed. A point that failed has the text of its exception.
Arrival = tuple[int, int, Array | str, float | None]

# A task should outweigh the millisecond that a scheduler spends on it, yet a batch should make
# enough tasks for a large pool of workers.
TASK_SECONDS = 0.05
LEAST_TASKS = 64
# Without an executor, a vectorised call is kept to about this, so that a kill loses little.
CALL_SECONDS = 10.0
LEAST_POINTS_PER_CALL = 256
# How often a wait for workers looks at Ctrl-C and the time limit.
WAIT_SECONDS = 0.05
_WANTS_FLOATS = "if it takes floats, pass vectorized=False"


@dataclass
class Outcome:
    """What came of a run of points. After a failure, `values` covers those before it."""

    values: Array
    seconds: float
    error: BaseException | None = None

    def __getstate__(self) -> tuple[Array, float, PackedError | None]:
        return self.values, self.seconds, None if self.error is None else PackedError(self.error)

    def __setstate__(self, state: tuple[Array, float, PackedError | None]) -> None:
        self.values, self.seconds, packed = state
        self.error = None if packed is None else packed.unpack()


@dataclass
class Function:
    """The part that is sent to workers."""

    function: Callable[..., Any]
    inputs: Sequence[Input]
    vectorized: bool
    # Whether the fit goes on after an exception.
    may_fail: bool = False
    # Whether every call counts, so that none may be repeated to find out what happened.
    is_frugal: bool = False
    # Dask takes tasks of equal content for one. Without this label it would answer a batch with
    # the stale values, the exception or the cancellation of an earlier one.
    batch: str = ""

    def __post_init__(self) -> None:
        self.is_plain = all(input.kind in ("real", "log") for input in self.inputs)
        self.is_infinite = any(math.isinf(input.high - input.low) for input in self.inputs)
        # The last values at one point, which show how many there are.
        self.like: Array | None = None

    def _arguments(self, point: Sequence[float]) -> list[float | str]:
        return [input.argument(x) for input, x in zip(self.inputs, point, strict=True)]

    def _columns(self, points: Array) -> list[Any]:
        return [input.arguments(x) for input, x in zip(self.inputs, points.T, strict=True)]

    def _run(self, arguments: Sequence[Any]) -> Any:
        if not self.is_infinite:
            return self.function(*arguments)
        # It is mulnet that calls the function at 1e300, and that deals with the overflow.
        with np.errstate(all="ignore"):
            return self.function(*arguments)

    def __call__(self, points: Array) -> list[Outcome]:
        """One outcome, unless the fit goes on after a failure."""
        outcomes = [self._until_a_failure(points)]
        done = len(outcomes[0].values) + 1
        if self.goes_on_after(outcomes[0].error):
            # Each further batch that raised would lose the work on its points.
            outcomes += [self._until_a_failure(point[None]) for point in points[done:]]
        return outcomes

    def goes_on_after(self, error: BaseException | None) -> bool:
        """A result that is no number, or a function that takes no arrays, is a mistake."""
        is_mistake = isinstance(error, FunctionError) or _WANTS_FLOATS in "".join(
            getattr(error, "__notes__", [])
        )
        return self.may_fail and isinstance(error, Exception) and not is_mistake

    def _until_a_failure(self, points: Array) -> Outcome:
        rows: list[Array] = []
        error: BaseException | None
        columns = self._columns(points) if self.vectorized else []
        # Reading the result is timed too, since a lazy array is computed only then.
        started = time.perf_counter()
        try:
            if self.vectorized:
                error = self._on_columns(points, columns, rows)
            else:
                error = self._on_rows(points, rows)
        except SystemExit as request:
            # It would end a Dask worker, and then each one that is given the task in its place.
            error = request
        seconds = time.perf_counter() - started
        return Outcome(np.concatenate(rows) if rows else np.empty((0, 1)), seconds, error)

    def _on_rows(self, points: Array, rows: list[Array]) -> Exception | None:
        for point in points.tolist():
            try:
                rows.append(self.at(point)[None])
                if rows[-1].shape != rows[0].shape:
                    raise self._refusal(f"{rows.pop().size} values, not {rows[0].size},", point)
            except Exception as error:
                return error
        return None

    def at(self, point: list[float]) -> Array:
        try:
            result = self._run(point if self.is_plain else self._arguments(point))
        except Exception as error:
            if self.is_infinite and isinstance(error, OverflowError) and self.like is not None:
                return self.like * np.nan
            add_note(error, f"mulnet called the function at {self._describe(point)}")
            raise
        try:
            self.like = (
                np.array([result]) if type(result) is float else as_numbers(result, "values")
            )
            self.like = self.like.ravel()
            return self.like
        except (TypeError, ValueError):
            raise self._refusal(f"{result!r:.80}, which is not numbers,", point) from None

    def _on_columns(
        self, points: Array, columns: list[Array], rows: list[Array]
    ) -> Exception | None:
        try:
            result = self._run(columns)
        except Exception as error:
            self._locate(error, points, rows)
            return error
        try:
            rows.append(self._as_rows(result, points))
        except Exception as error:
            return error
        return None

    def _call(self, points: Array) -> Any:
        return self._run(self._columns(points))

    def _locate(self, error: Exception, points: Array, rows: list[Array]) -> None:
        """Bisects for the first point that raises, keeping the values before it."""

        def fails(part: Array) -> bool:
            try:
                rows.append(self._as_rows(self._call(part), part))
            except Exception:
                return True
            return False

        if self.is_frugal and len(points) > 1:
            add_note(error, f"mulnet called the function with {len(points)} points at once")
            return
        suspects, is_certain = points, True
        while len(suspects) > 1:
            first, second = np.array_split(suspects, 2)
            is_certain = fails(first)
            suspects = first if is_certain else second
        # `math.sin(array)` fails on any array, and `if array > 0` on any of several points.
        wants_floats = isinstance(error, TypeError) and not rows
        if not wants_floats and (is_certain or fails(suspects)):
            add_note(error, f"mulnet called the function at {self._describe(suspects[0].tolist())}")
        else:
            add_note(
                error,
                f"mulnet called the function with one array of {len(points)} points for each input,"
                f" starting at {self._describe(points[0].tolist())};"
                f" {_WANTS_FLOATS}",
            )

    def _as_rows(self, result: Any, points: Array) -> Array:
        """An (n, outputs) array, from the ways in which people return values."""
        count = len(points)
        try:
            # A list may hold a value for each point, but not if it mixes arrays and constants.
            if isinstance(result, tuple) or (
                isinstance(result, list) and {np.ndim(item) for item in result} == {0, 1}
            ):
                columns = [self._as_column(result, index, points) for index in range(len(result))]
                return np.stack(columns, axis=1)
            values = as_numbers(result, "the function's values")
            if values.ndim < 2:
                return self._as_column(result, None, points)[:, None]
        except (TypeError, ValueError) as error:
            raise FunctionError(
                f"the function must give one array for each output: {error}"
            ) from None
        if values.ndim > 2 or count not in values.shape:
            raise FunctionError(f"the function gave the shape {values.shape} for {count} points")
        if count > 1 and values.shape == (count, count):
            # Either axis might be the points, and two smaller calls tell which.
            return np.concatenate([self._as_rows(self._call(p), p) for p in np.split(points, [1])])
        return values if values.shape[0] == count else values.T

    def _as_column(self, result: Any, index: int | None, points: Array) -> Array:
        def pick(result: Any) -> Array:
            return as_numbers(result if index is None else result[index], "the function's values")

        values = pick(result)
        if values.shape == (len(points),):
            return values
        # One number is either a constant, or a sum or norm that has swallowed the whole batch.
        if values.ndim == 0 and (
            len(points) == 1
            or all(np.array_equal(pick(self._call(p)), values) for p in (points[:1], points[-1:]))
        ):
            return np.full(len(points), values)
        raise ValueError(
            f"it gave the shape {values.shape} for {len(points)} points; {_WANTS_FLOATS}"
        )

    def _describe(self, point: Sequence[float]) -> str:
        pairs = zip(self.inputs, self._arguments(point), strict=True)
        return ", ".join(f"{visible(input.name)}={x!r}" for input, x in pairs)

    def _refusal(self, what: str, point: list[float]) -> FunctionError:
        return FunctionError(f"the function gave {what} at {self._describe(point)}", point)


def _lost_its_result(future: Future[list[Outcome]]) -> bool:
    """Dask's executor turns a result into a `TypeError` if its worker dies during the handover.

    It cannot be the function's own error, which travels inside the `Outcome`.
    """
    return isinstance(future.exception(), TypeError)


def workers(executor: Executor | None) -> int:
    """The calls that it runs at once. Neither the standard pools nor Dask's have a public count."""
    if (client := getattr(executor, "_client", None)) is not None:
        return max(1, sum(client.nthreads().values()))
    return int(getattr(executor, "_max_workers", 1))


class Stopped(Exception):
    """Carries the function's `StopIteration` out of generators, which would replace it."""


class Caller:
    """Called by the native fit with each batch. It yields values as soon as they arrive."""

    def __init__(self, function: Function, executor: Executor | None) -> None:
        self.function = function
        self.executor = executor
        self.seconds_per_point = float("inf")
        self.outputs = 0

    def __call__(self, flat: Array) -> Iterator[Arrival]:
        points = flat.reshape(-1, len(self.function.inputs))
        if self.executor is not None:
            yield from self._in_parallel(self.executor, points)
        elif self.function.vectorized and self.function.is_frugal:
            yield from self._frugally(points)
        elif self.function.vectorized:
            size = max(LEAST_POINTS_PER_CALL, int(CALL_SECONDS / self.seconds_per_point))
            # The first call is whole, since nothing is known yet.
            size = len(points) if self.seconds_per_point == float("inf") else size
            for start in range(0, len(points), size):
                yield from self._deliver(start, self.function(points[start : start + size]))
        else:
            for index, point in enumerate(points.tolist()):
                try:
                    values: Array | str = self.function.at(point)
                except Exception as error:
                    values = self._failure(error)
                yield index, index + 1, values, None

    def _frugally(self, points: Array) -> Iterator[Arrival]:
        """In batches that need no second call: none can fail in part, or give a square array."""
        start = 0
        while start < len(points):
            size = len(points) - start if self.outputs and not self.function.may_fail else 1
            size -= 1 < size == self.outputs
            outcomes = self.function(points[start : start + size])
            self.outputs = outcomes[0].values.shape[1]
            yield from self._deliver(start, outcomes)
            start += size

    def _failure(self, error: BaseException) -> str:
        """What to tell of it, if the fit goes on."""
        if self.function.goes_on_after(error):
            return "".join(traceback.format_exception_only(error)[:1]).strip()
        if isinstance(error, StopIteration):
            raise Stopped(error) from None
        raise error

    def _deliver(self, start: int, outcomes: list[Outcome]) -> Iterator[Arrival]:
        for outcome in outcomes:
            if count := len(outcome.values):
                self.seconds_per_point = max(outcome.seconds / count, 1e-9)
                yield start, start + count, outcome.values.ravel(), outcome.seconds
            start += count
            if outcome.error is not None:
                yield start, start + 1, self._failure(outcome.error), None
                start += 1

    def _in_parallel(self, executor: Executor, points: Array) -> Iterator[Arrival]:
        size = max(1, int(min(TASK_SECONDS / self.seconds_per_point, len(points) / LEAST_TASKS)))
        size = 1 if self.function.is_frugal else size
        function = replace(self.function, batch=uuid.uuid4().hex)
        finished: queue.SimpleQueue[Future[list[Outcome]]] = queue.SimpleQueue()
        starts: dict[Future[list[Outcome]], int] = {}
        sent_twice: set[int] = set()
        failure: BaseException | None = None

        def send(start: int) -> None:
            future = executor.submit(function, points[start : start + size])
            starts[future] = start
            future.add_done_callback(finished.put)

        try:
            for start in range(0, len(points), size):
                send(start)
            while starts:
                try:
                    future = finished.get(timeout=WAIT_SECONDS)
                except queue.Empty:
                    yield 0, 0, np.empty(0), None
                    continue
                if future not in starts:
                    continue
                start = starts.pop(future)
                try:
                    if failure is None and start not in sent_twice and _lost_its_result(future):
                        sent_twice.add(start)
                        send(start)
                    else:
                        yield from self._deliver(start, future.result())
                except (Exception, SystemExit) as error:
                    if failure is None:
                        failure = error
                        # Calls under way cannot be stopped. They are awaited, for the journal.
                        starts = {task: at for task, at in starts.items() if not task.cancel()}
        finally:
            for future in starts:
                future.cancel()
        if failure is not None:
            raise failure

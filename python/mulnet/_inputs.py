"""The kinds of input, and a domain as the native code takes it."""

from __future__ import annotations

import datetime
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import Array, is_date
from ._errors import ArgumentError, visible


@dataclass(frozen=True)
class Integers:
    """The whole numbers from `low` to `high`, both included. The function gets no others."""

    low: int
    high: int

    def __post_init__(self) -> None:
        for end in (self.low, self.high):
            if not (isinstance(end, Real) and math.isfinite(end) and end == int(end)):
                raise ArgumentError(f"the ends of `Integers` must be whole numbers, not {end!r}")


@dataclass(frozen=True, init=False, repr=False)
class Choices:
    """One of some labels. The function and the model take the label, and exports its index."""

    labels: tuple[str, ...]

    def __init__(self, *labels: str) -> None:
        for label in labels:
            if not isinstance(label, str):
                raise ArgumentError(
                    f'labels must be text, as in Choices("argon", "neon"), not {label!r:.80}'
                )
        object.__setattr__(self, "labels", tuple(map(str, labels)))

    def __repr__(self) -> str:
        return f"Choices({', '.join(map(repr, self.labels))})"


Domain = Mapping[
    str, Sequence[float | str | datetime.date | Callable[..., float]] | Integers | Choices
]
# A number, a formula, or a function of a list of the earlier inputs.
End = float | str | Callable[[list[float]], float]


class Input(NamedTuple):
    name: str
    low: float
    high: float
    kind: str = "real"
    labels: Sequence[str] = ()

    def spelled(self) -> Any:
        """As a user writes its range."""
        if self.kind == "choices":
            return Choices(*self.labels)
        if self.kind == "integers":
            return Integers(int(self.low), int(self.high))
        return (self.low, self.high, "log") if self.kind == "log" else (self.low, self.high)

    def arguments(self, column: Array) -> NDArray[Any]:
        """What the function gets for these coordinates. It is a copy, which it may change."""
        if self.kind == "choices":
            return np.array(self.labels)[column.astype(np.intp)]
        return column.astype(np.int64 if self.kind == "integers" else np.float64)

    def argument(self, x: float) -> float | str:
        if self.kind == "choices":
            return self.labels[int(x)]
        return int(x) if self.kind == "integers" else x

    def indices(self, cells: Any, unknown: float | None = None) -> Array:
        """Those of labels, and NaN for a missing one. Any other is `unknown`, or else an error."""
        items = np.asarray(cells, dtype=object)
        known = {label.strip(): float(index) for index, label in enumerate(self.labels)}

        def index(item: Any) -> float:
            found = known.get(str(item).strip(), math.nan if is_missing(item) else unknown)
            if found is None:
                message = f"`{self.name}` has no label `{item!s:.80}`; its labels are "
                raise ArgumentError(visible(message + f"{', '.join(self.labels):.200}"))
            return found

        return np.reshape([index(item) for item in items.flat], items.shape).astype(np.float64)


def is_missing(item: Any) -> bool:
    """Whether a cell among labels is blank, in any of the ways of pandas and polars."""
    if isinstance(item, str):
        return not item.strip()
    return item is None or str(item) in ("nan", "<NA>", "NaT")


def _as_bound(bound: Any) -> float:
    if isinstance(bound, str) and bound.strip().lstrip("+-") == "inf":
        return float(bound)
    # With slashes, a date could as well be a formula.
    may_be_date = is_date(bound) or (isinstance(bound, str) and "/" not in bound)
    if may_be_date and (seconds := _core.dates([str(bound)])):
        return seconds[0]
    return _core.constant(bound) if isinstance(bound, str) else float(bound)


def _as_input(name: str, bounds: Any) -> Input:
    if isinstance(bounds, Choices):
        return Input(name, 0, len(bounds.labels) - 1, "choices", bounds.labels)
    if isinstance(bounds, Integers):
        return Input(name, bounds.low, bounds.high, "integers")
    try:
        low, high, *hints = [] if isinstance(bounds, str) else bounds
        if hints in ([], ["log"]):
            return Input(name, _as_bound(low), _as_bound(high), "log" if hints else "real")
    except ArgumentError:
        raise
    except (TypeError, ValueError):
        pass
    raise ArgumentError(
        f"the range of `{name}` must be (low, high), not {bounds!r}; "
        'the other kinds are (low, high, "log"), `Integers` and `Choices`'
    )


def _as_end(name: str, end: Any, earlier: list[str]) -> End:
    if not callable(end):
        return end if isinstance(end, str) else _as_bound(end)
    try:
        parameters = list(inspect.signature(end).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    read = [p for p in parameters if p.name in earlier or p.default is p.empty]
    if not read or any(p.name not in earlier for p in read):
        raise ArgumentError(
            visible(
                f"the parameters of a bound of `{name}` must name earlier inputs "
                f"({', '.join(earlier) or 'it has none'}), as in `lambda x: x**2`"
            )
        )
    ordered = [earlier.index(p.name) for p in read if p.kind is p.POSITIONAL_ONLY]
    named = {p.name: earlier.index(p.name) for p in read if p.kind is not p.POSITIONAL_ONLY}
    return lambda point: float(
        end(*(point[axis] for axis in ordered), **{key: point[axis] for key, axis in named.items()})
    )


def as_dependent_domain(on: Domain) -> tuple[list[Input], list[tuple[str, End, End]]]:
    """With the bounds of each input that depends on others. Its range stands in for those."""
    if not isinstance(on, Mapping) or not all(isinstance(name, str) for name in on):
        raise ArgumentError('the domain must map names to ranges, as in {"x": (0, 1)}')
    names, inputs, dependent = list(on), [], []
    for axis, (name, bounds) in enumerate(on.items()):
        ends = bounds if isinstance(bounds, tuple | list) else ()
        if not any(
            callable(e) or (isinstance(e, str) and _core.reads_inputs(e, names)) for e in ends[:2]
        ):
            inputs.append(_as_input(name, bounds))
            continue
        if len(ends) != 2:
            raise ArgumentError(
                f"the range of `{name}` depends on other inputs, and so must be (low, high)"
            )
        low, high = (_as_end(name, end, names[:axis]) for end in ends)
        dependent.append((name, low, high))
        inputs.append(Input(name, 0, 1))
    return inputs, dependent


def as_domain(on: Domain) -> list[Input]:
    """A bound may be a formula such as "2*pi", or a date."""
    inputs, dependent = as_dependent_domain(on)
    for name, *_ in dependent:
        raise ArgumentError(
            f"the range of `{name}` depends on other inputs, which only `fit` takes"
        )
    return inputs

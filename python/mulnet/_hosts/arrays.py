"""A network in the operations that JAX and PyTorch share.

The tables are those of the Python export. Nothing here branches on a value, so it can be traced.
Points that are to have no result are cut off by `where` on their way in, which keeps what the
layers make of them out of every gradient.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Backend:
    """`xp` is the namespace, and `put` gives a copy of an array with some rows replaced."""

    xp: Any
    put: Callable[[Any, Any, Any], Any]
    tables: Sequence[Any]


class Network:
    """It knows each of its `tables` by its place, so that a host may keep them on any device."""

    def __init__(self, text: str, real: Any, clamps: bool, is_complex: bool) -> None:
        self.tables: list[Any] = []
        self.clamps, self.is_complex = clamps, is_complex

        def placed(entry: dict[str, Any]) -> Any:
            for key, dtype in [("indices", np.int32), ("reals", real)]:
                if key in entry:
                    self.tables.append(np.array(entry[key], dtype))
                    return {"table": len(self.tables) - 1}
            return entry.get("number", entry)

        self.layout = json.loads(text, object_hook=placed)
        self.inputs = len(self.tables[self.layout["bounds"]["table"]]) // 2

    def __call__(self, backend: Backend, inputs: Sequence[Any]) -> Any:
        """`inputs` have one shape. Several outputs add a last axis."""
        xp, layout = backend.xp, self.layout
        points = xp.stack([x.reshape(-1) for x in inputs])
        bounds, shifters = (backend.tables[layout[key]["table"]] for key in ["bounds", "shifters"])
        low, high = bounds[0::2, None], bounds[1::2, None]
        inside = xp.where(points >= low, xp.where(points <= high, points, high), low)
        if len(shifters):
            is_kept = (shifters[:, None] == 0) | (inside == xp.round(inside))
            inside = xp.where(is_kept, inside, xp.round(inside))
        is_valid = (points == (points if self.clamps else inside)).all(0)
        results = self._node(backend, 0, xp.where(is_valid, inside, low))
        results = xp.where(is_valid, results, np.nan).T
        if self.is_complex:
            results = results[:, 0::2] + 1j * results[:, 1::2]
        width = results.shape[1]
        return results.reshape((*inputs[0].shape, *[width] * (width > 1)))

    def check_count(self, inputs: Sequence[Any]) -> None:
        if len(inputs) != self.inputs:
            raise TypeError(
                f"the model takes an array for each input, and has {self.inputs}, not {len(inputs)}"
            )

    def _node(self, backend: Backend, place: int, points: Any) -> Any:
        """The first output of a fork picks a side, and the others are that side's inputs."""
        xp, network = backend.xp, self.layout["networks"][place]
        passed = self._layers(backend, network, points)
        if not network["sides"]:
            return passed
        results: Any = np.nan
        for side, chosen in zip(network["sides"], (passed[0] <= 0, passed[0] > 0), strict=True):
            if side is not None:
                own = self._node(backend, side, xp.where(chosen, passed[1:], 0))
                results = xp.where(chosen, own, results)
        return results

    def _layers(self, backend: Backend, network: dict[str, Any], points: Any) -> Any:
        def table(entry: Any) -> Any:
            return backend.tables[entry["table"]] if isinstance(entry, dict) else entry

        xp, frames = backend.xp, table(network["frames"])
        v = (points - frames[0::2, None]) * frames[1::2, None]
        spare = (network["slots"] - len(v), v.shape[1])
        v = xp.concatenate([v, xp.broadcast_to(xp.zeros_like(v[:1]), spare)])
        for step in network["steps"]:
            kind, targets = step["kernel"], table(step["targets"])
            tables = [table(entry) for entry in step["tables"]]
            if kind.startswith("apply_"):
                rows = _activate(xp, kind.removeprefix("apply_"), v[tables[0]])
            elif kind.startswith("pieces"):
                # The lengths of the runs shape the computation, so they cannot be on a device.
                tables[5] = self.tables[step["tables"][5]["table"]].tolist()
                rows = _pieces(xp, v, len(targets), step["depth"], *tables)
            else:
                rows = _KERNELS[kind](xp, v, len(targets), *tables)
            v = backend.put(v, targets, rows)
        return v[table(network["outputs"])]


def _summed(terms: Any, rows: int) -> Any:
    return terms.reshape(len(terms) // rows, rows, terms.shape[1]).sum(0)


def _dense(xp: Any, v: Any, rows: int, inputs: Any, weights: Any, bias: Any) -> Any:
    return weights.reshape(rows, len(inputs)) @ v[inputs] + bias[:, None]


def _sparse(xp: Any, v: Any, rows: int, inputs: Any, weights: Any, bias: Any) -> Any:
    return _summed(weights[:, None] * v[inputs], rows) + bias[:, None]


def _gate(xp: Any, v: Any, rows: int, left: Any, right: Any) -> Any:
    return _summed(v[left] * v[right], rows)


def _basis(xp: Any, v: Any, rows: int, slot: int) -> Any:
    x = v[slot]
    basis, twice = [1, x], x + x
    for _ in range(rows - 1):
        basis.append(twice * basis[-1] - basis[-2])
    return xp.stack(basis[1:])


def _series(xp: Any, v: Any, rows: int, inputs: Any, coefficients: Any) -> Any:
    x, coefficients = v[inputs], coefficients.reshape(-1, rows, 1)
    twice, last, before = x + x, 0, 0
    for degree in range(len(coefficients) - 1, 0, -1):
        last, before = twice * last + (coefficients[degree] - before), last
    return x * last + (coefficients[0] - before)


def _activate(xp: Any, function: str, x: Any) -> Any:
    if function == "relu":
        return xp.where(x > 0, x, 0)
    if function == "step":
        return xp.where(x > 0, xp.ones_like(x), 0)
    if function == "sqrt":
        return xp.where(x > 0, xp.sqrt(xp.where(x > 0, x, 1)), 0)
    if function == "sigmoid":
        # Only powers below 1 are taken, which cannot overflow.
        power = xp.exp(xp.where(x > 0, -x, x))
        return xp.where(x > 0, 1, power) / (1 + power)
    return getattr(xp, function)(x)


def _pieces(xp: Any, v: Any, rows: int, depth: int, *tables: Any) -> Any:
    """Descends a tree whose forks come before its cells, then applies Horner's rule."""
    inputs, axes, cuts, sides, header, runs, cells = tables
    x, forks = v[inputs], len(cuts)
    node = xp.broadcast_to(xp.zeros_like(inputs[0]), x.shape[1:])
    for _ in range(depth):
        fork = xp.where(node < forks, node, 0)
        along = x[0]
        for axis in range(1, len(x)):
            along = xp.where(axes[fork] == axis, x[axis], along)
        node = xp.where(node < forks, sides[2 * fork + (along >= cuts[fork])], node)
    own = cells.reshape(forks + 1, -1)[node - forks].T
    t = (x - own[0 : 2 * len(x) : 2]) * own[1 : 2 * len(x) : 2]
    powers = (len(own) - header) // (rows * sum(runs))
    c = own[header:].reshape(rows, sum(runs), powers, x.shape[1])

    def horner(terms: list[Any], axis: int) -> Any:
        total = terms[0]
        for term in terms[1:]:
            total = total * t[axis] + term
        return total

    ends = itertools.pairwise([0, *itertools.accumulate(runs)])
    first = horner([horner([c[:, k] for k in range(*run)], 2) for run in ends], 1)
    return horner([first[:, power] for power in reversed(range(powers))], 0)


_KERNELS: dict[str, Callable[..., Any]] = {
    "dense": _dense,
    "sparse": _sparse,
    "gate": _gate,
    "basis": _basis,
    "series": _series,
}

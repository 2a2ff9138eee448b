"""Models: evaluating, saving and showing them."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _hosts
from ._arguments import Array, Path, as_count
from ._errors import ArgumentError, ToleranceError, visible
from ._frames import as_cells, by_label
from ._hosts.arrays import Network
from ._inputs import Input
from ._report import Report, parse_report

Outside = Literal["nan", "clamp", "error", "extrapolate"]
QuietOutside = Literal["nan", "clamp", "extrapolate"]

# The most operands of a ufunc in NumPy 1.
MAX_OPERANDS = 32


@dataclass(frozen=True)
class Plot:
    """A picture that a notebook shows. `svg` is its text."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg


class Model(_core.Model):
    """A network that stands in for a function on a domain.

    Call it with one number or array for each input, by position or by name. Arrays broadcast as in
    a ufunc, and several outputs add a last axis. One frame, row or dict gives them all by label,
    and dates count as seconds since 1970. Points outside the domain give NaN, unless `outside` is
    "clamp", "extrapolate" or "error". Large batches use every core, unless `threads` says
    otherwise. As in a ufunc, `out` is an array of doubles that takes the result and is returned.
    `model["name"]` is a model of that output alone.
    """

    # Indexing by name does not make it a sequence.
    __iter__ = None

    def __getitem__(self, name: str) -> Model:
        if not isinstance(name, str):
            raise TypeError(f"a model is indexed by the name of an output, not by {name!r}")
        try:
            return wrapped(self._output(name))
        except ArgumentError as error:
            raise KeyError(str(error)) from None

    @cached_property
    def report(self) -> Report:
        """The error, its evidence, and the size of the network."""
        return parse_report(*self._report())

    @cached_property
    def _inputs(self) -> list[Input]:
        return [Input(*input) for input in self._domain()]

    @property
    def domain(self) -> dict[str, Any]:
        """The range of each input, in order, as `fit` takes it."""
        return {input.name: input.spelled() for input in self._inputs}

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return tuple(self.domain)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs."""
        return tuple(self.report.outputs)

    @property
    def formula(self) -> str | None:
        """The formula that the model stands for, if it came from one."""
        return self._formula()

    @property
    def nbytes(self) -> int:
        """The bytes of weights and tables that evaluating a batch reads."""
        return self._nbytes()

    def contains(self, /, *inputs: Any, **named: Any) -> Any:
        """Whether each point is in the domain, which may be only a part of its box.

        It takes its inputs as a call does.
        """
        values = np.asarray(self(*inputs, **named))
        return ~np.isnan(values[..., 0] if len(self.outputs) > 1 + self.report.complex else values)

    def interval(self, /, *inputs: Any, **named: Any) -> tuple[Any, Any]:
        """The lower and the upper ends of intervals that cover the true function.

        It takes its inputs and `outside` as a call does. For a budget or a table the intervals are
        the posterior's, and hold the function with the probability `level`, 0.95 by default.
        Otherwise they reach the checked error to either side.
        """
        if self.report.complex:
            raise ArgumentError("`interval` needs real values, and this model's are complex")
        options = self._options(inputs, named, "level", "outside")
        columns = _broadcast(self._indexed(self._in_order(inputs, named)))
        level, outside = float(options.get("level", 0.95)), options.get("outside", "nan")
        low, high = self._interval(np.stack(columns, axis=-1).ravel(), level, outside)
        shape = columns[0].shape + ((len(self.outputs),) if len(self.outputs) > 1 else ())
        return low.reshape(shape)[()], high.reshape(shape)[()]

    def invert(
        self,
        input: str,
        *,
        tol: float | None = None,
        measure: Literal["scaled", "absolute", "relative", "rms", "l2"] | None = None,
        threads: int | None = None,
    ) -> Model:
        """The model of `input` as a function of the output, which takes its place.

        No function is called. Values that are never reached are outside the domain.

        Args:
            input: The name of the input to solve for.
            tol: The error allowed, with what this model's own does to the root. By default it is
                1e-6, or what this model allows.
            measure: By default "relative" if this model's is, and otherwise "scaled".
            threads: The most to use; by default one for each core.

        Raises:
            ArgumentError: The model is not monotone in that input. Its `point` shows where.
            ToleranceError: The tolerance was missed. Its `model` is the best one found.
        """
        return checked(_core.invert(self, input, tol, measure, as_count(threads, "threads") or 0))

    def prove(self, *, max_seconds: float | None = None, threads: int | None = None) -> Model:
        """The same model, with an error that is proved to hold at every point of the domain.

        It must come from a formula of one to three inputs. `max_seconds` replaces the default
        budget, which is about half a minute's work.

        Raises:
            ToleranceError: The model is wrong. Its `model` has a report that says where.
            UnprovedError: No proof was found. Its `point` is where the attempt failed.
        """
        return checked(_core.prove(self, max_seconds, as_count(threads, "threads") or 0))

    @cached_property
    def ufunc(self) -> np.ufunc:
        """The model as a NumPy ufunc, with one result for each output. Labels go by their index."""
        if (count := len(self.inputs) + self._results) > MAX_OPERANDS:
            raise ArgumentError(
                f"a ufunc has at most {MAX_OPERANDS} inputs and outputs in all, not {count}"
            )
        return _core.ufunc(_core.Host(self, "nan"))

    def to_numba(self, *, outside: QuietOutside = "nan") -> Callable[..., Any]:
        """A function of one number for each input, to call inside `numba.njit`.

        Several outputs come as a tuple, and more than 32 as an array. The model then stays in
        memory, and a caller cannot use `cache=True`.
        """
        host, is_complex = _core.Host(self, _hosts.checked(outside)), self.report.complex
        made = _hosts.load("numba").function(host, len(self.inputs), self._results, is_complex)
        return cast(Callable[..., Any], made)

    def to_scipy(self, *, outside: QuietOutside = "nan") -> Any:
        """A `scipy.LowLevelCallable` for `quad` and `nquad`.

        Inputs that are not integrated over go in `args`. With too few or too many, it gives NaN.
        """
        if len(self.outputs) > 1:
            raise ArgumentError(
                f"`to_scipy` needs one real output; pick it as in model[{self.outputs[0]!r}]"
            )
        return _hosts.load("scipy").integrand(_core.Host(self, _hosts.checked(outside)))

    def to_jax(self, *, outside: QuietOutside = "nan") -> Callable[..., Any]:
        """A function of one array for each input, in JAX's own operations.

        A model in doubles needs `jax_enable_x64`. Where it gives NaN, its gradient is 0.
        """
        made = _hosts.load("jax").function(self._as_arrays(outside), self._real)
        return cast(Callable[..., Any], made)

    def to_torch(self, *, outside: QuietOutside = "nan") -> Any:
        """A `torch.nn.Module` of one tensor for each input, in PyTorch's own operations.

        Its results have the model's precision. Where it gives NaN, its gradient is 0.
        """
        return _hosts.load("torch").Module(self._as_arrays(outside))

    @property
    def _results(self) -> int:
        return len(self.outputs) // (1 + self.report.complex)

    @property
    def _real(self) -> Any:
        return np.float32 if self.report.precision == "f32" else np.float64

    def _as_arrays(self, outside: str) -> Network:
        text = self._arrays(_hosts.checked(outside))
        return Network(text, self._real, outside == "clamp", self.report.complex)

    def save(self, path: Path) -> None:
        """Writes the model file, replacing any old one atomically."""
        self._save(path)

    def export(
        self,
        path: Path,
        *,
        to: Literal["c", "rust", "python", "onnx", "layers", "fortran", "fmu"] | None = None,
        name: str | None = None,
        gradient: bool = False,
        hessian: bool = False,
        outside: Outside | None = None,
    ) -> None:
        """Writes the model as code or a graph that runs without mulnet.

        Args:
            path: Its extension picks the target: .c (with a header beside it), .rs, .f90, .py,
                .onnx, .fmu, or .json for plain layers.
            to: The target, whatever the file is called.
            name: Of the function; by default `mulnet_` and the stem of the file.
            gradient: Adds a function for the gradient, in C, Rust and Fortran.
            hessian: Adds one for the second derivatives too.
            outside: For points outside the domain; "error" is for Python only. By default they give
                NaN, but the Python of a pure network checks no domain.
        """
        derivatives = {"gradient": bool(gradient), "hessian": bool(hessian)}
        _core.export(self, path, {"to": to, "name": name, "outside": outside, **derivatives})

    def plot(self, path: Path | None = None) -> Plot:
        """Draws each output and its error, and writes that to any SVG or PNG file named."""
        if path is not None:
            self._plot(path)
        return Plot(self._to_svg())

    def _as_columns(self, inputs: Sequence[ArrayLike], named: dict[str, Any]) -> list[Array]:
        """For the base class, which reads only numbers and plain arrays of one shape."""
        return _broadcast(self._in_order(inputs, named))

    def _as_rows(self, points: Any) -> Array | list[Array]:
        """Likewise for `eval`. Points with labels come as columns."""
        if (columns := by_label(points, self.inputs)) is not None:
            return _broadcast(columns)
        array, count = as_cells(points, "points"), len(self.inputs)
        is_flat = (count == 1 and array.ndim <= 1) or array.shape == (0,)
        if not is_flat and array.shape[-1:] != (count,):
            raise ArgumentError(f"the points must have the shape (n, {count}), not {array.shape}")
        return np.asarray(array, order="C" if array.ndim > 2 else "K")

    def _in_order(self, inputs: Sequence[ArrayLike], named: dict[str, Any]) -> list[ArrayLike]:
        if len(inputs) == 1 and not named and (columns := by_label(inputs[0], self.inputs)):
            return columns
        rest = self.inputs[len(inputs) :]
        if len(inputs) > len(self.inputs) or set(named) != set(rest):
            given = " and ".join([f"{len(inputs)} by position", *named])
            raise TypeError(
                f"the model takes the inputs {visible(', '.join(self.inputs))}, "
                f"but got {given}; for an array of points, use `eval`"
            )
        return [*inputs, *(named[name] for name in rest)]

    def _options(self, inputs: Sequence[Any], named: dict[str, Any], *known: str) -> dict[str, Any]:
        """Takes those out of `named` that are not the names of inputs."""
        is_option = set(known).difference(self.inputs[len(inputs) :])
        return {name: named.pop(name) for name in is_option.intersection(named)}

    def _indexed(self, columns: Sequence[Any]) -> list[Any]:
        """With indices in place of labels."""
        pairs = zip(self._inputs, columns, strict=True)
        return [input.indices(cells) if input.labels else cells for input, cells in pairs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Model._unpickle, (self._to_json(),)

    @staticmethod
    def _unpickle(text: str) -> Model:
        """Old pickles name this method, so it must stay."""
        return wrapped(_core.Model._from_json(text))

    def __repr__(self) -> str:
        report = self.report
        verdict = ", tolerance NOT MET" if report.met is False else ""
        outputs = f"{len(self.outputs)} values" if report.field else ", ".join(self.outputs)
        return visible(
            f"<mulnet.Model ({', '.join(self.inputs)}) -> {outputs}: "
            f"{report.measure} error {report.error:.2g}{verdict}>"
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


class ConvertingModel(Model):
    """One that takes labels or gives complex numbers, which the native calls do not."""

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        return self._convert(super().__call__, [0], inputs, named)

    def gradient(self, /, *inputs: Any, **named: Any) -> Any:
        return self._convert(super().gradient, [1], inputs, named)

    def hessian(self, /, *inputs: Any, **named: Any) -> Any:
        return self._convert(super().hessian, [2], inputs, named)

    def value_and_gradient(self, /, *inputs: Any, **named: Any) -> Any:
        return self._convert(super().value_and_gradient, [0, 1], inputs, named)

    def eval(self, points: Any, **options: Any) -> Any:
        if (columns := by_label(points, self.inputs)) is None:
            count, has_labels = len(self.inputs), any(input.labels for input in self._inputs)
            array = np.asarray(points, dtype=object) if has_labels else self._as_rows(points)
            array = np.asarray(array)[..., None] if count == 1 and np.ndim(array) < 2 else array
            if np.shape(array)[-1:] != (count,):
                shape = np.shape(array)
                raise ArgumentError(f"the points must have the shape (n, {count}), not {shape}")
            columns = list(np.moveaxis(np.asarray(array), -1, 0))
        return self(*columns, **options)

    def _convert(
        self, method: Any, orders: list[int], inputs: Sequence[Any], named: dict[str, Any]
    ) -> Any:
        """`orders` are those of the derivatives that `method` returns."""
        options = self._options(inputs, named, "outside", "threads", "out")
        columns = self._indexed(self._in_order(inputs, named))
        if not self.report.complex:
            return method(*columns, **options)
        if options.get("out") is not None:
            raise ArgumentError("`out` holds doubles, and this model's results are complex")
        results = method(*columns, **options)
        if len(orders) == 1:
            return _as_complex(results, orders[0])
        return tuple(map(_as_complex, results, orders))


def _as_complex(parts: Array, order: int) -> Any:
    """Joins each two outputs, whose axis comes before the `order` axes of the inputs."""
    joined = np.ascontiguousarray(np.moveaxis(parts, -1 - order, -1)).view(np.complex128)
    return joined[..., 0][()] if joined.shape[-1] == 1 else np.moveaxis(joined, -1, -1 - order)


def wrapped(native: _core.Model) -> Model:
    return ConvertingModel(native) if native._needs_conversions() else Model(native)


def _broadcast(inputs: Sequence[ArrayLike]) -> list[Array]:
    columns = np.broadcast_arrays(*(as_cells(values, "inputs") for values in inputs))
    return [np.asarray(column, order="C") for column in columns]


def load(path: Path) -> Model:
    """Reads a model file. Nothing in it is run."""
    return wrapped(_core.Model._load(path))


def checked(native: _core.Model) -> Model:
    """The model, or the `ToleranceError` that carries it."""
    model = wrapped(native)
    if model.report.met is False:
        error = ToleranceError(model._miss())
        error.model = model
        raise error
    return model

"""The exceptions. A file that cannot be read or written raises `OSError`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._model import Model


def visible(text: str) -> str:
    """`text` with its control characters spelled out, but for line feeds."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def add_note(error: BaseException, note: str) -> None:
    """`BaseException.add_note`, which Python 3.10 lacks."""
    error.__dict__.setdefault("__notes__", []).append(note)


class Error(Exception):
    """The base of all of mulnet's exceptions. `point` is where it happened, or None."""

    def __init__(self, message: str, point: Sequence[float] | None = None) -> None:
        super().__init__(visible(message))
        self.point = None if point is None else tuple(point)


class ArgumentError(Error, ValueError):
    """An argument makes no sense, or asks for the impossible."""


class FormulaError(ArgumentError):
    """A formula could not be parsed."""


class FunctionError(Error):
    """A program failed, or the function returned something other than its values."""


class SingularityError(Error, ArithmeticError):
    """The function has a pole, a NaN region or an overflow in the domain."""


class OutsideError(Error, ValueError):
    """A point lies outside the domain, and `outside` is "error"."""


class FormatError(Error, ValueError):
    """A model file or a table is malformed."""


class JournalError(Error):
    """The journal is malformed, in use, or belongs to another function."""


class BudgetError(Error):
    """A budget ran out before there was any model."""


class UnprovedError(Error):
    """A model could be proved neither right nor wrong."""


class Waiting(Error):
    """With `ask=True`: the journal has rows to be filled in."""


class ToleranceError(Error):
    """The tolerance was not met. `model` is the best one found."""

    model: Model

"""Bringing the function's exception back from another process.

Pickling drops a traceback, fails on an exception that holds a lock or a file, and on loading calls
the class with arguments that it may not take. A failure inside an executor breaks a process pool
and hangs Dask, so the executor is given only bytes and text.
"""

from __future__ import annotations

import pickle
import sys
import traceback
from contextlib import suppress
from typing import Any

from ._errors import FunctionError, add_note


class WorkerTraceback(Exception):
    """The cause of an exception that a worker raised. Its message is the traceback there."""


def _dumps(value: object) -> bytes:
    """Empty if `value` cannot be pickled."""
    # Dask has loaded cloudpickle, which can send back the classes of a script or a notebook.
    for module in (pickle, sys.modules.get("cloudpickle", pickle)):
        with suppress(Exception):
            return bytes(module.dumps(value))
    return b""


def _loads(data: bytes, default: object = None) -> Any:
    try:
        return pickle.loads(data)
    except Exception:
        return default


def _message(error: BaseException) -> str | None:
    try:
        return str(error)
    except Exception:
        return None


class PackedError:
    """An exception whole and in parts, each pickled apart so that one failure spoils no other."""

    def __init__(self, error: BaseException) -> None:
        self.whole, self.kind, self.args = map(_dumps, (error, type(error), error.args))
        self.attributes = {name: _dumps(value) for name, value in vars(error).items()}
        self.name, self.message = type(error).__qualname__, _message(error)
        self.notes = list(getattr(error, "__notes__", []))
        self.traceback = "".join(traceback.format_exception(error))

    def unpack(self) -> BaseException:
        """The exception, or as much of it as arrived."""
        error: BaseException | None = _loads(self.whole)
        if error is None or _message(error) != self.message:
            error = self._from_parts()
        vars(error).pop("__notes__", None)
        for note in self.notes:
            add_note(error, note)
        # An exception that is a frozen dataclass refuses plain assignment.
        BaseException.__setattr__(error, "__cause__", WorkerTraceback(f"\n{self.traceback}"))
        return error

    def _from_parts(self) -> BaseException:
        with suppress(Exception):
            kind = _loads(self.kind)
            error: BaseException = kind.__new__(kind)
            BaseException.__init__(error, *_loads(self.args, (self.message,)))
            vars(error).update({name: _loads(data) for name, data in self.attributes.items()})
            if _message(error) is not None:
                return error
        return FunctionError(f"the function raised {self.name}: {self.message}")

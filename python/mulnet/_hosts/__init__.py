"""Models inside other packages. Each of those is imported only when it is asked for."""

from __future__ import annotations

import importlib
from types import ModuleType

from .._errors import ArgumentError


def load(package: str) -> ModuleType:
    """The module here that serves `package`."""
    try:
        importlib.import_module(package)
    except ModuleNotFoundError as error:
        message = f"`to_{package}` needs {package}; install it with `pip install {package}`"
        raise ModuleNotFoundError(message, name=package) from error
    return importlib.import_module(f"{__name__}.for_{package}")


def checked(outside: str) -> str:
    if outside == "error":
        raise ArgumentError(
            "compiled code cannot fail outside the domain; choose `nan`, `clamp` or `extrapolate`"
        )
    return outside

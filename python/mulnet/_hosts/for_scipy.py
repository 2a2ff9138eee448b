"""A model as an integrand that SciPy calls without Python."""

from __future__ import annotations

from ctypes import CFUNCTYPE, POINTER, c_double, c_int, c_void_p
from typing import Any

from scipy import LowLevelCallable

from .. import _core


def integrand(host: _core.Host) -> Any:
    own, _, address = host.addresses()
    function = CFUNCTYPE(c_double, c_int, POINTER(c_double), c_void_p)(address)
    # The callable keeps the function, and so the model.
    vars(function)["host"] = host
    return LowLevelCallable(function, c_void_p(own))

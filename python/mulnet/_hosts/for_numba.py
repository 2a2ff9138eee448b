"""A model as a function for numba, which calls the library's kernels for one point."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from .. import _core

# More results come as an array, since numba is slow to compile long tuples.
MAX_TUPLE = 32
# Compiled callers hold their addresses, and numba never frees those.
_HOSTS: list[_core.Host] = []


def function(host: _core.Host, inputs: int, results: int, is_complex: bool) -> Any:
    _HOSTS.append(host)
    own, address, _ = host.addresses()
    kind, dtype = (types.complex128, np.complex128) if is_complex else (types.float64, np.float64)
    is_array = results > MAX_TUPLE
    result = types.none if is_array else kind if results == 1 else types.UniTuple(kind, results)

    def generate(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
        double, word = ir.DoubleType(), context.get_value_type(types.uintp)
        point = cgutils.alloca_once(builder, double, inputs)
        for axis, given in enumerate(signature.args[0]):
            x = context.cast(
                builder, builder.extract_value(arguments[0], axis), given, types.float64
            )
            builder.store(x, cgutils.gep(builder, point, axis))
        room = cgutils.alloca_once(builder, context.get_value_type(result))
        target = arguments[1] if is_array else builder.ptrtoint(room, word)
        callee = builder.inttoptr(
            word(address), ir.FunctionType(ir.VoidType(), [word] * 3).as_pointer()
        )
        builder.call(callee, [word(own), builder.ptrtoint(point, word), target])
        return context.get_dummy_value() if is_array else builder.load(room)

    def typed(context: Any, point: Any, target: Any) -> Any:
        is_real = all(isinstance(x, types.Float | types.Integer) for x in point)
        if len(point) != inputs or not is_real:
            raise TypingError(f"the model takes one real number for each input, and has {inputs}")
        return result(point, types.uintp), generate

    call = intrinsic(typed)

    def by_value(*point: float) -> Any:
        return call(point, 0)

    def in_array(*point: float) -> Any:
        values = np.empty(results, dtype)
        call(point, values.ctypes.data)
        return values

    return numba.njit(in_array if is_array else by_value, nogil=True)

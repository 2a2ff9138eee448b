"""A model as a function in the operations of JAX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from .._errors import ArgumentError
from .arrays import Backend, Network


def function(network: Network, real: Any) -> Callable[..., Any]:
    def check_precision() -> None:
        if jax.dtypes.canonicalize_dtype(real) != real:
            raise ArgumentError(
                "JAX is set to single precision, in which this model's error does not hold; call "
                '`jax.config.update("jax_enable_x64", True)` first, or fit with precision="f32"'
            )

    def put(array: Any, rows: Any, values: Any) -> Any:
        return array.at[rows].set(values)

    def model(*inputs: Any) -> Any:
        check_precision()
        network.check_count(inputs)
        backend = Backend(jnp, put, [jnp.asarray(table) for table in network.tables])
        # Accelerators otherwise multiply matrices with fewer bits.
        with jax.default_matmul_precision("highest"):
            return network(backend, jnp.broadcast_arrays(*(jnp.asarray(x, real) for x in inputs)))

    check_precision()
    jitted: Callable[..., Any] = jax.jit(model)
    return jitted

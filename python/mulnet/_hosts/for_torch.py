"""A model as a module in the operations of PyTorch."""

from __future__ import annotations

from typing import Any

import torch

from .._errors import ArgumentError
from .arrays import Backend, Network


def _put(array: Any, rows: Any, values: Any) -> Any:
    return array.index_copy(0, rows, values)


class Module(torch.nn.Module):  # type: ignore[misc]
    """Its tables are buffers, so `to` moves them and an optimiser leaves them alone."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        for place, table in enumerate(map(torch.tensor, network.tables)):
            is_real = table.is_floating_point()
            self.register_buffer(f"table{place}", table if is_real else table.long())
        self.bits = network.tables[network.layout["bounds"]["table"]].itemsize * 8

    def forward(self, *inputs: Any) -> Any:
        self.network.check_count(inputs)
        tables = [getattr(self, f"table{place}") for place in range(len(self.network.tables))]
        like = tables[self.network.layout["bounds"]["table"]]
        if torch.finfo(like.dtype).bits < self.bits:
            raise ArgumentError(
                f"the module was cast to {like.dtype}, in which its error does not hold; "
                'for single precision, fit with precision="f32"'
            )
        columns = [torch.as_tensor(x, dtype=like.dtype, device=like.device) for x in inputs]
        return self.network(Backend(torch, _put, tables), torch.broadcast_tensors(*columns))

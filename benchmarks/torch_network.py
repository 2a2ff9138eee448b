"""The networks of `mulnet train`, in PyTorch."""

import torch
from torch import nn

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


class Block(nn.Linear):
    """Its parameters come in mulnet's order: weights, biases, gates."""

    def __init__(self, kind, width):
        super().__init__(width, width)
        self.kind = kind
        if kind != "mlp":
            gates = torch.empty(width if kind == "product" else 1)
            self.gates = nn.Parameter(gates.uniform_(-(width**-0.5), width**-0.5))
        if kind == "single-gate":
            self.register_buffer("second", torch.eye(width)[1])

    def forward(self, x):
        z = super().forward(x)
        if self.kind == "product":
            return z + self.gates * x * x.roll(-1, dims=1)
        if self.kind == "single-gate":
            return z + self.gates * z[:, :1] * z[:, 1:2] * self.second
        return z


class Network(nn.Module):
    def __init__(self, kind, activation, inputs, outputs, blocks, width):
        super().__init__()
        self.activation = ACTIVATIONS[activation]
        self.hidden = nn.ModuleList(
            [nn.Linear(inputs, width), *(Block(kind, width) for _ in range(blocks))]
        )
        self.output = nn.Linear(width, outputs)

    def forward(self, x):
        for layer in self.hidden:
            x = self.activation(layer(x))
        return self.output(x)


def step(network, optimizer, points, values):
    optimizer.zero_grad()
    nn.functional.mse_loss(network(points), values).backward()
    optimizer.step()

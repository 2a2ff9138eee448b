"""Records ten steps of PyTorch's Adam, in doubles, for the test that compares mulnet's with them.

python benchmarks/adam_fixture.py
"""

import json
from pathlib import Path

import torch
from torch_network import Network, step

FIXTURE = Path(__file__).parent.parent / "crates/mulnet-papers/src/train/adam.json"
# Inputs, outputs, blocks and width.
SHAPE = [2, 2, 3, 6]
RATE = 1e-3
POINTS = 80
# Around the 64 points that mulnet's passes take at a time.
BATCH_SIZES = [64, 64, 16, 80, 1, 65, 7, 64, 33, 64]
NETWORKS = [
    ("product", "none"),
    ("product", "tanh"),
    ("single-gate", "none"),
    ("single-gate", "relu"),
    ("mlp", "relu"),
    ("mlp", "sigmoid"),
]


def flat(network):
    return torch.nn.utils.parameters_to_vector(network.parameters()).tolist()


def main():
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    points = torch.rand(POINTS, 2)
    x, y = points.T
    values = torch.stack([torch.sin(5 * x) * y, x - y**3], dim=1)
    batches = [torch.randperm(POINTS)[:size] for size in BATCH_SIZES]
    runs = []
    for kind, activation in NETWORKS:
        network = Network(kind, activation, *SHAPE)
        optimizer = torch.optim.Adam(network.parameters(), lr=RATE)
        start = flat(network)
        for batch in batches:
            step(network, optimizer, points[batch], values[batch])
        runs.append({"kind": kind, "activation": activation, "start": start, "end": flat(network)})
    fixture = {
        "torch": torch.__version__,
        "shape": SHAPE,
        "rate": RATE,
        "points": points.flatten().tolist(),
        "values": values.flatten().tolist(),
        "batches": [batch.tolist() for batch in batches],
        "runs": runs,
    }
    FIXTURE.write_text(json.dumps(fixture) + "\n")


if __name__ == "__main__":
    main()

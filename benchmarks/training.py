"""Times one training run by the paper's protocol, beside eager PyTorch. Each has one thread.

    scripts/benchmark training

PyTorch gets every advantage: single precision, no data loader, and only its training loop is timed.
mulnet's time is that of the whole call, with the sampling and both losses after every epoch.
"""

import statistics
import time

import torch
from common import publish, table
from torch_network import Network, step

import mulnet

DEGREE, BLOCKS, WIDTH = 9, 9, 10
POINTS, EPOCHS, BATCH, RATE = 1000, 100, 64, 1e-3
ACTIVATIONS = {"product": "none", "single-gate": "none", "mlp": "relu"}
SEEDS = range(5)


def with_torch(kind, seed, epochs=EPOCHS):
    torch.manual_seed(seed)
    points = torch.rand(POINTS, 1)
    values = torch.cos(DEGREE * torch.acos(points))
    network = Network(kind, ACTIVATIONS[kind], 1, 1, BLOCKS, WIDTH)
    optimizer = torch.optim.Adam(network.parameters(), lr=RATE)
    start = time.perf_counter()
    for _ in range(epochs):
        for batch in torch.randperm(POINTS).split(BATCH):
            step(network, optimizer, points[batch], values[batch])
    return time.perf_counter() - start


def with_mulnet(kind, seed, epochs=EPOCHS):
    start = time.perf_counter()
    mulnet.train(
        f"chebyshev({DEGREE}, x)",
        {"x": (0, 1)},
        kind=kind,
        blocks=BLOCKS,
        width=WIDTH,
        points=POINTS,
        epochs=epochs,
        batch=BATCH,
        rate=RATE,
        seed=seed,
        threads=1,
    )
    return time.perf_counter() - start


def median_seconds(train, kind):
    train(kind, 0, epochs=1)
    return statistics.median(train(kind, seed) for seed in SEEDS)


def main():
    torch.set_num_threads(1)
    rows = []
    for kind in ACTIVATIONS:
        theirs, ours = median_seconds(with_torch, kind), median_seconds(with_mulnet, kind)
        rows.append([f"`{kind}`", f"{theirs:.1f} s", f"{1e3 * ours:.0f} ms", round(theirs / ours)])
    header = ["Kind", f"PyTorch {torch.__version__.split('+')[0]}", "mulnet", "Ratio"]
    print(table(header, rows))
    publish("training.md", "speed", table(header, rows))


if __name__ == "__main__":
    main()

"""Times training runs by the paper's protocol, beside eager PyTorch. Each has one thread.

    scripts/benchmark training [WORKLOAD...]

PyTorch gets every advantage: single precision, no data loader, and only its training loop is timed.
mulnet's time is that of the whole call, with the sampling and both losses after every epoch.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from common import both_sets, chosen, publish, table
from torch_network import Network, step

import mulnet

POINTS, EPOCHS, BATCH, RATE = 1000, 100, 64, 1e-3
ACTIVATIONS = {"product": "none", "single-gate": "none", "mlp": "relu"}
SEEDS = range(3)


class Workload(NamedTuple):
    """A function on the unit box, as a formula and in PyTorch, and the shape of its network."""

    formula: str
    function: Callable[..., torch.Tensor]
    inputs: str
    blocks: int
    width: int


WORKLOADS = {"T9": Workload("chebyshev(9, x)", lambda x: torch.cos(9 * torch.acos(x)), "x", 9, 10)}
HELD_OUT = {
    "Gaussian": Workload("exp(-x^2 - y^2)", lambda x, y: torch.exp(-x * x - y * y), "xy", 4, 32)
}


def with_torch(workload, kind, seed, epochs=EPOCHS):
    torch.manual_seed(seed)
    inputs = len(workload.inputs)
    points = torch.rand(POINTS, inputs)
    values = workload.function(*points.T)[:, None]
    network = Network(kind, ACTIVATIONS[kind], inputs, 1, workload.blocks, workload.width)
    optimizer = torch.optim.Adam(network.parameters(), lr=RATE)
    start = time.perf_counter()
    for _ in range(epochs):
        for batch in torch.randperm(POINTS).split(BATCH):
            step(network, optimizer, points[batch], values[batch])
    return time.perf_counter() - start


def with_mulnet(workload, kind, seed, epochs=EPOCHS):
    start = time.perf_counter()
    mulnet.train(
        workload.formula,
        dict.fromkeys(workload.inputs, (0, 1)),
        kind=kind,
        blocks=workload.blocks,
        width=workload.width,
        points=POINTS,
        epochs=epochs,
        batch=BATCH,
        rate=RATE,
        seed=seed,
        threads=1,
    )
    return time.perf_counter() - start


def median_seconds(train, workload, kind):
    train(workload, kind, 0, epochs=1)
    return statistics.median(train(workload, kind, seed) for seed in SEEDS)


def measure(name):
    """PyTorch's and mulnet's seconds for each kind of network."""
    workload, tools = (WORKLOADS | HELD_OUT)[name], (with_torch, with_mulnet)
    return {kind: [median_seconds(tool, workload, kind) for tool in tools] for kind in ACTIVATIONS}


def summary(times):
    return {
        f"PyTorch's time over mulnet's, `{kind}`": round(a / b) for kind, (a, b) in times.items()
    }


def details(times):
    rows = [[f"`{kind}`", f"{a:.1f} s", f"{1e3 * b:.0f} ms"] for kind, (a, b) in times.items()]
    return table(["Kind", f"PyTorch {torch.__version__.split('+')[0]}", "mulnet"], rows)


def main(names):
    torch.set_num_threads(1)
    sets = {title: measure(name) for title, (name,) in chosen(names, WORKLOADS, HELD_OUT).items()}
    text = both_sets(sets, summary, details)
    print(text)
    if not names:
        publish("training.md", "speed", text)


if __name__ == "__main__":
    main(sys.argv[1:])

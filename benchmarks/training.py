"""Times one training run by the paper's protocol, beside eager PyTorch. Each has one thread.

    python benchmarks/training.py [KIND ...]

PyTorch gets every advantage: single precision, no data loader, and only its training loop is timed.
mulnet's time is that of the whole call, with the sampling and both losses after every epoch.
"""

import statistics
import sys
import time

import torch
from torch_network import Network, step

import mulnet

DEGREE, BLOCKS, WIDTH = 9, 9, 10
POINTS, EPOCHS, BATCH, RATE = 1000, 100, 64, 1e-3
ACTIVATIONS = {"product": "none", "single-gate": "none", "mlp": "relu"}
SEEDS = range(3)


def with_torch(kind, seed, epochs=EPOCHS):
    """The seconds of one run, and its test MSE."""
    torch.manual_seed(seed)
    points, test_points = torch.rand(2, POINTS, 1)
    values, test_values = (torch.cos(DEGREE * torch.acos(x)) for x in (points, test_points))
    network = Network(kind, ACTIVATIONS[kind], 1, 1, BLOCKS, WIDTH)
    optimizer = torch.optim.Adam(network.parameters(), lr=RATE)
    start = time.perf_counter()
    for _ in range(epochs):
        for batch in torch.randperm(POINTS).split(BATCH):
            step(network, optimizer, points[batch], values[batch])
    seconds = time.perf_counter() - start
    return seconds, torch.nn.functional.mse_loss(network(test_points), test_values).item()


def with_mulnet(kind, seed, epochs=EPOCHS):
    start = time.perf_counter()
    model = mulnet.train(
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
    return time.perf_counter() - start, model.report.test_mse


def medians(train, kind):
    train(kind, 0, epochs=1)
    runs = [train(kind, seed) for seed in SEEDS]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main():
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}, mulnet on {mulnet.instruction_set()}")
    print(f"Medians of {len(SEEDS)} seeds\n")
    print("| Kind | PyTorch | mulnet | Ratio | Test MSE, PyTorch | Test MSE, mulnet |")
    print("| --- | --- | --- | --- | --- | --- |")
    for kind in sys.argv[1:] or ACTIVATIONS:
        (theirs, their_mse), (ours, our_mse) = medians(with_torch, kind), medians(with_mulnet, kind)
        times = f"{theirs:.2f} s | {1e3 * ours:.0f} ms | {theirs / ours:.0f}"
        print(f"| `{kind}` | {times} | {their_mse:.1e} | {our_mse:.1e} |", flush=True)


if __name__ == "__main__":
    main()

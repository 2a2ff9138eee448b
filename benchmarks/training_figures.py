"""Runs both training experiments, and puts their figures, errors and cost into the docs.

scripts/benchmark training_figures
"""

import csv
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import DOCS, publish, table

FIGURES = ["capacity", "degrees", "degrees-seeds"]


def errors(path):
    """A row for each model, and a column for each polynomial."""
    cells = {}
    for row in csv.DictReader(path.read_text().splitlines()):
        low, median, high = (f"{float(row[key]):.1e}" for key in ["min", "median", "max"])
        last = float(row["last_epoch_median"])
        cell = median if low == high else f"{low} / **{median}** / {high} ({last:.1e})"
        cells.setdefault(row["model"], {})[f"T_{row['degree']}"] = cell
    rows = [[model, *row.values()] for model, row in cells.items()]
    return table(["Model", *cells["product"]], rows)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, costs = Path(name), []
        for study in ["degrees", "capacity"]:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "mulnet", "experiment", study, "--threads", "2", "-o", name],
                check=True,
            )
            costs.append(f"`{study}` takes {time.perf_counter() - start:.0f} s")
        publish("training.md", "degrees", errors(folder / "degrees.csv"))
        (DOCS / "figures").mkdir(exist_ok=True)
        for figure in FIGURES:
            shutil.copyfile(folder / f"{figure}.svg", DOCS / "figures" / f"{figure}.svg")
    # macOS counts bytes, and Linux kilobytes.
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    cost = f"On two threads, {' and '.join(costs)}. Neither needs more than {megabytes:.0f} MB."
    print(cost)
    publish("training.md", "cost", cost)


if __name__ == "__main__":
    main()

"""What the benchmarks share: timing, means, and writing their tables into the docs."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

DOCS = Path(__file__).parent.parent / "docs"


def least_seconds(work: Callable[[], object], budget: float = 0.15) -> float:
    """The least time of as many runs as fit in `budget` seconds, and at least two."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)


def publish(page: str, section: str, text: str) -> None:
    """Replaces what stands between the markers of `section` in a page of the docs."""
    path = DOCS / page
    start, end = f"<!-- begin {section} -->\n", f"<!-- end {section} -->"
    pattern = re.compile(re.escape(start) + ".*?" + re.escape(end), re.S)
    new, count = pattern.subn(lambda _: f"{start}{text}\n{end}", path.read_text("utf-8"))
    if count != 1:
        raise LookupError(f"{path} has no section `{section}`")
    path.write_text(new, "utf-8")

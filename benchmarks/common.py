"""What the benchmarks share: timing, means, and writing their tables into the docs.

Each has two sets of workloads. mulnet is tuned and tested on the first. The second is held out: no
test uses it, and no change is made or chosen for its sake.
"""

import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

DOCS = Path(__file__).parent.parent / "docs"
SETS = ("Tuned on", "Held out")
Results = TypeVar("Results")


def chosen(names: Sequence[str], *sets: Iterable[str]) -> dict[str, list[str]]:
    """Under the title of each set, those of its workloads that are named, or all if none is."""
    known = [name for members in sets for name in members]
    if unknown := set(names) - set(known):
        sys.exit(f"no workload is called {unknown.pop()!r}; there are {', '.join(known)}")
    picked = [[name for name in members if name in (names or known)] for members in sets]
    return {title: members for title, members in zip(SETS, picked, strict=True) if members}


def least_seconds(work: Callable[[], object], budget: float = 0.15) -> float:
    """The least time of as many runs as fit in `budget` seconds, and at least two."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def geometric_mean(ratios: Iterable[float]) -> float:
    logarithms = np.log(list(ratios))
    return float(np.exp(logarithms.mean())) if len(logarithms) else np.nan


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)


def both_sets(
    sets: Mapping[str, Results],
    summary: Callable[[Results], Mapping[str, object]],
    details: Callable[[Results], str],
) -> str:
    """The figures of each set's `summary` side by side, and its `details` folded away below."""
    columns = [summary(results) for results in sets.values()]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    folds = [
        f"<details><summary>{title}: every case</summary>\n\n{details(results)}\n\n</details>"
        for title, results in sets.items()
    ]
    return "\n\n".join([table(["Figure", *sets], rows), *folds])


def publish_headline(link: str, cells: Iterable[str]) -> None:
    """Replaces the figures in the row of the README's table that starts with a link to `link`."""
    path = DOCS.parent / "README.md"
    pattern = re.compile(rf"^(\| \[[^]]*\]\(docs/{re.escape(link)}\) \| [^|]* \|).*\|$", re.M)
    new, count = pattern.subn(
        lambda row: f"{row[1]} {' | '.join(cells)} |", path.read_text("utf-8")
    )
    if count != 1:
        raise LookupError(f"{path} has no row for `{link}`")
    path.write_text(new, "utf-8")


def publish(page: str, section: str, text: str) -> None:
    """Replaces what stands between the markers of `section` in a page of the docs.

    The tables of single cases go to a file of their own, which keeps the page short.
    """
    path = DOCS / page
    if cases := re.search(r"<details>.*</details>", text, re.S):
        link = f"cases/{page}"
        tables = re.sub(r"<details><summary>(.*?)</summary>", r"## \1", cases[0])
        tables = tables.replace("\n\n</details>", "")
        opening = f"# Every case\n\nThe method and the summary are in [{page}](../{page}).\n\n"
        (DOCS / link).write_text(f"{opening}{tables}\n", "utf-8")
        text = text.replace(cases[0], f"[Every case]({link})")
    start, end = f"<!-- begin {section} -->\n", f"<!-- end {section} -->"
    pattern = re.compile(re.escape(start) + ".*?" + re.escape(end), re.S)
    new, count = pattern.subn(lambda _: f"{start}{text}\n{end}", path.read_text("utf-8"))
    if count != 1:
        raise LookupError(f"{path} has no section `{section}`")
    path.write_text(new, "utf-8")

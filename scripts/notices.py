"""Writes THIRD-PARTY-NOTICES from the licence files of the crates that are linked into mulnet.

Run it as `python scripts/notices.py` after a change of dependencies.
"""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
NOTICES = ROOT / "THIRD-PARTY-NOTICES"
LICENCE_FILE = re.compile(r"licen[sc]e|copying|copyright|notice", re.I)
OPENING = """\
The mulnet command and Python package contain these Rust crates, on one platform or another. Where a
crate offers a choice that includes the MIT licence, that is the one used. Each is unchanged, and
its source is published under its name. This file is written by scripts/notices.py.
"""


def linked_crates():
    """All but the workspace's own, and those that only serve to build or test."""
    line = ["cargo", "metadata", "--locked", "--all-features", "--format-version=1"]
    metadata = json.loads(subprocess.check_output(line, cwd=ROOT))
    crates = {crate["id"]: crate for crate in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    found, waiting = set(), list(metadata["workspace_members"])
    while waiting:
        for edge in edges[waiting.pop()]:
            is_macro = any("proc-macro" in t["kind"] for t in crates[edge["pkg"]]["targets"])
            is_normal = any(use["kind"] is None for use in edge["dep_kinds"])
            if is_normal and not is_macro and edge["pkg"] not in found:
                found.add(edge["pkg"])
                waiting.append(edge["pkg"])
    others = [crates[key] for key in sorted(found - set(metadata["workspace_members"]))]
    return sorted(others, key=lambda crate: crate["name"])


def notices_of(crate):
    entries = Path(crate["manifest_path"]).parent.iterdir()
    entries = [entry for entry in entries if LICENCE_FILE.match(entry.name)]
    # The font's own licence lies beside it.
    if crate["name"] == "dejavu":
        entries += Path(crate["manifest_path"]).parent.glob("assets/*/LICENSE")
    files = sorted(
        file for entry in entries for file in [entry, *entry.glob("*")] if file.is_file()
    )
    if (
        any("MIT" in file.name.upper() for file in files)
        and "Apache-2.0 AND" not in crate["license"]
    ):
        files = [file for file in files if "APACHE" not in file.name.upper()]
    texts = [file.read_text("utf-8") for file in files]
    if crate["license"] == "MIT" and not any("Permission is hereby" in text for text in texts):
        texts.append(stock_mit(crate))
    if not texts:
        if "MIT" not in crate["license"].split(" OR "):
            raise SystemExit(f"{crate['name']} has no licence file for {crate['license']}")
        texts.append(stock_mit(crate))
    return texts


def stock_mit(crate):
    """For a crate that names the licence, but was published without its text."""
    authors = ", ".join(re.sub(r"\s*<.*", "", author) for author in crate["authors"])
    terms = (ROOT / "LICENSE-MIT").read_text("utf-8")
    holders = authors or f"the authors of {crate['name']}"
    return f"Copyright (c) {holders}\n\n{terms[terms.index('Permission is hereby') :]}"


def notices():
    # Texts that differ only in their spacing are given once.
    index, groups = {}, {}
    for crate in linked_crates():
        index[f"{crate['name']}: {crate['license']}; {crate['repository'] or 'no repository'}"] = (
            None
        )
        for text in notices_of(crate):
            groups.setdefault(" ".join(text.split()), (text, {}))[1][crate["name"]] = None
    sections = [
        f"{'=' * 100}\n{', '.join(names)}\n{'-' * 100}\n{text.strip(chr(10)).rstrip()}\n"
        for text, names in groups.values()
    ]
    return "\n".join([OPENING, *index, "", *sections])


if __name__ == "__main__":
    NOTICES.write_text(notices(), "utf-8")

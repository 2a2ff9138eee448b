"""A program written against a release keeps working.

`scripts/interface.py` recorded each `fixtures/interface-*.json` from its release, so a failure here
is mended in the product. `crates/mulnet/tests/released_api.rs` does the same for Rust.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


def breaks(released, current):
    """Names, choices and optional arguments may be added, and arguments may become optional."""
    for name, facts in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        for fact, old in facts.items():
            new = current[name].get(fact)
            is_kept = set(old) <= set(new or []) if isinstance(old, list) else new == old
            if not is_kept and fact != "required":
                yield f"{name} had {fact} {old}, and has {new}"
    for name, facts in current.items():
        owner = name.partition(": ")[0]
        if "required" in facts and owner in released and "required" not in released.get(name, {}):
            yield f"{name} has become required"


def test_nothing_that_was_released_is_gone_or_changed(tmp_path):
    script = [sys.executable, TESTS.parent / "scripts" / "interface.py"]
    current = json.loads(subprocess.check_output(script, cwd=tmp_path))
    releases = [json.loads(path.read_text()) for path in TESTS.glob("fixtures/interface-*.json")]
    assert releases
    assert [found for released in releases for found in breaks(released, current)] == []


@pytest.mark.parametrize(
    "change, count",
    [
        ({"f: a": {"position": 0, "choices": ["x", "y", "z"]}, "f: b": {}}, 0),
        ({"g": {}, "g: a": {"required": True}}, 0),
        ({}, 1),
        ({"f: a": {"position": 1, "choices": ["x", "y"]}}, 1),
        ({"f: a": {"position": 0, "choices": ["x"]}}, 1),
        ({"f: a": {"position": 0, "choices": ["x", "y"], "required": True}}, 1),
        ({"f: b": {"required": True}}, 1),
    ],
)
def test_breaks_are_told_from_additions(change, count):
    released = {"f": {}, "f: a": {"position": 0, "choices": ["x", "y"]}}
    current = released | change if change else {"f": {}}
    assert len(list(breaks(released, current))) == count

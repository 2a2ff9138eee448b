"""Model files of every released format still open whole.

`fixtures/values.json` has what each gave when it was saved. `layers-v1.json` is the random network
of `test_conformance.py`, with every kind of layer and activation; its report is only a shell.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import mulnet

FIXTURES = Path(__file__).parent / "fixtures"
RECORDS = json.loads((FIXTURES / "values.json").read_text())


def holds(new, old):
    """Later releases may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", RECORDS)
def test_a_saved_model_opens_whole(name, tmp_path):
    model, record = mulnet.load(FIXTURES / name), RECORDS[name]
    values = record["values"] + 1j * np.array(record.get("imaginary", 0))
    np.testing.assert_allclose(model.eval(record["points"]), values, 1e-12, 1e-13)
    model.save(tmp_path / name)
    assert holds(*(json.loads((folder / name).read_text()) for folder in (tmp_path, FIXTURES)))
    model.plot(tmp_path / "plot.svg")
    model.export(tmp_path / "model.c")


def test_the_samples_have_every_kind_of_layer():
    networks = [json.loads((FIXTURES / name).read_text())["network"] for name in RECORDS]
    kinds = {kind for network in networks for layer in network["layers"] for kind in layer}
    assert kinds == {"dense", "sparse", "gate", "basis", "series", "activation", "pieces"}


def test_the_samples_give_every_key_of_the_report_a_value():
    reports = [json.loads((FIXTURES / name).read_text())["report"] for name in RECORDS]
    for parts in reports, [output for report in reports for output in report["per_output"]]:
        filled = {key for part in parts for key in part if part[key] not in (None, [])}
        assert filled >= {key for part in parts for key in part}

"""The report's ranges, and the recipe of docs/encryption.md that makes room for them."""

import json
from pathlib import Path

import numpy as np
import pytest
from exported import imported, points_in
from test_docs import ROOT, blocks

import mulnet


@pytest.fixture
def run_encrypted(tmp_path, monkeypatch):
    pytest.importorskip("tenseal")
    monkeypatch.chdir(tmp_path)
    recipe, names = blocks(ROOT / "docs" / "encryption.md", "python")[0], {}
    exec(recipe.split("\nx = ")[0], names)
    return names["run_encrypted"]


@pytest.mark.parametrize(
    "formula, function, bounds",
    [
        ("exp(x)", np.exp, (0, 9)),
        ("-1e40*exp(x)", lambda x: -1e40 * np.exp(x), (0, 1)),
        ("1e-50*exp(x)", lambda x: 1e-50 * np.exp(x), (0, 1)),
        ("1/x", np.reciprocal, (1e5, 3e5)),
        ("7", lambda x: np.full_like(x, 7), (0, 1)),
    ],
)
def test_the_recipe_suits_large_and_tiny_outputs(formula, function, bounds, run_encrypted):
    # Where all slots hold the largest value, the ciphertext needs the most room.
    x = np.concatenate([np.linspace(*bounds, 200), np.full(3800, bounds[1])])
    errors = run_encrypted(formula, {"x": bounds}, 1e-6, x) - function(x)
    assert np.abs(errors).max() <= 1.1e-6 * np.abs(function(x)).max()


class Recorded(np.ndarray):
    """An array that notes all the numbers which its arithmetic meets."""

    def __array_ufunc__(self, function, _, *operands):
        result = function(*map(np.asarray, operands)).view(Recorded)
        result.peaks = self.peaks
        self.peaks.extend(np.abs(np.asarray(part)).max() for part in (*operands, result))
        return result


@pytest.mark.parametrize(
    "formula, domain",
    [
        ("exp(x)", {"x": (0, 9)}),
        ("1e-50*sin(9*x)", {"x": (-1, 1)}),
        ("-1e9*x*exp(y), 1e-3*cos(x + y)", {"x": (0, 2), "y": (-3, 1)}),
    ],
)
def test_the_ranges_are_those_of_the_export(formula, domain, tmp_path):
    model, peaks = mulnet.fit(formula, domain, goal="depth"), []
    model.export(tmp_path / "f.py", name="f")
    points = points_in(model, 20_000)
    inputs = [column.view(Recorded) for column in points.T]
    for column in inputs:
        column.peaks = peaks
    imported(tmp_path / "f.py")(*inputs)
    assert np.abs(model.report.value_range).max() == pytest.approx(max(peaks), rel=0.02)
    values = model.eval(points).reshape(len(points), -1).T
    for found, own in zip(model.report.output_ranges, values, strict=True):
        assert found == pytest.approx([own.min(), own.max()], rel=0, abs=0.02 * np.ptp(own))


def test_the_ranges_are_found_on_loading_and_stay_out_of_the_file(command):
    report = json.loads(command("fit 'exp(x)' --on x=0:9 --goal depth --json -o f.json").stdout)
    assert report["output_ranges"] == [pytest.approx([1, np.exp(9)], abs=0.01)]
    assert mulnet.load("f.json").report.value_range == report["value_range"]
    assert "values from" in command("info f.json").stdout
    assert "range" not in Path("f.json").read_text()
    for name, is_pure in [("smooth-v1.json", True), ("pieces-v1.json", False)]:
        old = mulnet.load(ROOT / "tests" / "fixtures" / name).report
        assert (old.value_range is not None) == (old.output_ranges is not None) == is_pure

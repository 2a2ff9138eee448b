"""`mulnet train` and `mulnet.train`."""

import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mulnet

T9 = ["chebyshev(9, x)", "--on", "x=0:1"]
UNIT = {"x": (0, 1)}
SMALL_LM = {"optimizer": "lm", "blocks": 1, "width": 6}


@pytest.fixture
def command(tmp_path):
    def run(*arguments):
        line = [sys.executable, "-m", "mulnet", *arguments]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture
def runs():
    speed, angle = np.random.default_rng(0).uniform([10, -1], [50, 1], (150, 2)).T
    columns = {"speed": speed, "angle": angle, "lift": speed * angle, "drag": 3 + speed**2}
    return pd.DataFrame({"case": [f"run {i}" for i in range(150)], **columns})


def test_the_command_and_python_train_the_same_ordinary_model(command, tmp_path):
    result = command("train", *T9, "--blocks", "9", "--seed", "3", "-o", "t9.json", "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["depth"], report["met"], report["pure"]) == (11, None, True)
    saved, direct = mulnet.load(tmp_path / "t9.json"), mulnet.train(T9[0], UNIT, blocks=9, seed=3)
    x = np.linspace(0, 1, 1001)
    assert np.array_equal(saved(x), direct(x))
    assert 0.5 < np.mean((saved(x) - np.cos(9 * np.arccos(x))) ** 2) / report["test_mse"] < 2
    assert float(command("eval", "t9.json", "--at", "x=0.25").stdout) == direct(0.25)
    assert command("plot", "t9.json", "-o", "t9.svg").returncode == 0


def test_losses_are_written_as_a_table_and_a_picture(command, tmp_path):
    result = command("train", *T9, "--epochs", "20", "--json", "--losses", "l.csv", "l.svg")
    rows = list(csv.DictReader((tmp_path / "l.csv").read_text().splitlines()))
    assert [int(row["epoch"]) for row in rows] == list(range(21))
    best = min(rows, key=lambda row: float(row["train_mse"]))
    for key in ["train_mse", "test_mse"]:
        assert float(best[key]) == pytest.approx(json.loads(result.stdout)[key], rel=1e-9)
    assert "epoch" in "".join(ElementTree.parse(tmp_path / "l.svg").getroot().itertext())


def test_a_callable_with_two_outputs_gives_values_and_gradients():
    on = {"x": (-1, 2), "y": (3, 4)}
    model = mulnet.train(lambda x, y: (x * y, x - y * y), on, points=80, **SMALL_LM)
    assert np.allclose(model(0.5, 3.5), [1.75, -11.75], rtol=1e-10)
    assert np.allclose(model.gradient(0.5, 3.5), [[3.5, 0.5], [1, -7]], rtol=1e-8)
    assert (model.report.calls, model.report.checks) == (1080, 1000)


def test_the_exception_of_a_callable_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        mulnet.train(lambda x: 1 / 0, UNIT)


def test_a_table_trains_alike_from_a_file_a_frame_and_a_dict(runs, command, tmp_path):
    runs.loc[0, "lift"], runs.loc[7, "drag"], runs.loc[9, "angle"] = np.nan, -999, np.nan
    runs.to_csv(tmp_path / "runs.csv")
    line = "train --table runs.csv --target lift drag --missing -999 -o wing.json"
    result = command(*line.split(), "--optimizer", "lm", "--blocks", "1", "--width", "6")
    assert result.returncode == 0, result.stderr
    assert "left out 3 rows" in result.stdout
    saved = mulnet.load(tmp_path / "wing.json")
    assert list(saved.report.inputs) == ["speed", "angle"]
    assert np.allclose(saved(30, 0.5), [15, 903], rtol=1e-9)
    for table in [tmp_path / "runs.csv", runs, runs.to_dict("list")]:
        model = mulnet.train(table=table, target=["lift", "drag"], missing=-999, **SMALL_LM)
        assert np.array_equal(model(30, 0.5), saved(30, 0.5))


def test_the_test_rows_of_a_table_are_not_trained_on():
    x = np.linspace(-1, 1, 25)

    def outcome(y):
        model = mulnet.train(table={"x": x, "y": y}, target="y", epochs=3)
        return model(0.3), model.report.test_mse

    value, test_mse = outcome(x)
    nudged = [outcome(x + nudge) for nudge in 0.1 * np.eye(25)]
    # A test row moves the test error, but not the model.
    assert [mse != test_mse for other, mse in nudged if other == value] == [True] * 5


def test_divergence_is_announced_and_the_model_is_finite(command, tmp_path):
    result = command("train", *T9, "--blocks", "9", "--rate", "10", "-o", "t9.json")
    assert result.returncode == 3 and "diverged" in result.stderr
    assert np.isfinite(mulnet.load(tmp_path / "t9.json")(np.linspace(0, 1, 99))).all()
    with pytest.warns(RuntimeWarning, match="diverged"):
        assert mulnet.train(T9[0], UNIT, blocks=9, rate=10).report.train_mse < 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*T9, "--width", "1e6"], "GB of memory"),
        ([*T9, "--points", "1e30"], "GB of memory"),
        ([*T9, "--width", "0"], "width"),
        ([*T9, "--width", "1", "--kind", "single-gate"], "at least 2"),
        ([*T9, "--batch", "0"], "batch"),
        ([*T9, "--rate", "nan"], "rate"),
        ([*T9, "--rate", "-1"], "rate"),
        ([*T9, "--kind", "prodcut"], "product"),
        ([*T9, "--outputs", "a", "b"], "2 names"),
        ([*T9, "--losses", "losses.txt"], ".csv or .svg"),
        ([*T9, "--losses", "nowhere/losses.csv"], "nowhere"),
        (["sqrt(x)", "--on", "x=-1:1"], "x="),
        (["--on", "x=0:1"], "formula"),
        (["--table", "runs.csv", "--target", "lfit"], "lfit"),
        (["--table", "runs.csv", "--target", "lift", "--inputs", "lift"], "both"),
        (["--table", "runs.csv", "--target", "lift", "--on", "speed=0:1"], "outside the domain"),
        (["--table", "runs.csv", "--target", "lift", "--losses", "runs.csv"], "overwritten"),
    ],
)
def test_bad_input_names_its_cause_and_changes_no_file(arguments, cause, runs, command, tmp_path):
    runs.to_csv(tmp_path / "runs.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command("train", *arguments, "-o", "model.json")
    assert result.returncode in (1, 2) and cause in result.stderr, result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "exactly one"),
        ({"function": "x"}, "domain"),
        ({"function": "x", "on": UNIT, "blocks": -1}, "blocks"),
        ({"function": "x", "on": UNIT, "optimizer": "sgd"}, "adam"),
        ({"function": "x", "on": UNIT, "target": "y"}, "need a table"),
        ({"table": {"x": [1, 2], "y": [1]}, "target": "y"}, "`x` has 2 rows, but `y` has 1"),
        ({"table": {"x": [1, 2], "y": [1, 2]}}, "target"),
    ],
)
def test_bad_options_raise(options, cause):
    with pytest.raises(mulnet.ArgumentError, match=cause):
        mulnet.train(**options)


def test_text_in_the_first_row_does_not_drop_its_column(command, tmp_path):
    rows = "".join(f"{k / 7},{k * k % 5},{k / 3}\n" for k in range(20))
    (tmp_path / "runs.csv").write_text(f"a,b,y\n0.5,about 2,1\n{rows}")
    result = command("train", "--table", "runs.csv", "--target", "y")
    assert result.returncode == 1 and "`about 2` in column `b`" in result.stderr

"""The export command: its files, its names, and what it refuses."""

import inspect
import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from exported import RUNNERS, STRICT, imported, python, run

import mulnet

AWKWARD = [
    ["double", "lambda", "fn"],
    ["flow rate", "température", "flow_rate"],
    ["*/ #error here /*", 'a"b\'\'\'c"""', "one\n#error two\r\x00\u2028\u202e"],
    ["??/", "ends\\", "$NAME $T coding: utf-7"],
    ["_np", "I", "2"],
]


def command(*arguments, folder):
    line = [sys.executable, "-m", "mulnet", "export", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def saved(tmp_path):
    mulnet.fit("j0(x)", {"x": (0, 100)}, tol=1e-10).save(tmp_path / "j0.json")
    return tmp_path


@pytest.mark.parametrize("names", AWKWARD)
def test_awkward_names_stay_text(names, tmp_path):
    domain = dict.fromkeys(names, (0, 1))
    model = mulnet.fit(lambda a, b, c: a + 2 * b * c, domain, outputs=names[::-1][0], smooth=True)
    for index, runner in enumerate([*RUNNERS, lambda *both: python(*both, outside="nan")]):
        (tmp_path / str(index)).mkdir()
        export = runner(model, tmp_path / str(index))
        assert export(np.array([[0.1, 0.2, 0.5]])) == pytest.approx(0.3)
    metadata = onnx.load(tmp_path / "4" / "f.onnx").metadata_props
    assert json.loads(metadata[0].value) == names


def test_python_takes_inputs_by_name_and_broadcasts(tmp_path):
    model = mulnet.fit(lambda a, b: abs(a) + b, {"T": (-1, 1), "lambda": (0, 1)})
    model.export(tmp_path / "heat flow.py", outside="error")
    function = imported(tmp_path / "heat flow.py", "mulnet_heat_flow")
    assert list(inspect.signature(function).parameters) == ["T", "lambda_"]
    assert isinstance(function(lambda_=1, T=-0.5), float)
    assert function([[-1], [0.5]], [0, 1]) == pytest.approx(
        np.array([[1, 2], [0.5, 1.5]]), abs=2e-6
    )
    with pytest.raises(ValueError, match=r"\[2.0, 0.0\] is outside"):
        function([0, 2], 0)


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-x", "c++"]])
def test_a_caller_links_with_two_exports_and_no_libm(compiler, saved):
    for arguments in (["-o", "j0.c"], ["-o", 'my "j0".c', "--name", "bessel", "--gradient"]):
        assert command("j0.json", *arguments, folder=saved).returncode == 0
    (saved / 'my "j0".h').rename(saved / "bessel.h")
    (saved / "main.c").write_text(
        '#include <stdio.h>\n#include "j0.h"\n#include "j0.h"\n#include "bessel.h"\n'
        'int main(void) { printf("%.8f %.8f", mulnet_j0(2.5), bessel(0)); return 0; }\n'
    )
    run(*compiler, *STRICT, "-c", "main.c", folder=saved)
    run("gcc", *STRICT, "main.o", "j0.c", 'my "j0".c', "-o", "main", folder=saved)
    assert run(saved / "main") == "-0.04838378 1.00000000"
    opening = (saved / "j0.c").read_text().split("*/")[0]
    assert all(fact in opening for fact in ['"x" from 0 to 100', "1e-10 met", "sampled"])


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-o", "f.c", "--name", "j0"], "C library"),
        (["-o", "f.c", "--name", "cexpf"], "C library"),
        (["-o", "f.c", "--name", "class"], "reserved"),
        (["-o", "f.rs", "--name", "fn"], "reserved"),
        (["-o", "f.py", "--name", "f(); import os"], "try `mulnet_f_import_os`"),
        (["-o", "f.txt"], "does not say what to export"),
        (["-o", "f.h", "--to", "c"], "name the .c file"),
        (["-o", "f.onnx", "--gradient"], "only C and Rust"),
        (["-o", "f.c", "--outside", "error"], "only a Python export"),
        (["-o", "f.json"], "has no plain layers"),
        (["-o", "j0.json", "--to", "c"], "would overwrite the model"),
        (["-o", "mine.c"], "which is not an export"),
        (["-o", "nowhere/f.c"], "folder does not exist"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(arguments, message, saved):
    (saved / "mine.h").write_text("int mine(void);\n")
    before = {path: path.read_bytes() for path in saved.iterdir()}
    result = command("j0.json", *arguments, folder=saved)
    assert result.returncode in (1, 2) and message in result.stderr
    assert {path: path.read_bytes() for path in saved.iterdir()} == before


def test_a_missed_tolerance_is_marked(tmp_path):
    with pytest.raises(mulnet.ToleranceError) as miss:
        mulnet.fit("abs(x)", {"x": (-1, 1)}, max_levels=3)
    miss.value.model.save(tmp_path / "f.json")
    result = command("f.json", "-o", "/dev/stdout", "--to", "c", folder=tmp_path)
    assert result.returncode == 0 and "did not meet" in result.stderr and "NOT MET" in result.stdout

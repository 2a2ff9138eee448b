"""The export command: its files, its names, and what it refuses."""

import builtins
import inspect
import itertools
import json
import keyword
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from c_library import C_HEADERS, clashes
from exported import RUNNERS, STRICT, gcc, gxx, imported, python, run, rustc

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
        (["-o", "f.onnx", "--gradient"], "only Fortran, C and Rust"),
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


def accepted(model, names, path, **options):
    """The text of the export under each of `names` that is not refused."""
    texts = {}
    for name in sorted(names):
        try:
            model.export(path, name=name, **options)
            texts[name] = path.read_text()
        except mulnet.ArgumentError as error:
            assert f"the name `{name}`" in str(error)
    return texts


def words_of(text):
    return set(re.findall(r"\b[A-Za-z]\w*", text))


@pytest.fixture
def line():
    return mulnet.fit("abs(x)", {"x": (-1, 1)})


def test_no_name_of_the_c_library_is_accepted(line, tmp_path):
    names = clashes(["gcc", "-x", "c", "-std=c11", "-D_XOPEN_SOURCE=700"], C_HEADERS)
    assert {"int32_t", "M_PI", "FILE", "fopen", "DBL_MAX", "EDOM"} <= names
    assert not accepted(line, names, tmp_path / "f.c")
    fine = {"rho_t", "M_air", "EOS", "torque", "stress", "beta", "solve_"}
    assert set(accepted(line, fine, tmp_path / "f.c")) == fine


@pytest.mark.parametrize("compiler", [["gcc"], ["g++", "-x", "c++", "-std=gnu++20"]])
def test_any_word_of_a_c_export_is_refused_or_compiles(compiler, line, tmp_path):
    text = accepted(line, ["zzz"], tmp_path / "f.c", gradient=True)["zzz"]
    words = {word for word in words_of(re.sub(r"(?s)/\*.*?\*/", "", text)) if "zzz" not in word}
    texts = accepted(line, words | {"std", "final", "import"}, tmp_path / "f.c", gradient=True)
    (tmp_path / "all.c").write_text("#include <math.h>\n" + "".join(texts.values()))
    assert {"x", "y", "x1"} <= set(texts)
    run(*compiler, *STRICT, "-fsyntax-only", "all.c", folder=tmp_path)


def test_any_word_of_a_rust_export_is_refused_or_compiles(line, tmp_path):
    text = accepted(line, ["zzz"], tmp_path / "f.rs", gradient=True)["zzz"]
    others = " Some None Ok union raw safe gen try dyn Self std core"
    words = words_of(re.sub("//.*", "", text) + others)
    texts = accepted(line, words, tmp_path / "f.rs", gradient=True)
    modules = [f"pub mod m{index} {{\n{text}}}\n" for index, text in enumerate(texts.values())]
    (tmp_path / "all.rs").write_text("".join(modules))
    assert {"x", "core", "f64"} <= set(texts)
    flags = ["--edition=2024", "-Dwarnings", "--crate-type=lib", "--emit=metadata"]
    run("rustc", *flags, "all.rs", folder=tmp_path)


@pytest.mark.parametrize("options", [{}, {"outside": "error"}])
def test_any_word_of_python_is_refused_or_runs(options, tmp_path):
    model = mulnet.fit("x*x", {"x": (0, 1)}, goal="depth")
    words = {*dir(builtins), *keyword.kwlist, *keyword.softkwlist, "x", "numpy"}
    texts = accepted(model, words, tmp_path / "f.py", **options)
    assert "abs" in texts
    for name, text in texts.items():
        exec(text, module := {})
        assert module[name](0.5) == pytest.approx(0.25)


def test_inputs_may_have_any_reserved_name(tmp_path):
    names = [*keyword.kwlist, "int32_t", "M_PI", "FILE", "NULL", "fn", "self", "len", "__debug__"]
    model = mulnet.fit(lambda *x: sum(x), dict.fromkeys(names, (0, 1)), outputs="EOF", checks=20)
    for index, runner in enumerate(RUNNERS):
        (tmp_path / str(index)).mkdir()
        export = runner(model, tmp_path / str(index))
        assert export(np.full((1, len(names)), 0.5)) == pytest.approx(len(names) / 2)


@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_derivatives_by_a_clamped_input_are_zero(precision, tmp_path):
    on = {"x": (0, 1), "y": (1, 2), "z": (-1, 1)}
    model = mulnet.fit("x*x*y*z, x+y*y*z*z", on, precision=precision, smooth=True, tol=1e-5)
    # Below, on and above each bound, and within.
    axes = [[-np.inf, a - 1, a, (a + 2 * b) / 3, b, b + 1] for a, b in on.values()]
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    nearest = np.clip(points, *np.transpose(list(on.values())))
    (x, y, z), free = nearest.T, nearest == points
    slopes = [[2 * x * y * z, x * x * z, x * x * y], [x**0, 2 * y * z * z, 2 * y * y * z]]
    slopes = np.moveaxis(slopes, -1, 0) * free[:, None]
    assert model.gradient(*points.T, outside="clamp") == pytest.approx(slopes, abs=1e-4)
    curvatures = model.hessian(*nearest.T) * free[:, None, None] * free[:, None, :, None]
    assert model.hessian(*points.T, outside="clamp") == pytest.approx(curvatures, abs=1e-12)
    assert np.isnan(model.hessian(5.0, np.nan, 0.0, outside="clamp")).all()
    for runner in [gcc, gxx, rustc]:
        (tmp_path / runner.__name__).mkdir()
        export = runner(model, tmp_path / runner.__name__, outside="clamp")
        found = np.array([export.gradient(point)[1] for point in points])
        assert found == pytest.approx(slopes, abs=1e-4)
        for point in ([5, np.nan, 0], [np.nan, 5, 0], [-5, -5, np.nan]):
            assert all(np.isnan(part).all() for part in export.gradient(point))


@pytest.mark.parametrize("outside", ["nan", "clamp"])
@pytest.mark.parametrize("inputs", [2, 3, 4])
def test_optimised_c_gives_nan_whichever_inputs_stray(inputs, outside, tmp_path):
    model = mulnet.fit(lambda *x: sum(x), {f"x{axis}": (0, 1) for axis in range(inputs)})
    export = gcc(model, tmp_path, outside=outside)
    points = np.array(list(itertools.product([-5, 0.5, 5, np.nan], repeat=inputs)))
    expected = pytest.approx(model.eval(points, outside=outside), abs=1e-5, nan_ok=True)
    assert export(points)[:, 0] == expected
    assert np.array([export.eval(point)[0] for point in points]) == expected


def test_a_missed_tolerance_is_marked(tmp_path):
    with pytest.raises(mulnet.ToleranceError) as miss:
        mulnet.fit("abs(x)", {"x": (-1, 1)}, max_levels=3)
    miss.value.model.save(tmp_path / "f.json")
    result = command("f.json", "-o", "/dev/stdout", "--to", "c", folder=tmp_path)
    assert result.returncode == 0 and "did not meet" in result.stderr and "NOT MET" in result.stdout

"""Each kernel of pieces in exported C, under each set of instructions that it has a form for."""

import platform
from functools import cache

import numpy as np
import pytest
from exported import compiled, points_in

import mulnet

CASES = {
    "one input": ("j0(60*x), x", "x", {"tol": 1e-9, "processor": "avx2"}, "_boxes("),
    "few pieces of one input": ("j0(60*x)", "x", {"processor": "avx512"}, "_picks["),
    "few pieces of two inputs": ("abs(x-0.5)*y^3 + abs(y-0.25)", "xy", {}, "_picks["),
    "one cell": ("exp(x*y/4)", "xy", {"processor": "avx2"}, "_in_cell(v, f_value"),
    "sorted": ("sin(9*x*y), y/(2+x)", "xy", {"tol": 1e-10, "processor": "avx512"}, "f_sort("),
    "sorted boxes": ("1/(1+x+y*y+2*x*z)", "xyz", {"tol": 1e-9, "processor": "avx512"}, "f_sort("),
    "floats": ("j0(60*x)", "x", {"precision": "f32", "tol": 1e-5}, "_boxes("),
}
BUILDS = {
    "native": ["-march=native"],
    "two lanes": [],
    "standard loops": ["-DMULNET_PLAIN"],
    # GCC splits vectors that the processor lacks, so the forms for AVX-512 run on any.
    "eight lanes": ["-D__AVX512F__", "-Wno-psabi"],
}


@cache
def fitted(case):
    formula, inputs, options, _ = CASES[case]
    return mulnet.fit(formula, dict.fromkeys(inputs, (0, 1)), checks=256, **options)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("case", CASES)
def test_a_batch_agrees_with_the_library(case, build, tmp_path):
    if build == "eight lanes" and platform.machine() != "x86_64":
        pytest.skip("it needs x86-64")
    model, options = fitted(case), {"gradient": False}
    export = compiled(model, tmp_path, "gcc", ["-std=c99", "-O2", *BUILDS[build]], options)
    assert CASES[case][3] in (tmp_path / "f.c").read_text()
    points = points_in(model, 100_001)
    points[[70, 5000, -1], [0, -1, 0]] = 2, np.nan, -1e-3
    expected = model.eval(points).reshape(len(points), -1)
    limit = 1e-5 if model.report.precision == "f32" else 1e-13
    np.testing.assert_allclose(export(points), expected, rtol=0, atol=limit)

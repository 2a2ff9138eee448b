"""`precision="f32"`: the reported error holds in real floats, or the miss is explained."""

import re

import numpy as np
import pytest
from exported import error_of, gcc, gxx, onnx_runtime, points_in, python

import mulnet

UNIT = {"x": (-1, 1)}


def random_case(seed):
    """A function of random offset, size and roughness, on a box whose bounds are not floats."""
    random = np.random.default_rng(seed)
    inputs = 1 + seed % 2
    low, width = random.uniform(-3, 3, inputs), random.uniform(0.5, 4, inputs)
    rate, size = random.uniform(0.5, 5, inputs), 10 ** random.uniform(-8, 8)
    offset = random.choice([0, 3])

    def function(*x):
        return size * (offset + np.sin(rate @ np.array(x)) * np.exp(x[0] / 3))

    domain = {f"x{axis}": (low[axis], low[axis] + width[axis]) for axis in range(inputs)}
    shape = [{}, {"goal": "size"}, {"smooth": True}, {"goal": "depth"}][seed // 2 % 4]
    return function, domain, shape


@pytest.mark.parametrize("seed", range(8))
def test_the_error_holds_at_the_limit_and_the_advice_is_reachable(seed, tmp_path):
    function, domain, shape = random_case(seed)
    with pytest.raises(mulnet.ToleranceError, match="float") as miss:
        mulnet.fit(function, domain, tol=1e-9, precision="f32", **shape)
    model = miss.value.model
    points = points_in(model, 200_000)
    errors = [
        error_of(model, runner(model, tmp_path)(points), function(*points.T))
        for runner in (gcc if seed % 3 else gxx, python, onnx_runtime)
    ]
    assert model.report.error / 8 < max(errors) <= model.report.error
    reachable = float(re.search(r"a tolerance of (\S+) is reachable", model.report.limit)[1])
    assert mulnet.fit(function, domain, tol=reachable, precision="f32", **shape).report.met


@pytest.mark.parametrize(
    "formula, domain, cause",
    [
        ("sin(x-1e9)", {"x": (1e9, 1e9 + 1)}, "rounding `x` to a float"),
        ("sqrt(1-x)", {"x": (0, 1)}, "rounding `x` to a float"),
        ("sign(x-0.2)", UNIT, "too fast near x=0."),
        ("1e300*cos(3*x)", UNIT, "beyond the range of floats"),
        ("1e-290*cos(3*x)", UNIT, "beyond the range of floats"),
    ],
)
def test_what_floats_cannot_do_is_a_miss(formula, domain, cause):
    with pytest.raises(mulnet.ToleranceError, match=cause):
        mulnet.fit(formula, domain, precision="f32")


def test_numbers_beyond_floats_are_not_exported(tmp_path):
    with pytest.raises(mulnet.ToleranceError) as miss:
        mulnet.fit("1e300*cos(3*x)", UNIT, precision="f32")
    with pytest.raises(mulnet.ArgumentError, match="beyond the range of floats"):
        miss.value.model.export(tmp_path / "f.c")
    assert not list(tmp_path.iterdir())


def test_the_precision_is_saved(tmp_path):
    mulnet.fit("exp(x)", UNIT, precision="f32").save(tmp_path / "f.json")
    assert mulnet.load(tmp_path / "f.json").report.precision == "f32"

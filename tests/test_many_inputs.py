"""The standard functions of many inputs, as callables and with no hints."""

import sys
from pathlib import Path

import numpy as np
import pytest

import mulnet

sys.path.insert(0, str(Path(__file__).parent.parent / "benchmarks"))
from many_workloads import WORKLOADS  # noqa: E402


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_rms_error_holds_on_other_points(name, tol):
    workload, seen = WORKLOADS[name], []

    def function(*columns):
        seen.extend(zip(*columns, strict=True))
        return workload.function(*columns)

    model = mulnet.fit(function, workload.domain, tol=tol, measure="rms", checks=256)
    assert workload.rms_error(model.eval) <= tol
    assert model.report.calls == len(seen) == len(set(seen))


def test_a_tighter_tolerance_reuses_the_journal(tmp_path):
    workload, calls = WORKLOADS["CornerPeak10"], []

    def function(*columns):
        calls[-1] += len(columns[0])
        return workload.function(*columns)

    for tol in (1e-5, 1e-6):
        calls.append(0)
        model = mulnet.fit(
            function, workload.domain, tol=tol, measure="rms", journal=tmp_path / "calls.csv"
        )
    # A looser fit may take more calls, when its first check fails.
    reused = model.report.calls - calls[1]
    assert reused > 0.8 * min(calls[0], model.report.calls)


def test_the_gradient_passes_through_changes_of_variable():
    domain = dict.fromkeys("abcd", (0.01, 2))
    model = mulnet.fit("a^0.3*exp(-b*c*d)", domain, tol=1e-10)
    assert "log(a)" in model.report.reason and "log(f)" in model.report.reason
    a, b, c, d = 0.3, 1.1, 0.7, 1.6
    exact = a**0.3 * np.exp(-b * c * d) * np.array([0.3 / a, -c * d, -b * d, -b * c])
    np.testing.assert_allclose(model.gradient(a, b, c, d), exact, rtol=1e-6)

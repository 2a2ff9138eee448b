"""A function that is cheaper than its model. Its clock is a mock, or the margin is tenfold."""

import itertools
import time
from types import SimpleNamespace

import numpy as np
import pytest

import mulnet

UNIT = {"x": (0, 1)}
pytestmark = pytest.mark.filterwarnings("error::mulnet.SpeedWarning")


@pytest.fixture
def calls_take(monkeypatch):
    def set_clock(seconds):
        ticks = itertools.count(0, seconds)
        monkeypatch.setattr("mulnet._calls.time", SimpleNamespace(perf_counter=lambda: next(ticks)))

    return set_clock


def counted_fit(**options):
    sizes = []
    return mulnet.fit(lambda x: sizes.append(len(x)) or np.exp(x), UNIT, **options), sizes


def test_one_warning_that_costs_no_call_and_stays_out_of_the_file(calls_take, tmp_path):
    def slow(x):
        time.sleep(0.01)
        return np.exp(x)

    mulnet.fit(slow, UNIT).save(tmp_path / "slow.json")
    calls_take(1e-9)
    with pytest.warns(mulnet.SpeedWarning, match="cheaper than its model.* ns a point") as caught:
        model, sizes = counted_fit()
    assert [warning.filename for warning in caught] == [__file__]
    assert sum(sizes) == model.report.calls
    model.save(tmp_path / "quick.json")
    assert (tmp_path / "quick.json").read_bytes() == (tmp_path / "slow.json").read_bytes()


@pytest.mark.parametrize(
    "options",
    [{"goal": "size"}, {"goal": "depth"}, {"max_levels": 9}, {"precision": "f32"}, {"checks": 50}],
    ids=str,
)
def test_none_where_speed_is_not_the_point_or_batches_are_too_small(calls_take, options):
    calls_take(1e-9)
    assert counted_fit(tol=1e-4, **options)[0].report.met


def test_values_from_a_journal_are_not_timed(calls_take, tmp_path):
    calls_take(1e-9)
    with pytest.warns(mulnet.SpeedWarning):
        counted_fit(journal=tmp_path / "calls.csv")
    assert sum(counted_fit(journal=tmp_path / "calls.csv")[1]) < 10


def test_the_command_says_so_on_standard_error(command):
    line = "fit '1/(1e-5+x*x)' --on x=-1:1 --smooth --json"
    result = command(line)
    assert "warning: the function is cheaper than its model" in result.stderr
    assert "cheaper" not in result.stdout + command(line + " --goal size").stderr
    assert "cheaper" not in command("fit 'jv(2.5, x)' --on x=1:2").stderr

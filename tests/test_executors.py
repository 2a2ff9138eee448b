"""Calls through a `concurrent.futures.Executor`."""

import json
import math
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster

import mulnet

PLANE = {"x": (0, 4), "y": (1, 9)}
OPTIONS = {"tol": 1e-8, "checks": 100}


def alone(function):
    return mulnet.fit(function, PLANE, vectorized=False, **OPTIONS).report


def test_threads_give_the_same_model_and_are_kept_busy():
    # The first calls end only when eight of them run at once.
    barrier, tickets = threading.Barrier(8, timeout=60), threading.Semaphore(8)

    def function(x, y):
        if tickets.acquire(blocking=False):
            barrier.wait()
        return np.hypot(x, y)

    with ThreadPoolExecutor(8) as pool:
        for vectorized in (False, True):
            model = mulnet.fit(function, PLANE, vectorized=vectorized, executor=pool, **OPTIONS)
            assert model.report == alone(np.hypot)


def test_processes_give_the_same_model_and_pass_exceptions_on():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        options = {"vectorized": False, "executor": pool, **OPTIONS}
        assert mulnet.fit(math.hypot, PLANE, **options).report == alone(math.hypot)
        with pytest.raises(ValueError) as caught:
            mulnet.fit(math.log, {"x": (0, 1)}, **options)
    assert "x=0.0" in caught.value.__notes__[0]


def test_calls_under_way_at_a_failure_reach_the_journal(tmp_path):
    finished, running, failed = [], threading.Event(), threading.Event()

    def function(x):
        if x == 0:
            running.wait(60)
            failed.set()
            raise RuntimeError("no licence")
        running.set()
        failed.wait(60)
        # Still at work well after the failure is known.
        threading.Event().wait(0.3)
        finished.append(x)
        return x

    journal = tmp_path / "calls.csv"
    with ThreadPoolExecutor(4) as pool, pytest.raises(RuntimeError, match="no licence"):
        mulnet.fit(function, {"x": (0, 1)}, vectorized=False, executor=pool, journal=journal)
    kept = [float(line.split(",")[1]) for line in journal.read_text().splitlines()[1:]]
    assert 0 < len(finished) < 16 and sorted(kept) == sorted(finished)


def test_a_time_limit_ends_the_wait_for_workers():
    release = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(mulnet.BudgetError, match="max-seconds"):
            mulnet.fit(lambda x: release.wait(60), {"x": (0, 1)}, executor=pool, max_seconds=0.2)
        release.set()


class Faulty(Executor):
    """Runs tasks at once, but ends those whose number `is_hit` with `error`."""

    def __init__(self, is_hit=lambda number: False, error=None):
        self.is_hit, self.error, self.tasks = is_hit, error, []

    def submit(self, task, points):
        future = Future()
        if self.is_hit(len(self.tasks)):
            future.set_exception(self.error)
        else:
            future.set_result(task(points))
        self.tasks.append(points.tobytes())
        return future


def test_a_result_lost_in_the_handover_is_asked_for_again():
    lost = TypeError("cannot unpack non-iterable Outcome object")
    executor = Faulty(lambda number: number in (3, 4, 100), lost)
    model = mulnet.fit(math.hypot, PLANE, vectorized=False, executor=executor, **OPTIONS)
    assert model.report == alone(math.hypot)


@pytest.mark.parametrize(
    ("error", "most_sends"), [(TypeError("cannot pickle"), 2), (OSError("no cluster"), 1)]
)
def test_a_lasting_fault_of_the_executor_reaches_the_user(error, most_sends):
    executor = Faulty(lambda number: True, error)
    with pytest.raises(type(error)) as caught:
        mulnet.fit(math.hypot, PLANE, vectorized=False, executor=executor, **OPTIONS)
    assert caught.value is error
    assert max(map(executor.tasks.count, executor.tasks)) == most_sends


def test_a_type_error_of_the_function_repeats_no_call():
    executor = Faulty()
    with pytest.raises(TypeError, match="has no len"):
        mulnet.fit(len, {"x": (0, 1)}, vectorized=False, executor=executor)
    assert len(executor.tasks) == len(set(executor.tasks)) > 0


@pytest.fixture
def dask_executor():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


class Diverged(Exception):
    """It pickles, but cannot be loaded: its arguments are not those of its base."""

    def __init__(self, step, residual):
        super().__init__(f"step {step} left {residual}")
        self.step = step


class Stalled(Exception):
    """Loading it would word its message twice."""

    def __init__(self, step):
        super().__init__(f"stalled at {step}")


class Locked(Exception):
    def __init__(self):
        super().__init__("no licence")
        self.lock = threading.Lock()


class Unprintable(Exception):
    """Its message needs a part that cannot be pickled."""

    def __init__(self):
        self.lock = threading.Lock()

    def __str__(self):
        return f"held: {self.lock.locked()}"


def raise_lock():
    raise ValueError("busy", threading.Lock())


def deep_in_the_solver(fault, x):
    raise fault()


FAULTS = [
    (partial(KeyError, "mesh"), KeyError, "'mesh'"),
    (partial(open, "/absent/mesh"), FileNotFoundError, "/absent/mesh"),
    (partial(json.loads, "{"), json.JSONDecodeError, "Expecting"),
    (partial(Diverged, 7, 0.5), Diverged, "^step 7 left 0.5"),
    (partial(Stalled, 7), Stalled, "^stalled at 7"),
    (Locked, Locked, "^no licence"),
    (raise_lock, ValueError, "busy"),
    (Unprintable, mulnet.FunctionError, "Unprintable: held: False"),
    (StopIteration, StopIteration, None),
    (partial(sys.exit, "gave up"), SystemExit, "gave up"),
]


def assert_exceptions_arrive(executor, faults=FAULTS):
    for fault, kind, message in faults:
        for vectorized in (False, True):
            function = partial(deep_in_the_solver, fault)
            with pytest.raises(kind, match=message) as caught:
                mulnet.fit(
                    function,
                    {"x": (0, 1)},
                    vectorized=vectorized,
                    executor=executor,
                    max_seconds=60,
                )
            assert "in deep_in_the_solver" in "".join(traceback.format_exception(caught.value))
            assert kind is SystemExit or "mulnet called" in caught.value.__notes__[0]
            assert kind is not Diverged or caught.value.step == 7


def test_exceptions_arrive_from_threads_and_processes():
    with ThreadPoolExecutor(2) as pool:
        assert_exceptions_arrive(pool, [row for row in FAULTS if row[0] is not Unprintable])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_exceptions_arrive(pool)


def test_exceptions_arrive_from_dask(dask_executor):
    class OfANotebook(Locked):
        pass

    assert_exceptions_arrive(dask_executor, [*FAULTS, (OfANotebook, OfANotebook, "no licence")])


def test_dask_does_not_answer_from_an_earlier_fit(tmp_path, dask_executor):
    setting = tmp_path / "rate"

    def function(x):
        return math.exp(float(setting.read_text()) * x)

    options = {"vectorized": False, "executor": dask_executor, **OPTIONS}
    # The kept exception holds on to the first fit's tasks, as a notebook's last one does.
    with pytest.raises(FileNotFoundError) as kept:
        mulnet.fit(function, {"x": (0, 1)}, **options)
    setting.write_text("2")
    assert mulnet.fit(function, {"x": (0, 1)}, **options)(0.3) == pytest.approx(math.exp(0.6))
    assert kept.value.filename == str(setting)


def test_a_dask_cluster_that_loses_a_worker(tmp_path, dask_executor):
    log, token = tmp_path / "log", tmp_path / "token"
    token.touch()

    def function(x, y):
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        if log.read_text().count("\n") > 100:
            try:
                token.rename(tmp_path / "used")
            except FileNotFoundError:
                pass
            else:
                os.kill(os.getpid(), signal.SIGKILL)
        return math.hypot(x, y)

    model = mulnet.fit(function, PLANE, vectorized=False, executor=dask_executor, **OPTIONS)
    workers = set(log.read_text().split())
    assert not token.exists() and len(workers) >= 2 and str(os.getpid()) not in workers
    assert model.report == alone(math.hypot)

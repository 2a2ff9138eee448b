"""Fitting a program: `--command`, `--jobs` and `--timeout`."""

import fcntl
import json
import os
import resource
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import psutil
import pytest

import mulnet

FEW = "--checks 20 --tol 1e-4"


def script(text):
    Path("solver.sh").write_text(text)


def sleepers():
    """The processes that the script wrote down, and that are still running."""

    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in map(int, Path("pids").read_text().split()) if is_running(pid)]


def test_both_forms_and_any_number_of_jobs_give_one_model(command):
    formats = 'printf "%.17g %.17g\\n", exp(a)*b, a-b'
    per_point = f"awk -v a={{a}} -v b={{b}} 'BEGIN {{ print \"starting\"; {formats} }}'"
    batch = f"awk '{{ a=$1; b=$2; {formats} }}'"
    texts = set()
    for program, jobs in [(per_point, 3), (batch, 1), (batch, 3)]:
        command(f"fit --on a=-1:0 b=1:2 {FEW} --jobs {jobs} -o m.json --command", program)
        texts.add(Path("m.json").read_text())
    assert len(texts) == 1
    a, b = np.random.default_rng(0).uniform([-1, 1], [0, 2], (1000, 2)).T
    assert np.abs(mulnet.load("m.json")(a, b).T - [np.exp(a) * b, a - b]).max() <= 2e-4


def test_jobs_run_at_once(command):
    # No run can end until three have started.
    script('echo >> started; while [ "$(wc -l < started)" -lt 3 ]; do sleep 0.01; done; echo $1')
    line = f"fit --command 'sh solver.sh {{x}}' --on x=0:1 {FEW} --jobs 3 --timeout 60 --json"
    assert json.loads(command(line).stdout)["calls"] == len(Path("started").read_text())


def test_python_runs_programs_too(command):
    model = mulnet.fit(on={"x": (0, 1)}, command=["echo", "{x}", "1.5D0"], checks=20, jobs=2)
    assert model(0.25) == pytest.approx([0.25, 1.5])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit 7", "exited with status 7"),
        ("kill -9 $$", "SIGKILL"),
        ("echo diverged; exit", "printed `diverged`"),
        ("echo 1 2; exit", "printed `1 2`"),
        ("exit", "printed nothing"),
        ("wait", "timeout of 2 s"),
    ],
)
def test_a_bad_run_is_reported_and_leaves_no_process(command, wait_until, fault, message):
    helper = "sleep 300 & echo $! $$ >> pids"
    script(f'if [ $1 = 0.5 ]; then {helper}; echo "mesh too coarse" >&2; {fault}; fi; echo $1')
    line = "fit --command 'sh solver.sh {x}' --on x=0:1 --outputs f --jobs 2 --timeout 2 -o m.json"
    errors = command(line, status=1).stderr
    assert "x=0.5:" in errors and message in errors and "mesh too coarse" in errors
    wait_until(lambda: not sleepers())
    assert not Path("m.json").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_runs_too(command, wait_until, number):
    script("sleep 300 & echo $! $$ >> pids; wait")
    with command.start("fit --command 'sh solver.sh {x}' --on x=0:1 --jobs 2") as process:
        wait_until(lambda: Path("pids").exists() and len(sleepers()) == 4)
        process.send_signal(number)
    assert process.returncode == 130
    wait_until(lambda: not sleepers())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("start", ["fit()", "threading.Thread(target=fit).start()"])
def test_the_runs_end_with_python(command, wait_until, number, start):
    script("sleep 300 & echo $! $$ >> pids; wait")
    fit = "mulnet.fit(on={'x': (0, 1)}, command='sh solver.sh {x}', jobs=2)"
    code = f"import mulnet, threading; fit = lambda: {fit}; {start}"
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as python:
        wait_until(lambda: Path("pids").exists() and len(sleepers()) == 4)
        # A run is watched from just after its start, so the fit must have gone on to wait.
        threads = [psutil.Process(thread.id) for thread in psutil.Process(python.pid).threads()]
        wait_until(lambda: all(thread.status() == psutil.STATUS_SLEEPING for thread in threads))
        os.killpg(python.pid, number)
    assert python.returncode == -number
    wait_until(lambda: not sleepers())


def test_a_fit_leaves_no_child_behind(command):
    before = psutil.Process().children()
    mulnet.fit(on={"x": (0, 1)}, command="cat", checks=20)
    assert psutil.Process().children() == before


@pytest.mark.parametrize(
    ("use", "status"),
    [("read answer < /dev/tty", 1), ("stty -echo < /dev/tty", 1), ("printf . > /dev/tty", 0)],
)
def test_a_run_may_write_to_the_terminal_but_not_wait_for_it(command, use, status):
    script(f"{use}; echo $1")
    screen, terminal = os.openpty()
    with command.start(
        f"fit --command 'sh solver.sh {{x}}' --on x=0:1 {FEW} --timeout 60",
        stdin=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as fit:
        errors = fit.communicate()[1]
    os.close(screen)
    os.close(terminal)
    assert fit.returncode == status and ("use the terminal" in errors) == bool(status)


@pytest.mark.parametrize(
    "text",
    [
        "while read x; do echo $x > /dev/stdout; done",
        "read x; echo $x; cat > /dev/stdout",
        "cat /dev/stdin | tee /dev/stderr >> /dev/stdout",
        # More than a pipe holds, on both streams.
        "head -c 3000000 /dev/zero >&2; yes '' | head -n 300000; cat",
    ],
)
def test_a_batch_may_name_its_streams_and_print_much(command, text):
    script(text)
    model = mulnet.fit(on={"x": (0, 1)}, command="sh solver.sh", checks=20)
    assert model(0.3) == pytest.approx(0.3)


def test_the_last_line_is_found_after_a_long_log(command):
    script("if [ $1 = 0.5 ]; then yes iterating | head -n 500000; fi; echo $1 > /dev/stdout")
    model = mulnet.fit(on={"x": (0, 1)}, command="sh solver.sh {x}", checks=20)
    assert model(0.5) == pytest.approx(0.5)


@pytest.mark.parametrize("program", ["echo {x}", "cat"])
def test_jobs_beyond_the_limit_on_open_files_wait_their_turn(command, program):
    with command.start(
        "fit --on x=0:1 --checks 200 --jobs 200 --journal j.csv --json --command",
        program,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    ) as fit:
        report = json.loads(fit.communicate()[0])
    assert report["met"] and "of the 200 jobs could run at once" in report["warnings"][0]


def test_a_fit_under_nohup_outlives_its_terminal(command):
    script("kill -HUP $PPID; sleep 0.01; echo $1")
    line = f"fit --command 'sh solver.sh {{x}}' --on x=0:1 {FEW}"
    with command.start(
        line, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as fit:
        assert fit.wait() == 0


@pytest.mark.parametrize("program", ["sh -c 'echo 42; cat'", "sed 1d"])
def test_lines_that_do_not_match_the_points_stay_out_of_the_journal(command, program):
    errors = command("fit --on x=0:1 --journal j.csv --command", program, status=1).stderr
    assert "lines for" in errors and len(Path("j.csv").read_text().splitlines()) <= 1


@pytest.mark.parametrize(
    ("program", "status", "message"),
    [
        ("./absent {x} {y}", 1, "cannot start `./absent`"),
        ("echo {x}", 2, "`{y}`"),
        ("echo {X} {Y}", 2, "`{x}`"),
        ("echo {x} {y} | cat", 2, "without a shell"),
        ("echo '{x} {y}", 2, "quote"),
        ("echo nan {x} {y}", 1, "NaN at x="),
    ],
)
def test_a_mistaken_command_is_explained(command, program, status, message):
    assert message in command("fit --on x=0:1 y=0:1 --command", program, status=status).stderr

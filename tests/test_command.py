"""`fit`, `eval`, `info` and `plot`, as a script sees them."""

import contextlib
import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import mpmath
import numpy as np
import pytest

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def plane(command):
    command("fit 'x*exp(y), x+y' --on x=0:2 y=-1:1 --outputs g h --tol 1e-12 -o plane.json")


def table(text):
    header, *rows = csv.reader(io.StringIO(text))
    return header, np.array(rows, float)


def test_the_main_job(command):
    summary = command("fit 'j0(x)' --on x=0:100 --tol 1e-10 -o j0.json")
    assert "1e-10 met" in summary.stdout and len(summary.stdout.splitlines()) < 8
    x = np.linspace(0, 100, 301)
    _, values = table(command("eval j0.json -", input="\n".join(map(str, x))).stdout)
    assert np.abs(values[:, 0] - [float(mpmath.besselj(0, t)) for t in x]).max() <= 1e-10
    assert float(command("eval j0.json --at x=100").stdout) == values[-1, 0]
    assert "j0(x)" in command("info j0.json").stdout


def test_fit_and_info_print_one_report(command):
    report = json.loads(command("fit 'exp(x)' --on x=0:1 --smooth --json -o m.json").stdout)
    assert report == json.loads(command("info m.json --json").stdout)
    assert (report["met"], report["evidence"], report["pure"]) == (True, "sampled", True)
    assert report["error"] <= report["tol"] == 1e-6 and report["pieces"] is None


@pytest.mark.parametrize(
    "line",
    [
        "'-x^2' --on x=-pi:2*pi",
        "--on x=-pi:2*pi '-x^2'",
        "--on 'x = -pi : 2*pi' -- '-x**2'",
        "'-x^2' --on=x=-4:7 --max-calls 1e5 --goal size --threads 1",
    ],
)
def test_ways_of_typing_a_fit(command, line):
    command("fit -o m.json " + line)
    assert float(command("eval m.json --at x=-3").stdout) == pytest.approx(-9, abs=1e-4)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("'sine(x)' --on x=0:1", 2, "did you mean `sin"),
        ("'x + z' --on x=0:1", 2, "at character 5"),
        ("x --on x=1:0", 2, "`x`"),
        ("x --on x=0", 2, "LOW:HIGH"),
        ("x --on x=0:1 x=0:2", 2, "`x`"),
        ("x --on x=0:1 --tol -1", 2, "positive"),
        ("x --on x=0:1 --tol 1e-20", 2, "reachable"),
        ("x --on x=0:1 --measure best", 2, "scaled"),
        ("x --on x=0:1 --jobs 2", 2, "--jobs"),
        ("--on x=0:1", 2, "formula"),
        ("x --on x=0:1 --journal m.json", 2, "overwrite"),
        ("'1/(x-0.3)' --on x=0:1", 1, "x=0.3"),
        ("'sqrt(x)' --on x=-1:1", 1, "NaN at x=-"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(command, line, status, message):
    Path("m.json").write_text("precious")
    result = command(f"fit {line} -o m.json", status=status)
    assert message in result.stderr and not result.stdout
    assert os.listdir() == ["m.json"] and Path("m.json").read_text() == "precious"


def test_a_bad_destination_is_known_before_any_call(command):
    line = "fit --command 'touch called' --on x=0:1 -o absent/m.json"
    assert "folder" in command(line, status=1).stderr and not os.listdir()


def test_a_miss_is_saved_and_marked(command):
    result = command("fit '(exp(x)+1e10)-1e10' --on x=0:1 --tol 1e-10 -o m.json", status=3)
    assert "noise" in result.stderr and "NOT MET" in result.stdout
    assert json.loads(command("info m.json --json").stdout)["met"] is False
    assert "NOT MET" in command("plot m.json").stdout


def test_eval_matches_columns_by_name_and_adds_derivatives(command, plane):
    Path("p.csv").write_bytes(b"\xef\xbb\xbfnote,y,x\r\nfirst,0.5,2\r\n")
    header, [row] = table(command("eval plane.json p.csv --gradient --hessian").stdout)
    assert header[:4] == ["g", "h", "d(g)/d(x)", "d(g)/d(y)"] and header[7] == "d2(g)/d(x)d(y)"
    e = np.exp(0.5)
    assert row == pytest.approx([2 * e, 2.5, e, 2 * e, 1, 1, 0, e, e, 2 * e, 0, 0, 0, 0], abs=1e-6)
    by_position = command("eval plane.json -", input="2,0.5\n").stdout.splitlines()[1]
    assert by_position == command("eval plane.json --at y=1/2 x=2").stdout.strip()


def test_points_outside(command, plane):
    points = "x,y\n1,0\n3,0\n"
    result = command("eval plane.json -", input=points)
    assert np.isnan(table(result.stdout)[1][:, 0]).tolist() == [False, True]
    assert "1 of 2 rows" in result.stderr
    clamped = command("eval plane.json - --outside clamp", input=points)
    assert table(clamped.stdout)[1][1] == pytest.approx([2, 2]) and not clamped.stderr
    assert "x=3" in command("eval plane.json - --outside error", input=points, status=1).stderr


@pytest.mark.parametrize(
    ("line", "points", "status", "message"),
    [
        ("eval plane.json -", "x,z\n1,0\n", 1, "no column `y`"),
        ("eval plane.json -", "x,y\n1,zero\n", 1, "row 2"),
        ("eval plane.json absent.csv", "", 1, "absent.csv"),
        ("eval plane.json --at x=1", "", 2, "`y`"),
        ("eval plane.json --at x=1 y=0 z=2", "", 2, "`z`"),
        ("eval plane.json", "", 2, "--at"),
        ("info absent.json", "", 1, "absent.json"),
        ("plot plane.json -o plane.json", "", 2, "overwrite"),
        ("plot plane.json -o plane.pdf", "", 2, ".svg"),
    ],
)
def test_bad_points_and_files(command, plane, line, points, status, message):
    result = command(line, input=points, status=status)
    assert message in result.stderr and not result.stdout


def test_eval_stops_quietly_when_its_reader_has_enough(command, plane):
    Path("p.csv").write_text("1,0\n" * 200_000)
    with command.start("eval plane.json p.csv") as process:
        assert process.stdout.readline() == "g,h\n"
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory from /proc")
def test_eval_streams_ten_million_rows_in_little_memory(command, plane):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with command.start("eval plane.json -", **streams) as process:
        for _ in range(100):
            process.stdin.write("1.25,0.125\n" * 100_000)
        status = Path(f"/proc/{process.pid}/status").read_text()
    assert process.returncode == 0 and int(status.split("VmHWM:")[1].split()[0]) < 100_000


@pytest.mark.parametrize("on", ["x=0:1", "x=0:1 y=0:1", "x=0:1 y=0:1 z=0:1"])
def test_plots_are_svg_in_which_names_stay_text(command, on):
    command(f"fit 'exp(x), 0' --on {on} --outputs '<a&b>' zero -o m.json")
    command("plot m.json -o m.svg")
    svg = Path("m.svg").read_text("utf-8")
    assert "error of <a&b>" in "".join(ElementTree.fromstring(svg).itertext())
    assert "NaN" not in svg and svg == command("plot m.json").stdout


def test_a_terminal_shows_a_bar_and_ctrl_c_leaves_no_file(command):
    ours, theirs = pty.openpty()
    line = "fit --command \"sh -c 'sleep 0.2; echo {x}'\" --on x=0:1 -o m.json"
    with command.start(line, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b" calls" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while os.read(ours, 1000):
                pass
    os.close(ours)
    assert "░" in shown.decode(errors="ignore") and b"learning" in shown
    assert process.returncode == 130 and not os.listdir()


@pytest.mark.parametrize(
    ("name", "truth", "allowed"),
    [
        ("pieces", lambda x, y: [abs(x - 0.25) + y, x * np.exp(y)], 3e-4),
        ("smooth", lambda x, y: [np.sin(x + y)], 1e-6),
    ],
)
def test_model_files_of_version_1_stay_readable(command, name, truth, allowed):
    points = np.random.default_rng(0).uniform(0, 1, (200, 2))
    np.savetxt("p.csv", points, delimiter=",")
    _, values = table(command("eval", FIXTURES / f"{name}-v1.json", "p.csv").stdout)
    assert np.abs(values.T - truth(*points.T)).max() <= allowed
    assert command("plot", FIXTURES / f"{name}-v1.json").stdout.startswith("<svg")


def test_a_hessian_with_too_many_columns_to_name_is_refused(command):
    command("fit x --on x=0:1 --smooth -o line.json")
    model, count = json.loads(Path("line.json").read_text()), 30_000
    names = [f"x{index}" for index in range(count)]
    model["domain"] = [{"name": name, "low": 0, "high": 1} for name in names]
    model["network"] = {"frames": [{"centre": 0, "scale": 1}] * count, "layers": [], "outputs": [0]}
    model["report"]["inputs"], model["formula"] = names, None
    model["report"]["per_output"][0]["worst_point"] = [0] * count
    Path("wide.json").write_text(json.dumps(model))
    assert "Hessian would take more" in command("eval wide.json - --hessian", status=2).stderr

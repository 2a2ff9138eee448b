"""Every option of `mulnet fit` has its effect, or is refused by name before the first call."""

import json
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import mulnet

TABLE = 0
KINDS = [1, 2, 3, 5, 20, TABLE]
FUNCTIONS = KINDS[:-1]
PROCESSORS = ["avx512", "avx2", "neon", "scalar"]
PROGRAM = """\
import math, sys
for line in sys.stdin:
    x = [float(word) for word in line.split()]
    print(math.exp(x[0]) * (1 + sum(x[1:]) / 50))
"""


class Case(NamedTuple):
    option: str
    # Whether the option had its effect, given the report. The model is in m.json.
    shows: Callable[[dict], bool]
    works_for: list[int] = FUNCTIONS
    status: int = 0


def has(**keys):
    return lambda report: all(report[key] == value for key, value in keys.items())


def rows_of(path):
    return len(Path(path).read_text().splitlines()) - 1 if Path(path).exists() else 0


CASES = [
    Case("--tol 2e-4", has(tol=2e-4, met=True), KINDS),
    *(Case(f"--measure {name}", has(measure=name)) for name in ["scaled", "absolute", "relative"]),
    *(Case(f"--measure {name}", has(measure=name), KINDS) for name in ["rms", "l2"]),
    Case("--atol 1e-9 --measure relative", has(atol=1e-9, met=True)),
    Case("--gradient-tol 1e-4", lambda report: report["gradient_error"] <= 1e-4),
    Case("--hessian-tol 1e-2", lambda report: report["hessian_error"] <= 1e-2),
    Case("--increasing x0", lambda r: r["per_output"][0]["increasing"] == ["x0"], KINDS),
    Case("--decreasing x0 --smooth", has(), []),
    Case("--where x0<0.9", lambda report: report["borders"][0]["kind"] == "bound"),
    *(Case(f"--failures {name}", has(met=True)) for name in ["stop", "outside", "skip"]),
    Case("--border 0.01", has(met=True)),
    Case("--border 0.01 --smooth", has(), []),
    Case("--goal speed", has(met=True), KINDS),
    Case("--goal size", lambda r: r["parameters"] < 15 * len(r["inputs"]) + 10, KINDS),
    Case("--goal depth", lambda report: report["pure"] and report["levels"] <= 8, KINDS),
    Case("--smooth", has(pure=True, pieces=None), KINDS),
    Case("--smooth --goal size", has(pure=True), KINDS),
    Case("--smooth --method grown", has(pure=True, method="grown"), KINDS),
    Case("--smooth --method ridge", has(pure=True), [TABLE]),
    Case("--prove", has(evidence="proved"), [1, 2, 3]),
    Case("--precision f32", has(precision="f32"), KINDS),
    Case("--max-levels 2 --tol 1e-9", lambda report: report["levels"] <= 2, KINDS, status=3),
    Case("--max-bytes 20000", lambda _: mulnet.load("m.json").nbytes <= 20000, KINDS),
    Case("--max-bytes 8", lambda report: "max-bytes allows 8" in report["limit"], KINDS, status=3),
    *(Case(f"--processor {name}", has(met=True), KINDS) for name in PROCESSORS),
    Case("--processor avx2 --goal size", has(), []),
    Case("--method chebyshev", has(method="chebyshev"), [1, 2, 3]),
    Case("--method tensor-train", has(method="tensor-train")),
    *(Case(f"--method {name}", has(method=name), KINDS) for name in ["sparse", "ridge", "grown"]),
    Case("--method kernel", has(method="kernel"), [TABLE]),
    Case("--budget 80", has(calls=80, evidence="cross-validated")),
    Case("--start none.csv", has(), []),
    Case("--noisy", lambda report: report["per_output"][0]["noise"] < 1e-6),
    Case("--field", has(field=True, met=True), KINDS),
    Case("--weights w", has(calls=59), [TABLE]),
    Case("--outputs lift", has(outputs=["lift"])),
    Case("--checks 300", lambda report: 300 <= report["checks"] < 10_000),
    Case("--max-calls 4000", lambda report: report["calls"] <= 4000),
    Case("--max-seconds 1e-9", has(), status=1),
    Case("--seed 7", lambda report: report != json.loads(Path("plain.json").read_text()), KINDS),
    Case("--threads 1", lambda report: report == json.loads(Path("plain.json").read_text()), KINDS),
    Case("--journal j.csv --checks 50", lambda report: 50 < rows_of("j.csv") <= report["calls"]),
    Case("--trust-journal --journal j.csv --checks 50", lambda _: rows_of("j.csv") > 50),
    Case("--ask --journal j.csv", lambda _: rows_of("j.csv") > 0, status=4),
    Case("--command {program} --checks 50", has(met=True)),
    Case("--jobs 2 --command {program} --checks 50", has(met=True)),
    Case("--timeout 1e-6 --command {program}", has(), status=1),
    Case("--inputs x0", has(inputs=["x0"]), [TABLE], status=3),
    Case("--missing 1", has(calls=59), [TABLE]),
    Case("--encoding utf-8", has(met=True), [TABLE]),
    Case("--sheet runs", has(), []),
]
# Every fit here has them.
ALWAYS = {"--on", "--output", "--json", "--table", "--target", "--help"}


def truth(x):
    return np.exp(x[0]) * (1 + sum(x[1:]) / 50)


def start_of(kind, option):
    """The words before the option."""
    names = [f"x{index}" for index in range(kind or 2)]
    words = f"fit --json -o m.json --on {' '.join(f'{name}=0:1' for name in names)}"
    words += "" if "--tol" in option else " --tol 1e-3"
    if kind == TABLE:
        points = np.vstack([[0, 0], np.random.default_rng(0).uniform(size=(59, 2))])
        rows = np.column_stack([points, truth(points.T), points[:, 0]])
        np.savetxt("runs.csv", rows, delimiter=",", header="x0,x1,f,w", comments="")
        words = words.replace("--on x0=0:1 x1=0:1", "") if "--inputs" in option else words
        return f"{words} --table runs.csv --target f"
    if "--command" in option or "--ask" in option:
        return words
    return f"{words} 'exp(x0)*(1 + ({' + '.join(['0', *names[1:]])})/50)'"


def test_no_option_is_left_out(command):
    listed = set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", command("fit --help").stdout, re.M))
    assert listed == ALWAYS | {case.option.split()[0] for case in CASES}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind or "table")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.option)
def test_an_option_works_or_is_refused_by_name(command, case, kind):
    Path("program.py").write_text(PROGRAM)
    option = case.option.format(program=shlex.quote(f"{shlex.quote(sys.executable)} -S program.py"))
    line, (flag, *rest) = f"{start_of(kind, option)} {option}", option.split()
    if kind not in case.works_for:
        journal = " --journal j.csv" if kind != TABLE and not flag.startswith("--s") else ""
        message = command(line + journal, status=2).stderr
        # A proof is asked for by a verb and refused by a noun.
        assert any(name in message for name in [flag[2:].replace("prove", "pro"), *rest[:1]])
        assert rows_of("j.csv") == 0 and not Path("m.json").exists()
        return
    if flag in ["--seed", "--threads"]:
        Path("plain.json").write_text(command(start_of(kind, option)).stdout)
    result = command(line, status=case.status)
    if case.status == 1:
        assert re.search("max-seconds|timeout|time limit", result.stderr)
        return
    assert case.shows(json.loads(result.stdout) if case.status != 4 else {})
    if case.status == 0 and kind != TABLE:
        points = np.random.default_rng(1).uniform(size=(kind, 2000))
        points[0] *= 0.9 if flag == "--where" else 1
        errors = mulnet.load("m.json")(*points) - truth(points)
        assert np.sqrt(np.mean(errors**2)) <= 1e-3 * truth(np.ones(kind))


@pytest.mark.parametrize("inputs", FUNCTIONS)
def test_smooth_forbids_the_pieces_or_logarithms_that_would_be_chosen(inputs):
    def function(first, *others):
        return np.exp(sum(others) / 10) / first

    domain = {f"x{index}": (0.01, 1) for index in range(inputs)}
    free, smooth = (mulnet.fit(function, domain, smooth=smooth) for smooth in [False, True])
    assert smooth.report.pure and not free.report.pure
    points = np.random.default_rng(0).uniform(0.01, 1, size=(inputs, 2000))
    assert np.abs(smooth(*points) - function(*points)).max() <= 1e-6 * function(
        0.01, *[1] * (inputs - 1)
    )


@pytest.mark.parametrize(
    "formula, inputs",
    [
        ("j0(60*a)", "a"),
        ("sin(9*a*b)", "ab"),
        ("exp(-a*b)*cos(5*c+a)", "abc"),
        ("1/(1+a+b*c+d)", "abcd"),
    ],
)
def test_too_few_bytes_end_with_the_least_that_hold_the_tolerance(command, formula, inputs):
    line = f"fit '{formula}' --on {' '.join(f'{name}=0:1' for name in inputs)} --tol 1e-9 -o m.json"
    limit = json.loads(command(f"{line} --json --max-bytes 300", status=3).stdout)["limit"]
    least = int(re.search(r"the tolerance takes (\d+) bytes", limit)[1])
    command(line)
    assert least <= mulnet.load("m.json").nbytes
    command(f"{line} --max-bytes {least}")
    assert mulnet.load("m.json").nbytes <= least


def test_a_named_processor_gives_one_model_whatever_kernels_run_the_fit(command, monkeypatch):
    def layout(processor, kernels):
        monkeypatch.setenv("MULNET_ISA", kernels)
        line = f"fit 'j0(x)' --on x=0:100 --tol 1e-10 --processor {processor} --json -o m.json"
        return json.loads(command(line).stdout)["reason"]

    assert layout("avx512", "avx2") == layout("avx512", "portable") != layout("avx2", "avx2")

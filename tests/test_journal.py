"""The journal loses no call, repeats only one, and never passes stale values."""

import contextlib
import csv
import ctypes
import json
import math
import os
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

import mulnet

FIXTURES = Path(__file__).parent / "fixtures"
LINE = {"x": (0, 2)}


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "calls.csv"


def fit(journal, function=math.exp, on=LINE, **options):
    """The model, and the points at which the function was called."""
    called = []

    def counted(x):
        called.append(x)
        return function(x)

    options = {"checks": 50, "tol": 1e-8, **options}
    return mulnet.fit(counted, on, vectorized=False, journal=journal, **options), called


def rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_second_run_repeats_one_call_and_gives_the_same_model(journal):
    first, called = fit(journal)
    text = journal.read_text()
    assert [float(row["x"]) for row in rows(journal)] == called
    for options, repeats in [({}, 1), ({"trust_journal": True}, 0)]:
        again, called = fit(journal, **options)
        assert len(called) == repeats and again.report == first.report
    assert journal.read_text() == text


def test_a_tighter_tolerance_pays_only_for_new_points(journal):
    def wave(x):
        return math.sin(9 * x)

    _, loose = fit(journal, wave, tol=1e-4)
    model, tight = fit(journal, wave, tol=1e-12)
    assert len(set(loose) & set(tight)) == 1
    assert len(tight) < model.report.calls - 50
    assert model.report == fit(None, wave, tol=1e-12)[0].report


@pytest.mark.parametrize("fatal_call", [1, 9, 40])
def test_a_killed_run_resumes(command, fatal_call):
    kill = f'if [ "$(wc -l < log)" -eq {fatal_call} ]; then kill -9 $PPID; exit; fi'
    value = "awk -v x=$1 'BEGIN { printf \"%.17g\\n\", exp(x) }'"
    Path("solver.sh").write_text(f"echo $1 >> log; {kill}; {value}")
    line = "fit --command 'sh solver.sh {x}' --on x=0:2 --checks 50 --journal j.csv --json"
    command(line, status=-9)
    assert len(rows("j.csv")) == fatal_call - 1
    report = json.loads(command(line).stdout)
    # The call that was cut off, and the one that checks a journal with rows.
    assert len(Path("log").read_text().split()) == report["calls"] + 1 + (fatal_call > 1)
    assert report["met"] and len(rows("j.csv")) == report["calls"]


def test_a_file_cut_at_any_byte_is_completed(journal):
    model, _ = fit(journal, checks=5)
    whole = journal.read_bytes()
    for length in [*range(80), *range(len(whole) - 60, len(whole))]:
        journal.write_bytes(whole[:length])
        assert fit(journal, checks=5)[0].report == model.report
        assert journal.read_bytes() == whole


@pytest.mark.skipif(sys.platform != "linux", reason="inotify tells the order of events")
def test_the_file_is_closed_before_it_is_replaced(journal):
    fit(journal)
    journal.write_bytes(journal.read_bytes()[:-5])
    libc, closed, replaced = ctypes.CDLL(None), 0x8, 0x80
    watcher = libc.inotify_init1(os.O_NONBLOCK)
    libc.inotify_add_watch(watcher, bytes(journal.parent), closed | replaced)
    fit(journal)
    data, events = os.read(watcher, 1 << 16), []
    os.close(watcher)
    while data:
        _, event, _, length = struct.unpack_from("iIII", data)
        events += [event] * data[16:].startswith(b"calls.csv")
        data = data[16 + length :]
    assert events[:2] == [closed, replaced]


@pytest.mark.parametrize(
    ("name", "heading"),
    [
        ("=1+1", "'=1+1"),
        ("-dp", "'-dp"),
        (" @A1", "' @A1"),
        ("+a,b", "'+a,b"),
        ("a\x1b[2J", r"a\u{1b}[2J"),
        ("a\nb", r"a\nb"),
    ],
)
def test_names_stay_text_and_bare_ones_are_still_read(journal, name, heading):
    options = {"on": {name + "x": (0, 2)}, "outputs": name}
    model, _ = fit(journal, **options)
    assert list(rows(journal)[0]) == ["id", heading + "x", heading]
    assert len(fit(journal, **options)[1]) == 1
    whole = journal.read_text()
    # As the first release wrote it, and a spreadsheet saves it. One row is missing.
    journal.write_text(f'id,"{name}x","{name}"\n' + "".join(whole.splitlines(True)[1:-1]))
    again, called = fit(journal, **options)
    assert len(called) == 2 and again.report == model.report and journal.read_text() == whole


def test_a_journal_with_marked_names_serves_as_a_table(command):
    command("fit --command cat --on +V=0:1 --checks 10 --journal j.csv -o m.json")
    values = command("eval m.json j.csv").stdout.split()[1:]
    assert list(map(float, values)) == pytest.approx([float(row["f"]) for row in rows("j.csv")])


def test_calls_before_an_exception_are_kept(journal):
    def fragile(x):
        if x == 1:
            raise RuntimeError("no licence")
        return math.exp(x)

    with pytest.raises(RuntimeError):
        fit(journal, fragile)
    kept = {float(row["x"]) for row in rows(journal)}
    assert len(kept) > 1 and len(kept & set(fit(journal)[1])) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"function": lambda x: math.exp(x) + 1e-9}, "has changed"),
        # The two agree at the ends and in the middle.
        ({"function": lambda x: math.exp(x) + x * (x - 1) * (x - 2)}, "has changed"),
        ({"function": lambda x: (math.exp(x), 0.0)}, "has changed"),
        ({"on": {"t": (0, 2)}}, "columns"),
        ({"outputs": "g"}, "columns"),
    ],
)
def test_another_function_or_other_inputs_are_refused(journal, change, message):
    fit(journal)
    text = journal.read_text()
    with pytest.raises(mulnet.JournalError, match=message):
        fit(journal, **change)
    assert journal.read_text() == text


def test_a_formula_that_changed_in_one_corner_is_refused(command):
    options = "--on x=0:1 --checks 100 --journal j.csv"
    command(f"fit 'exp(x)' {options}")
    assert "changed" in command(f"fit 'exp(x) + max(x-0.99, 0)' {options}", status=1).stderr


@pytest.mark.parametrize("text", ["my notes", "x,f\n1,2\n", "id,x,f\np0,1,broken\np1,2,3\n"])
def test_a_file_that_is_no_journal_is_left_alone(journal, text):
    journal.write_text(text)
    with pytest.raises(mulnet.JournalError):
        fit(journal)
    assert journal.read_text() == text


def test_two_runs_cannot_share_a_journal(journal):
    with pytest.raises(mulnet.JournalError, match="another run"):
        fit(journal, lambda x: fit(journal))


def fill_in(path, function):
    """As a spreadsheet would: rounded inputs, another order, a column of notes, and a BOM."""
    table = rows(path)
    for row in table:
        row["f"] = row["f"] or function(float(row["x"]))
        row.update(x=f"{float(row['x']):.6g}", note="ran, at last")
    with open(path, "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(reversed(table))


def test_asking_until_the_tolerance_is_met(command):
    line = "fit --ask --on x=0:2 --tol 1e-8 --checks 50 --journal j.csv -o m.json"
    assert "17 rows in j.csv" in command(line, status=4).stderr
    command(line, status=4)
    assert [row["f"] for row in rows("j.csv")] == [""] * 17
    for _ in range(20):
        fill_in("j.csv", math.exp)
        with command.start(line) as process:
            if process.wait() != 4:
                break
    assert process.returncode == 0
    assert mulnet.load("m.json").report == fit(None)[0].report


def test_a_failed_run_is_named_when_asking(journal):
    with pytest.raises(mulnet.Waiting):
        mulnet.fit(on=LINE, ask=True, journal=journal)
    fill_in(journal, lambda x: "nan" if x == 1 else x)
    with pytest.raises(mulnet.FunctionError, match="failed") as caught:
        mulnet.fit(on=LINE, ask=True, journal=journal)
    assert caught.value.point == (1,)


def test_a_journal_of_version_1_stays_usable(journal):
    shutil.copy(FIXTURES / "journal-v1.csv", journal)
    old = {float(row["x"]) for row in rows(journal)}
    model, called = fit(journal)
    assert {0, 1, 2} <= old and len(old & set(called)) == 1
    x = np.linspace(0, 2, 100)
    assert np.abs(model(x) - np.exp(x)).max() <= 1e-8 * math.exp(2)


def test_a_program_resumes_from_its_journal_of_version_1(command):
    shutil.copy(FIXTURES / "journal-program-v1.csv", "j.csv")
    old = rows("j.csv")
    program = (
        """awk 'BEGIN { print "{x} {y}" >> "runs"; printf "%.17g %.17g", {x}*{y}, {x}+{y} }'"""
    )
    line = "fit --on x=0:1 y=1:2 --outputs u v --checks 30 --journal j.csv -o m.json --command"
    command(line, program)
    runs = {tuple(run) for run in np.loadtxt("runs", ndmin=2)}
    assert len(runs & {(float(row["x"]), float(row["y"])) for row in old}) == 1
    model = mulnet.load("m.json")
    assert len(runs) < model.report.calls and rows("j.csv")[: len(old)] == old
    x, y = np.random.default_rng(0).uniform((0, 1), (1, 2), (100, 2)).T
    assert np.abs(model.eval(np.c_[x, y]) - np.c_[x * y, x + y]).max() <= 2e-6


def test_asking_resumes_from_a_half_filled_journal_of_version_1(journal):
    shutil.copy(FIXTURES / "journal-ask-v1.csv", journal)
    old = {row["id"]: row["f"] for row in rows(journal)}
    assert list(old.values()).count("") == 4
    for _ in range(20):
        table = rows(journal)
        with open(journal, "w", newline="") as file:
            writer = csv.DictWriter(file, list(table[0]))
            writer.writeheader()
            writer.writerows(row | {"f": row["f"] or math.exp(float(row["x"]))} for row in table)
        with contextlib.suppress(mulnet.Waiting):
            model = mulnet.fit(on=LINE, ask=True, journal=journal, tol=1e-8, checks=50)
            break
    table = rows(journal)
    assert all(row["f"] for row in table) and [row["id"] for row in table[: len(old)]] == list(old)
    assert len({float(row["x"]) for row in table}) == len(table), "a point was asked for twice"
    x = np.linspace(0, 2, 100)
    assert np.abs(model(x) - np.exp(x)).max() <= 1e-8 * math.exp(2)


def test_a_journal_of_version_2_stays_usable(journal):
    """It has labels, complex values and failed calls."""
    shutil.copy(FIXTURES / "journal-v2.csv", journal)
    old, called = {(row["gas"], float(row["x"])) for row in rows(journal)}, set()

    def wave(gas, x):
        called.add((gas, x))
        if x == 1:
            raise RuntimeError("no convergence")
        return np.exp(1j * x * len(gas))

    on = {"gas": mulnet.Choices("neon", "air, dry"), "x": (0, 1)}
    model = mulnet.fit(wave, on, vectorized=False, failures="skip", checks=20, journal=journal)
    assert ("neon", 1) in old and len(old & called) <= 1
    assert model("air, dry", 0.3) == pytest.approx(np.exp(2.4j), abs=1e-6)

"""What the command writes loses nothing of a log, and gives a terminal no orders."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import mulnet

# Clears the screen, sets the title, and starts a sequence in its one-character form.
ORDERS = "\x1b[2J\x1b]0;t\x07\x9b\x08"
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@pytest.fixture
def model(command):
    mulnet.fit("x*x", {"x": (0, 1)}, smooth=True).save("m.json")


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        ("fit x --on x=0:1", '"network"'),
        ("build polynomial --coefficients 1,2", '"network"'),
        ("train x --on x=0:1 --epochs 1", '"network"'),
        ("prove m.json", '"network"'),
        ("plot m.json", "</svg>"),
        ("export m.json --to c", "#undef MULNET_WIDE"),
    ],
)
@pytest.mark.parametrize(
    "shell",
    [
        "echo before > log; {} -o /dev/stdout >> log; echo after >> log",
        "(echo before; {} -o /dev/fd/1; echo after) > log",
        "(echo before >&2; {} -o /dev/stderr; echo after >&2) 2> log",
        "ln -s /dev/fd/3 link; echo before > log; {} -o link 3>> log; echo after >> log",
    ],
)
def test_an_open_descriptor_is_appended_to(command, model, line, sign, shell):
    script = shell.format(f"{shlex.quote(command.path)} {line}")
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)
    log = Path("log").read_text()
    assert log.startswith("before\n") and log.endswith("after\n") and sign in log
    assert not Path("link.h").exists()


def test_a_link_to_a_file_that_is_yet_to_come_is_kept(command):
    Path("latest.json").symlink_to("first.json")
    command("fit x --on x=0:1 -o latest.json")
    assert Path("latest.json").is_symlink() and mulnet.load("first.json").inputs


def test_a_journal_cannot_be_a_descriptor(command):
    line = "fit x --on x=0:1 --journal /dev/stdout"
    with open("log", "a") as log, command.start(line, stdout=log) as fit:
        assert "regular file" in fit.communicate()[1]


def assert_shown(result):
    text = result.stdout + result.stderr
    assert "[2J" in text and not CONTROL.search(text)


def test_names_reach_the_terminal_as_text(command):
    x, f = "x" + ORDERS, "=f" + ORDERS
    on = ["--on", f"{x}=0:1", "--outputs", f, "--checks", "20"]
    assert_shown(command("fit --command cat -o m.json --journal j.csv", *on))
    assert not CONTROL.search(Path("j.csv").read_text("utf-8"))
    assert_shown(command("fit --command 'sed s/.*/nan/'", *on, status=1))
    for line in ["info m.json", "info m.json --json", "export m.json --to c -o /dev/stdout"]:
        assert_shown(command(line))
    assert json.loads(command("info m.json --json").stdout)["outputs"] == [f]
    assert_shown(command("eval m.json --at y=1", status=2))
    assert_shown(command("eval m.json - --outside error", input="7\n", status=1))
    result = command("eval m.json - --gradient", input="7\n")
    assert_shown(result)
    assert result.stdout.startswith("'=f")
    model = mulnet.load("m.json")
    with pytest.raises(TypeError) as caught:
        model(1, 2)
    assert not CONTROL.search(f"{model} {model!r} {model.report} {caught.value}")


def test_headers_of_tables_reach_the_terminal_as_text(command):
    rows = "".join(f"{row},{row * row},text\n" for row in range(30))
    Path("t.csv").write_text(f"a{ORDERS},y{ORDERS},note{ORDERS}\n{rows}", "utf-8")
    assert_shown(command("fit --table t.csv -o m.json --target", "y" + ORDERS))
    assert_shown(command("info m.json"))
    assert_shown(command("train --table t.csv --epochs 1 --target", "y" + ORDERS))
    assert_shown(command("fit --table t.csv --target absent", status=1))


def test_the_words_of_a_model_file_reach_the_terminal_as_text(command, model):
    contents = json.loads(Path("m.json").read_text())
    contents["report"].update(method=ORDERS, reason=ORDERS, limit=ORDERS, warnings=[ORDERS])
    Path("m.json").write_text(json.dumps({**contents, "formula": ORDERS}))
    assert_shown(command("info m.json"))
    Path("m.json").write_text(json.dumps({**contents, ORDERS: 1}))
    assert_shown(command("info m.json", status=1))


@pytest.mark.parametrize("stream", ["1", "2"])
def test_a_programs_output_reaches_the_terminal_as_text(command, stream):
    Path("orders").write_text(ORDERS, "utf-8")
    assert_shown(command("fit --on x=0:1 --command", f"sh -c 'cat orders >&{stream}'", status=1))


def test_the_command_gives_no_slope_along_a_clamped_input(command, model):
    result = command("eval m.json --at x=2 --gradient --hessian --outside clamp")
    assert list(map(float, result.stdout.split()[1].split(","))) == pytest.approx([1, 0, 0])

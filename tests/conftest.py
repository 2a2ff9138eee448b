"""What the tests of the command share."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest


class Command:
    """Runs `mulnet` in the test's own folder."""

    def __init__(self):
        folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.path = shutil.which("mulnet", path=folders)

    def start(self, line, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([self.path, *shlex.split(line), *words], **{**pipes, **options})

    def __call__(self, line, *words, status=0, input=""):
        with self.start(line, *words, stdin=subprocess.PIPE) as process:
            output, errors = process.communicate(input)
        assert process.returncode == status, output + errors
        return subprocess.CompletedProcess(process.args, status, output, errors)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)

    return wait

"""Runs the real sampler. SAMPLER_BASH names another bash to run it with, such as 4.4."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

COMMAND = [os.environ.get("SAMPLER_BASH", "bash"), Path(__file__).parents[2] / "scripts" / "gather_stats.bash"]


class Sampler:
    """Has taken its baseline by the time it is constructed."""

    def __init__(self, command):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.text = self.process.stdout.readline()

    def await_row(self):
        self.text += self.process.stdout.readline()

    def finish(self, sign=signal.SIGTERM, warning=""):
        if sign:
            self.process.send_signal(sign)
        assert self.process.wait(timeout=10) == 0
        self.text += self.process.stdout.read()
        errors = self.process.stderr.read()
        assert warning in errors if warning else not errors
        rows = csv.DictReader(self.text.splitlines())
        return [{name: float(cell) if cell else None for name, cell in row.items()} for row in rows]


class Device:
    """A tree for --root, and stand-ins for the board's programs."""

    def __init__(self, root, start):
        self.root, self.start = root, start
        (root / "proc").mkdir(parents=True)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.mkdir()  # Opens but fails to read, as an offline sensor does, even for root.
            else:
                path.write_text(content if "\0" in str(content) else f"{content}\n")

    def program(self, name, script):
        self.write({f"bin/{name}": f"#!/bin/sh\ncd '{self.root}'\n{script}"})
        (self.root / "bin" / name).chmod(0o755)

    def row(self, changes=None, *arguments, warning=""):
        """The one row across which `changes` were written."""
        sampler = self.start("--root", self.root, "--interval", 60, *arguments)
        self.write(changes or {})
        (row,) = sampler.finish(warning=warning)
        return row

    def describe(self, *arguments):
        return json.loads(subprocess.check_output([*COMMAND, "--root", self.root, "--describe", *arguments]))


@pytest.fixture
def command():
    return COMMAND


@pytest.fixture
def start():
    samplers = []

    def run(*arguments, prefix=()):
        samplers.append(Sampler([*prefix, *COMMAND, *map(str, arguments)]))
        return samplers[-1]

    yield run
    for sampler in samplers:
        sampler.process.kill()
        sampler.process.communicate()


@pytest.fixture
def device(tmp_path, start, monkeypatch):
    root = tmp_path / "a board"
    monkeypatch.setenv("PATH", f"{root / 'bin'}:{os.environ['PATH']}")
    return Device(root, start)

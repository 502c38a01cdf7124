"""A user's folder, and the `factorbench` command run in it."""

import os
import signal
import subprocess
import sys

import pytest

INVENTORY = "sensors: {hosts: {here: {ansible_connection: local}}}\n"
EXPERIMENT = """\
experiment: small
workload:
  type: command
  run: 'echo "{\\"score\\": $((FACTOR_SIZE * 1000 + $$ % 7))}"'
response: {metric: score, goal: maximize}
factors: [{name: size, low: 1, high: 2}]
max_trials: 8
"""


class Folder:
    def __init__(self, path):
        self.path = path
        self.environment = os.environ | dict.fromkeys(("FACTORBENCH_STATE", "XDG_STATE_HOME"), str(path / ".state"))

    def write(self, name, text):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text(text)

    def start(self, *arguments, program=(sys.executable, "-m", "factorbench")):
        return subprocess.Popen(
            [*program, *arguments],
            cwd=self.path,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell's background job, as which the tests may run, hands on an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, status=0, **options):
        """Returns what it printed."""
        with self.start(*arguments, **options) as process:
            output, _ = process.communicate()
        assert process.returncode == status, output
        assert "Traceback" not in output and "\x1b" not in output, output
        return output


@pytest.fixture
def folder(tmp_path):
    """Holds a local sensor and an experiment of a few trials."""
    (tmp_path / "study").mkdir()
    made = Folder(tmp_path / "study")
    made.write("inventory.yml", INVENTORY)
    made.write("vars.yml", EXPERIMENT)
    return made

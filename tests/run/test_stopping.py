"""Which signals stop a run. Each case is a process of its own, since the handlers are the whole process's."""

import subprocess
import sys

import pytest

PLAYBOOK = """
import os, signal, sys
from factorbench.run import stopping
stopping.catch_signals()
stopping.guard()
if os.fork() == 0:
    os.kill(os.getpid() if sys.argv[1] == "worker" else os.getppid(), signal.SIGTERM)
    os._exit(0)
os.wait()
sys.exit(stopping.exit_status())
"""


@pytest.mark.parametrize(("receiver", "status"), [("playbook", 143), ("worker", 0)])
def test_the_sigterm_that_ansible_sends_a_finished_worker_stops_nothing(receiver, status):
    assert subprocess.run([sys.executable, "-c", PLAYBOOK, receiver], capture_output=True).returncode == status

"""The agent that stays between requests, on this machine's bash."""

import os
import subprocess
from pathlib import Path

import pytest

from factorbench.device import line
from factorbench.device.agent import Lost, Request, ask_each
from factorbench.device.line import COMMAND, Line


class Device:
    def __init__(self, command=COMMAND):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(f"echo a banner; exec {command}", shell=True, start_new_session=True, **pipes)
        assert Line.greets(self.process)
        self.line = Line(self.process)
        for name in pipes:
            getattr(self.process, name).close()

    def tell(self, requests, *, as_root, seconds):
        return self.line.tell(requests)

    def ask(self, *verb):
        return ask_each(self, [Request().add(*verb)], as_root=False, seconds=30)[0]


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    device = Device()
    yield device
    device.line.close()


@pytest.mark.parametrize("text", ["größer ✓", "\n{over}\n", "'\"\\$(x)", "long " * 50_000], ids=lambda text: text[:8])
def test_any_text_comes_back_and_the_next_request_gets_its_own_answer(device, text):
    assert [device.ask("put", "text", each)["text"] for each in (text, text, "next")] == [text, text, "next"]


def test_it_says_nothing_unasked_which_ansible_could_take_for_sudos():
    assert subprocess.run(COMMAND, shell=True, input=b"", capture_output=True, check=False).stdout == b""


def test_a_request_leaves_nothing_to_the_next(device):
    assert device.ask("eval", "lease=mine; cat; fail disk full")["error"] == "full"
    assert device.ask("eval", 'put lease "${lease-none}"')["lease"] == "none"


def test_a_job_gets_the_users_locale(device):
    assert device.ask("eval", """put locale "$(program '' / printenv LC_ALL)" """)["locale"] == "C.UTF-8"


@pytest.mark.skipif(os.geteuid() or not Path("/proc/self/autogroup").exists(), reason="needs root and autogroups")
def test_an_urgent_job_hurries_the_agents_session_and_not_the_callers(device):
    callers = Path("/proc/self/autogroup").read_text()
    reply = device.ask("eval", 'hurry "$BASHPID"; put session "$(</proc/self/autogroup)"; put nice "$(nice)"')
    assert (reply["session"].split()[-1], reply["nice"]) == ("-10", "-10")
    assert Path("/proc/self/autogroup").read_text() == callers


def test_one_that_ends_under_a_request_is_lost_and_says_why(device):
    with pytest.raises(Lost, match=r"^closed by the host$"):
        device.ask("eval", "echo closed by the host >&2; kill -KILL $$")
    assert not device.line.is_usable


def test_it_is_given_up_before_it_would_end_by_itself(device, monkeypatch):
    assert device.line.is_usable
    later = line.time.time() + line._IDLE_S - 10
    monkeypatch.setattr(line.time, "time", lambda: later)
    assert not device.line.is_usable


def test_it_ends_by_itself_when_the_control_host_is_silent():
    device = Device(COMMAND.replace(f"-t {line._IDLE_S}", "-t 1"))
    device.process.wait(timeout=30)
    assert not device.line.is_usable
    device.line.close()

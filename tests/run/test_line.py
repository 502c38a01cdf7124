"""The agent that stays between requests, on this machine's bash."""

import subprocess

import pytest

from factorbench.device import line
from factorbench.device.agent import Lost, Request, ask_each
from factorbench.device.line import COMMAND, Line


class Device:
    def __init__(self, command=COMMAND):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(f"echo a login banner; exec {command}", shell=True, **pipes)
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


def test_a_request_leaves_nothing_to_the_next(device):
    assert device.ask("eval", "lease=mine; cat; fail disk full")["error"] == "full"
    assert device.ask("eval", 'put lease "${lease-none}"')["lease"] == "none"


def test_a_job_gets_the_users_locale(device):
    assert device.ask("eval", """put locale "$(program '' / printenv LC_ALL)" """)["locale"] == "C.UTF-8"


def test_one_that_ends_under_a_request_is_lost_and_says_why(device):
    with pytest.raises(Lost, match=r"^closed by the host$"):
        device.ask("eval", "echo closed by the host >&2; kill -KILL $$")
    assert not device.line.is_usable


def test_it_is_given_up_before_it_would_end_by_itself(device, monkeypatch):
    assert device.line.is_usable
    monkeypatch.setattr(line.time, "time", lambda now=line.time.time(): now + line._IDLE_S - 10)
    assert not device.line.is_usable


def test_it_ends_by_itself_when_the_control_host_is_silent():
    device = Device(COMMAND.replace(f"-t {line._IDLE_S}", "-t 0.2"))
    device.process.wait(timeout=30)
    assert not device.line.is_usable
    device.line.close()

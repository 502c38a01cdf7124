"""A user's command and its variables are in no process's arguments, which every user of a device can read."""

import getpass
import os
import shlex

import pytest
from run.test_agent import Device

from factorbench.jobs import Job

SHOW = 'echo "$TOKEN ${FACTORBENCH_COMMAND-unset} $(ps -ww -o args= -p $$)" # in-the-text'


@pytest.mark.parametrize("user", ["", getpass.getuser()])
@pytest.mark.parametrize("pinning", [(), ("taskset", "-c", str(min(os.sched_getaffinity(0))))])
def test_a_job_gets_its_text_and_variables_through_the_environment(tmp_path, monkeypatch, user, pinning):
    device, seen = Device(tmp_path), tmp_path / "seen"
    # It notes what the real one would be given, and goes on as the same user.
    device.install("chroot", f'#!/bin/sh\necho "$@" >{shlex.quote(str(seen))}\nshift 4\nexec "$@"\n')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    job = Job((*pinning, "sh", "-c", SHOW), env={"TOKEN": "in a variable"}, as_login_user=True, is_shell=True)
    request = device.request().start("job", job, 20, user=user).await_job("job", 20).report("job", job)
    output = device.ask(request).output("job").stdout
    device.leave()
    assert output.startswith("in a variable unset sh -c ")
    assert "in-the-text" not in output
    if user:
        assert "in a variable" not in seen.read_text() and "in-the-text" not in seen.read_text()


def test_so_does_a_meter(tmp_path):
    device = Device(tmp_path)
    folder = device.ask(device.request().add("start_meter", 20, 5, SHOW))["folder"]
    readings = device.ask(device.request().add("end_meter", folder))["meter.stdout"]
    device.leave()
    assert "unset sh -c " in readings and "in-the-text" not in readings

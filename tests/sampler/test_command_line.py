import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--intervall 1", "unknown argument '--intervall'"),
        ("--interval", "--interval needs a value"),
        ("--pid --count 1", "--pid needs a value"),
        ("--interval 0.01", "from 0.05"),
        ("--interval 0,5", "'0,5' is not a number"),
        ("--count 0", "above 0"),
        ("--count 1+1", "whole number"),
        ("--interface nothing0", "This device has: "),
        ("--root /dev/null", "neither proc nor sys"),
    ],
)
def test_bad_arguments(command, arguments, cause):
    result = subprocess.run([*command, *arguments.split()], capture_output=True, text=True, timeout=10)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_process_that_has_already_ended_is_only_a_warning(start):
    (row,) = start("--pid", 99999999, "--interval", 60).finish(warning="no process 99999999")
    assert row["pid_cpu_s"] is None


def test_it_runs_alone_from_anywhere(command, tmp_path):
    copy = shutil.copy(command[-1], tmp_path)
    assert "--describe" in subprocess.check_output([copy, "--help"], text=True, cwd="/")


@pytest.mark.parametrize("prefix", [[], ["bash", "-c", 'unset EPOCHREALTIME; source "$1" "${@:2}"']], ids=["5", "4.4"])
def test_intervals_add_up_to_the_time_that_passed(start, prefix):
    before = time.time()
    rows = start("--interval=.05", "--count", "08", prefix=prefix).finish(sign=None)
    assert len(rows) == 8
    assert 0.39 < sum(row["interval_s"] for row in rows) < time.time() - before
    assert sum(row["interval_s"] for row in rows[1:]) == pytest.approx(rows[-1]["time"] - rows[0]["time"], abs=0.002)
    assert before - 1 < rows[0]["time"] < time.time() + 1


@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("delay", [0, 0.1])
def test_a_signal_ends_the_wait_with_a_last_row(start, sign, delay):
    sampler = start("--interval", 600, prefix=["env", "--default-signal"])
    time.sleep(delay)
    (row,) = sampler.finish(sign)
    assert delay <= row["interval_s"] < 10


def test_a_stall_gives_one_long_row(start):
    sampler = start("--interval", 0.05, "--count", 6)
    sampler.process.send_signal(signal.SIGSTOP)
    time.sleep(0.4)
    intervals = [row["interval_s"] for row in sampler.finish(signal.SIGCONT)]
    assert max(intervals) >= 0.39
    assert min(intervals) > 0.014


def test_no_process_is_started_per_sample(start):
    sampler = start("--interval", 0.05, "--interface", "lo", "--pid", os.getpid())

    def faults_of_children():
        for _ in range(3):
            sampler.await_row()
        return Path(f"/proc/{sampler.process.pid}/stat").read_text().rpartition(")")[2].split()[8]

    assert faults_of_children() == faults_of_children()

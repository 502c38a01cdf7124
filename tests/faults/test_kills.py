"""Kill a run again and again, and compare it with one that was left alone."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest
from faults.rig import DEPTH, QUEUE, TTL, await_true, experiment, marked_processes
from playbook import CHECKOUT, Project

# Each kill follows the start of a task whose name holds this, as `-v` shows it.
OPENING = ["Resume the unfinished run", "claim"]
MEASURING = ["middle |", "inner |", "outer |"]
CLOSING = ["release |", "Write the logs"]
WAYS = [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)]
SAME = ("trial", "round", "block", "code", "status", "setup", "phase", "depth", "ttl", "planned", "score")


def kill_at(project, task, draw, way):
    """Returns the task that it was killed in."""
    to_pass = draw.randrange({"claim": 3, "middle |": 3, "inner |": 10, "release |": 2}.get(task, 1))
    delay, seen = draw.uniform(0, 0.08), []
    with project.start(None, "-v", "-l", "sensor1") as process:
        for line in process.stdout:
            seen.append(line)
            to_pass -= line.startswith("TASK") and task in line
            if to_pass < 0 or (line.startswith("TASK") and task not in CLOSING and CLOSING[0] in line):
                time.sleep(delay)
                way[0](process.pid, way[1])
                process.communicate()
                assert process.returncode != 0
                return line
    raise AssertionError(f"the run ended before '{task}':\n{''.join(seen[-40:])}")


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.long
def test_a_run_killed_in_each_kind_of_task_equals_an_unbroken_one(make_rig, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    rig, draw = make_rig(2), random.Random(6)
    broken, unbroken = (Project(tmp_path / name, rig.lab.inventory) for name in ("broken", "unbroken"))
    # The score comes from what the device holds, so a trial under the wrong settings would show.
    run = f'echo "{{\\"score\\": $(($(cat {QUEUE}) + 3 * $(cat {TTL})))}}"'
    ttl = {"name": "ttl", "sysctl": "net.ipv4.ip_default_ttl", "low": 50, "high": 60}
    for project in (broken, unbroken):
        project.folder.mkdir()
        project.write("vars.yml", experiment(run, factors=[DEPTH, ttl], replicates=2, max_rounds=1, max_trials=16))
    unbroken.run(None, "-l", "sensor2")

    points = [OPENING[0], *draw.sample(OPENING[1:] + MEASURING, 4), *CLOSING]
    kept, killed_in = [], []
    for number, task in enumerate(points):
        killed_in.append(kill_at(broken, task, draw, WAYS[number % 3]))
        for table in broken.results.glob("*/*/sensor1/trials.csv"):
            lines = [line for line in table.read_text().splitlines(keepends=True) if line.endswith("\n")][1:]
            assert lines[: len(kept)] == kept
            kept = lines
            if number % 4 == 0:
                with table.open("a") as file:
                    file.write(kept[-1][: draw.randrange(1, len(kept[-1]))])
    broken.run(None, "-l", "sensor1")

    assert all(any(task in line for line in killed_in) for task in (*OPENING, *MEASURING, *CLOSING))
    ours, theirs = broken.host("sensor1"), unbroken.host("sensor2")
    assert [[t[name] for name in SAME] for t in ours.trials] == [[t[name] for name in SAME] for t in theirs.trials]
    assert {trial["phase"] for trial in ours.ok_trials} == {"screen", "confirm"}
    assert ours.verdict == theirs.verdict
    assert list((broken.results / "faults").iterdir()) == broken.runs[:1]
    assert not list(broken.results.rglob(".*"))
    assert len(list((ours.path / "samples").iterdir())) == len(ours.trials)
    rig.assert_as_found()
    await_true(
        lambda: all("ssh" in command for command in marked_processes(str(broken.folder)).values()),
        "Ansible's workers to end",
    )


@pytest.mark.usefixtures("ctrl_c", "make_lab")
def test_one_random_fault_of_each_kind_loses_nothing_and_leaves_nothing():
    command = [sys.executable, CHECKOUT / "benchmarks/faults.py", "--faults", "6"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "0 lost, 0 doubled" in done.stdout

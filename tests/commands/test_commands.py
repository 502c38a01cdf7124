import json
import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from factorbench.cli import main
from factorbench.commands import configuration, shipped


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def interrupt_at(process, text, status, number=signal.SIGINT):
    """By default as Ctrl-C does. Returns all that it printed."""
    output = ""
    while text not in output and (line := process.stdout.readline()):
        output += line
    os.killpg(process.pid, number)
    output += process.stdout.read()
    assert process.wait() == status and "Traceback" not in output, output
    return output


@pytest.mark.parametrize("command", ["demo", "init", "suggest", "plan", "prepare", "run", "restore", "apply", "verify"])
def test_help_has_examples(command):
    assert f"factorbench {command}" in invoke(command, "--help").output.partition("Examples:")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "no inventory.yml here"),
        (["run", "-i", "boards.yml"], "-i boards.yml: no such file"),
        (["run", "-e", "replicates"], "Write NAME=VALUE"),
        (["apply", "."], "has no settings/vars.yml"),
        (["apply", ".", "--persist", "--undo"], "exclude each other"),
        (["verify", "."], "has no verdict.json"),
        (["init", "new", "--example", "snort"], "Use one of: alerts, capture"),
        (["plan", "--noise", "nan"], "not a number above 0"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = invoke(*arguments)
    assert result.exit_code == 2 and message in result.output
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("example", shipped.EXAMPLES)
def test_init_never_overwrites(tmp_path, example):
    (tmp_path / "inventory.yml").write_text("mine")
    assert invoke("init", tmp_path, "--example", example).exit_code == 0
    text = (tmp_path / "vars.yml").read_text()
    assert text.endswith(shipped.EXAMPLES[example].read_text())
    assert "factors" in json.loads((tmp_path / text.splitlines()[0].partition("$schema=")[2]).read_text())["properties"]

    assert "nothing was written" in invoke("init", tmp_path).output
    assert (tmp_path / "vars.yml").read_text() == text and (tmp_path / "inventory.yml").read_text() == "mine"


def test_plan_lists_options_and_metrics():
    words = {line.split()[0] for line in invoke("plan", "--list").output.splitlines() if line}
    assert {"buffer_kib", "loss_pct", "temp_c_max", "capture_interface", "retransmits"} <= words


def test_plan_shows_each_distinct_sensor_and_writes_nothing(folder):
    folder.write("other/inventory.yml", "sensors: {hosts: {a: {top: 2}, b: {top: 2}, c: {top: 3}, d: {}}}")
    folder.write("other/mine.yml", (folder.path / "vars.yml").read_text().replace("high: 2", "high: '{{ top }}'"))
    before = set(folder.path.rglob("*"))
    options = ["-l", "!d", "-e", "max_trials=36", "--noise", "1", "--seconds-per-trial", "99"]
    _, first, second = folder.run("plan", "other/mine.yml", *options).split("== ")
    assert first.startswith("a, b\n") and "size  1, 2" in first and "80% power" in first and "max_trials 36" in first
    assert second.startswith("c\n") and "size  1, 3" in second
    assert set(folder.path.rglob("*")) == before


def test_plan_needs_no_inventory(folder):
    (folder.path / "inventory.yml").unlink()
    assert "Design: full factorial" in folder.run("plan")


def test_plan_checks_the_wiring_as_a_run_does(folder):
    output = folder.run(
        "plan", shipped.experiment_file(None), "-i", "inventory.yml", "-e", "line_pps_limit=9", status=2
    )
    assert "here: this experiment needs capture_interface and send_interface" in output


def test_the_users_ways_to_reach_hosts_are_kept(tmp_path, monkeypatch):
    text = "[defaults]\nremote_user = pi\nprivate_key_file = key\nstrategy = free\n[ssh_connection]\nssh_args = -S %h\n"
    (tmp_path / "ansible.cfg").write_text(text)
    monkeypatch.setenv("ANSIBLE_CONFIG", str(tmp_path / "ansible.cfg"))
    with configuration.environment() as environment:
        kept = Path(environment["ANSIBLE_CONFIG"]).read_text().split("\n")
    assert {"remote_user = pi", f"private_key_file = {tmp_path}/key", "ssh_args = -S %h"} <= set(kept)
    assert "strategy = free" not in kept


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 99), (signal.SIGTERM, 143)])
def test_a_signal_gives_its_exit_status_and_says_how_to_go_on(folder, number, status):
    with folder.start("run", "-l", "here", "-e", "max_trials=100") as process:
        output = interrupt_at(process, "trial 1 ", status, number)
    assert "the same command resumes" in output and "factorbench restore -l here" in output
    folder.run("restore", "-l", "here")


def test_demo_refuses_what_needs_a_board(folder):
    assert "only a real board" in folder.run("demo", "--example", "inference", status=2)


def test_an_interrupted_demo_removes_its_own_lab_alone(folder, lab):
    with folder.start("demo", "--example", "own-workload") as process:
        output = interrupt_at(process, "Starting", 130)
    assert f"Building the lab demo-{process.pid}." in output and f"{folder.path}/results/own-workload" in output
    assert not list(Path("/var/lib").glob(f"*-demo-{process.pid}"))
    assert not list(Path("/run/netns").glob(f"factorbench.demo-{process.pid}.*"))
    assert lab.inventory.exists()

"""The user's own command on hosts with `ansible_connection: local`."""

import os
import subprocess

import pytest
from playbook import CHECKOUT, PROGRAMS, Project

pytestmark = pytest.mark.slow

SCORE = """\
import json, os, random, sys
wanted_mode, wanted_cache = sys.argv[1:]
score = 100 + 30 * (os.environ["FACTOR_MODE"] == wanted_mode) + 30 * (os.environ["FACTOR_CACHE"] == wanted_cache)
print("warming up")
print(json.dumps({"score": score + random.random(), "watts": 2}))
"""

TWO_HOSTS = """\
experiment: two hosts
workload:
  type: command
  files: [score.py]
  run: "python3 -S score.py {{ wanted }}"
response: {metric: score, per: watts, goal: maximize}
factors:
  - {name: mode, low: slow, high: fast}
  - {name: cache, low: off, high: on}
max_rounds: 1
max_trials: 16
"""


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("local"), {"one": {"wanted": "fast off"}, "two": {"wanted": "slow on"}})
    project.write("score.py", SCORE)
    return project, project.run(TWO_HOSTS, "-e", "replicates=2")


def test_each_host_gets_its_own_answer(two_hosts):
    project, _ = two_hosts
    for name, best in {"one": {"mode": "fast", "cache": "off"}, "two": {"mode": "slow", "cache": "on"}}.items():
        verdict = project.host(name).verdict
        assert verdict["best"] == best
        assert verdict["gain_confirmed"]
        assert verdict["gain"] == pytest.approx(15, abs=0.5)


def test_replicates_given_as_text_on_the_command_line_are_blocks(two_hosts):
    screening = [trial for trial in two_hosts[0].host("one").trials if trial["round"] == "1"]
    assert sorted((trial["block"], trial["code"]) for trial in screening) == [
        (block, code) for block in "12" for code in ("A", "AB", "B", "N")
    ]


def test_output_is_a_line_per_trial_and_no_tasks(two_hosts):
    project, output = two_hosts
    lines = [line for line in output.splitlines() if line.startswith("one  round") and " trial " in line]
    assert len([line for line in lines if line.endswith(" left")]) == len(project.host("one").trials)
    assert "score_per_watts" in lines[0]
    assert not any(word in output for word in ("TASK", "skipping", "included:", "WARNING", "\x1b"))


def test_a_run_holds_every_documented_file_and_leaves_nothing_on_the_host(two_hosts):
    project, _ = two_hosts
    host = project.host("two")
    files = {file.name for file in host.path.iterdir()}
    assert {"trials.csv", "anova.csv", "verdict.json", "final.log", "facts.json"} <= files
    assert len(list((host.path / "samples").iterdir())) == len(host.trials)
    assert list(host.trials[0])[:8] == ["trial", "round", "block", "code", "status", "reason", "mode", "cache"]
    assert (project.runs[0] / "report.html").stat().st_size > 10_000
    assert not project.state.exists()


def test_the_analysis_reads_a_real_run(two_hosts):
    trials = two_hosts[0].host("one").path / "trials.csv"
    command = [PROGRAMS / "python", CHECKOUT / "analysis/anova.py", trials, "score", "--json"]
    assert '"AB"' in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_misspelt_response_stops_the_first_trial_and_names_the_near_miss(tmp_path):
    project = Project(tmp_path, {"one": {}})
    experiment = {
        "experiment": "typo",
        "workload": {"type": "command", "run": """echo '{"score": 1}'"""},
        "response": {"metric": "scoer", "goal": "maximize"},
        "factors": [{"name": "a", "low": 1, "high": 2}],
    }
    output = project.run(experiment, succeeds=False)
    assert "response.metric: the first trial gave no number for 'scoer'. Did you mean 'score'?" in output
    assert not (project.host("one").path / "trials.csv").exists()


def test_nan_in_the_first_trial_or_a_huge_response_costs_no_verdict_and_no_report(tmp_path):
    project = Project(tmp_path, {"nan": {"first": "NaN"}, "huge": {"first": "1e302"}})
    mark = f"{tmp_path}/{{{{ inventory_hostname }}}}.seen"
    run = f"s=$FACTOR_A.$$; test -e {mark} || s={{{{ first }}}}; touch {mark}; "
    run += """printf '{"score": %s}' $s"""
    experiment = {
        "experiment": "odd",
        "workload": {"type": "command", "run": run},
        "response": {"metric": "score", "goal": "maximize"},
        "factors": [{"name": "a", "low": 1, "high": 5}],
    }
    project.run(experiment | {"replicates": 2, "max_rounds": 1, "max_trials": 10})
    assert project.host("nan").trials[0]["reason"] == "the trial gave no number for 'score'"
    assert project.host("huge").trials[0]["reason"].startswith("score is 1e+302, too large to analyse")
    assert all(project.host(name).verdict["score"] < 7 for name in ("nan", "huge"))
    assert (project.runs[0] / "report.html").exists()


def test_a_bad_experiment_touches_nothing_and_v_gives_ansibles_own_output(tmp_path):
    project = Project(tmp_path, {"one": {}})
    output = project.run(TWO_HOSTS.replace("high: fast", "hihg: fast"), "-v", "-e", "wanted=x", succeeds=False)
    assert "unknown key 'hihg'. Did you mean 'high'?" in output
    assert "TASK [" in output
    assert not project.results.exists()
    assert not project.state.exists()


def test_a_control_host_is_never_rebooted(tmp_path):
    project = Project(tmp_path, {"one": {"wanted": "x y"}})
    project.write("score.py", SCORE)
    # Should the guard fail, this stand-in is what runs.
    (stand_in := project.write("reboot", '#!/bin/sh\ntouch "$0.called"\n')).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        output = project.run(TWO_HOSTS, succeeds=False, reset="reboot", recovery={"wait": 1})
    assert "refuses to reboot" in output or "This needs root" in output
    assert not stand_in.with_suffix(".called").exists()


def test_a_playbook_may_go_on_after_a_run(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(CHECKOUT / "playbooks/collections"))
    project = Project(tmp_path, {"one": {}})
    workload = {"type": "command", "run": """echo '{"score": 1}'"""}
    project.write("own.yml", [{"import_playbook": str(CHECKOUT / "playbooks/benchmark.yml")}] * 2)
    experiment = {"experiment": "twice", "workload": workload, "response": {"metric": "score", "goal": "maximize"}}
    project.run(experiment | {"replicates": 1}, playbook=os.path.relpath(tmp_path / "own", CHECKOUT / "playbooks"))
    assert [(run / "one/verdict.json").exists() for run in project.runs] == [True, True]


def test_a_run_goes_on_when_nobody_reads_its_output(tmp_path):
    project = Project(tmp_path, {"here": {}})
    workload = {"type": "command", "run": """echo '{"score": 1}'"""}
    experiment = {"experiment": "unread", "workload": workload, "response": {"metric": "score", "goal": "maximize"}}
    with project.start(experiment | {"replicates": 1}) as process:
        process.stdout.close()
        try:
            assert process.wait(600) == 0
        finally:
            process.kill()
    assert project.host("here").verdict["score"] == 1

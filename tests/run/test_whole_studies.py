"""Suggested experiments and the examples of other programs, run unedited."""

import pytest
from playbook import CHECKOUT, Project

pytestmark = pytest.mark.long


def suggested(lab, tmp_path, workload):
    project = Project(tmp_path, lab.inventory)
    request = {"suggest_workload": workload, "suggest_output": str(project.vars_file)}
    project.run(None, "-l", "sensor1", playbook="suggest", **request)
    assert not any(lab.state_dir("sensor1").glob("*"))
    project.run(None, "-l", "sensor1")
    return project.host("sensor1").verdict


def test_a_suggested_experiment_runs_to_a_gain_that_lasts(lab, tmp_path):
    verdict = suggested(lab, tmp_path, "suricata")
    assert (verdict["outcome"], verdict["sustained"]["held"]) == ("gain", True)


def test_a_suggested_experiment_takes_no_buffer_for_capacity(lab, tmp_path):
    """tcpdump's quota is what limits it here. Its largest buffer swallows a whole trial, which must not count."""
    verdict = suggested(lab, tmp_path, "tcpdump")
    assert verdict["score"] > verdict["baseline"] / 4
    assert verdict["sustained"]["score"] > verdict["baseline"] / 4


def example(lab, tmp_path, name):
    project = Project(tmp_path, lab.inventory)
    project.run(None, "-l", "sensor1", vars_file=str(CHECKOUT / f"examples/{name}.yml"))
    return project.host("sensor1")


def test_nginx_is_tuned_through_its_config_file(lab, tmp_path):
    host = example(lab, tmp_path, "nginx")
    assert host.verdict["baseline_levels"] == {"keepalive": 10, "access_log": "access.log"}
    assert host.verdict["best"]["access_log"] == "off"
    assert all(float(trial["p99_ms"]) > 0 for trial in host.trials)
    assert "access_log off;" in (host.path / "settings/files/nginx.conf").read_text()


def test_softflowd_accounts_for_its_packets(lab, tmp_path):
    trials = example(lab, tmp_path, "softflowd").ok_trials
    assert len(trials) >= 16
    # libpcap may still hold a part-filled block.
    assert all(0 <= float(trial["unaccounted"]) < 0.03 * float(trial["sent"]) for trial in trials)

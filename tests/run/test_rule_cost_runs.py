"""`factorbench rule-costs` from end to end, with the real Suricata."""

import json
import signal
import subprocess

import pytest
from playbook import CHECKOUT, PROGRAMS, Project

EXPERIMENT = {
    "experiment": "ids",
    "workload": {"type": "suricata", "rules": "site.rules", "threads": 1},
    "traffic": {"type": "tcpreplay", "size": 64},
    "preflight": False,
}
REFUSED = "alert ip any any -> any any (no_such_keyword; sid:7;)\n"


@pytest.fixture
def project(lab, tmp_path):
    return Project(tmp_path, lab.inventory)


def command(project, *arguments):
    places = ("-i", project.inventories[0], "-l", "sensor2", "--results-dir", project.results)
    return [PROGRAMS / "factorbench", "rule-costs", *places, *arguments]


@pytest.mark.parametrize(
    ("workload", "rules", "message"),
    [
        ({"type": "tcpdump"}, "", "rule-costs needs your rules"),
        (EXPERIMENT["workload"], f" {REFUSED}", "the files hold no rule"),
        (EXPERIMENT["workload"], REFUSED, "No rule loads, so there is nothing to time. Suricata refused 1 of 1 rules"),
    ],
)
def test_with_no_rule_to_time_it_says_why(project, workload, rules, message):
    project.write("site.rules", rules)
    output = project.run(EXPERIMENT | {"workload": workload}, "-l", "sensor2", playbook="rule_costs", succeeds=False)
    assert message in " ".join(output.split())


@pytest.mark.long
def test_traffic_that_no_rule_looks_at(project):
    project.write("site.rules", REFUSED + 'alert tcp 192.0.2.1 any -> any 25 (content:"HELO"; sid:8;)\n')
    done = subprocess.run(command(project, "--json", project.write("vars.yml", EXPERIMENT)), capture_output=True)
    assert done.returncode == 0, done.stderr
    found, log = json.loads(done.stdout), project.host("sensor2").log
    assert (found["alerts"], found["reload"]["survives"]) == (0, True)
    assert "Hardly any rule looks at this traffic" in log and "Suricata refused 1 of 2 rules: sid 7" in log


@pytest.mark.long
def test_the_example_finds_its_careless_rules_across_an_interruption(project):
    example = command(project, "--json", CHECKOUT / "examples/rule-costs.yml")
    with subprocess.Popen(example, stderr=subprocess.PIPE, text=True) as first:
        assert any("heat 4 " in line for line in first.stderr)
        first.send_signal(signal.SIGTERM)
        assert "the same command resumes the run" in first.stderr.read()
    done = subprocess.run(example, capture_output=True, text=True)
    assert done.returncode == 0 and "Resuming" in done.stderr and "heat 3 " not in done.stderr, done.stderr
    found = json.loads(done.stdout)
    assert {rule["sid"] for rule in found["rules"][:3]} == {1910110, 1910303, 1910404}
    assert found["capacity"]["confirmed"] and found["reload"]["peak_mb"] > found["reload"]["running_mb"]
    assert "\n1910303 # " in (project.host("sensor2").path / "disable.conf").read_text()

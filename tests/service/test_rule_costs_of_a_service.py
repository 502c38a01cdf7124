"""`rule-costs` on the rules that a service loads."""

import pytest

EXPERIMENT = {
    "experiment": "service",
    "workload": {"type": "suricata", "service": "suricata.service"},
    "traffic": {"type": "tcpreplay", "size": 64},
}


@pytest.mark.long
def test_its_rules_are_timed_and_stay_as_they_are(service):
    file = service.folder / "rules/site.rules"
    rules = file.read_text() + 'alert ip any any -> any any (pcre:"/(?:[a-z]?){40}[A-Z]{3}[0-9]{2}/"; sid:14;)\n'
    file.write_text(rules)
    service.project.run(EXPERIMENT, playbook="rule_costs")
    found = service.project.host("sensor1").json("rule-costs.json")
    assert (found["rule_count"], found["rules"][0]["sid"], found["groups"][0]["name"]) == (4, 14, "site.rules")
    assert (service.calls, service.alerts, file.read_text()) == (["start", "stop", "start"], "", rules)

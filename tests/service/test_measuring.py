"""`workload.service`, from the run's start until the unit is back."""

from faults.rig import await_true, kill

EXPERIMENT = {
    "experiment": "service",
    "workload": {"type": "suricata", "service": "suricata.service"},
    "traffic": {"type": "tcpreplay", "mix": "office", "pps": 1000, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "replicates": 1,
    "preflight": False,
}


def test_it_is_measured_as_found_with_one_start_for_a_set_up_and_comes_back(service):
    output = service.project.run(EXPERIMENT | {"repeats": 2})
    host = service.project.host("sensor1")
    assert "suricata.service is off duty" in output
    assert (service.calls, service.alerts) == (["start", "stop", "start"], "")
    assert "Suricata refused 1 of 3 rules: sid 13" in " ".join(host.verdict["warnings"])
    assert "not measured on your own set-up: factorbench used made-up office traffic." in host.log

    first, second = host.ok_trials
    assert (bool(first["load_s"]), bool(second["load_s"])) == (True, False)
    # Flows that it had seen already would raise no alert.
    assert first["alerts"] == second["alerts"] != "0"
    assert first["processed"] == second["processed"] == second["sent"]
    assert "Alerts by signature" in host.log


def test_without_the_key_it_is_refused_by_name_and_left_running(service):
    output = service.project.run(EXPERIMENT | {"workload": {"type": "suricata"}}, succeeds=False)
    assert "another Suricata (suricata.service, process" in output
    assert "`service: suricata.service`" in output
    output = service.project.run(playbook="suggest", suggest_workload="suricata", succeeds=False)
    assert "suricata.service was left running" in output
    assert service.calls == ["start"]


def test_restore_starts_it_after_a_killed_run(service):
    experiment = EXPERIMENT | {"replicates": 50, "workload": EXPERIMENT["workload"] | {"ready_timeout": 60}}
    with service.project.start(experiment) as process:
        await_true(lambda: "stop" in service.calls, "the unit's stop")
        kill(process)
    service.project.run(playbook="restore")
    assert (service.is_active, service.alerts) == (True, "")

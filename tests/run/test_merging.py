"""A workload that cannot tell merged segments from lost ones."""

import pytest
from playbook import Project, on

GRO = "ethtool -k cap0 | grep -c '^generic-receive-offload: on' || :"


@pytest.mark.long
def test_a_filtered_capture_of_tcp_is_measured_without_gro(make_lab, tmp_path):
    lab = make_lab(sensors=1, quotas=(100,))
    on(lab, "sensor1", "ethtool -K cap0 gro on")
    project = Project(tmp_path, lab.inventory)
    experiment = {
        "experiment": "merging",
        "workload": {"type": "tcpdump", "filter": "ip", "collect": f'echo "{{\\"gro\\": $({GRO})}}"'},
        "traffic": {"type": "tcpreplay", "mix": "office", "pps": 2000, "seconds": 1},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "replicates": 1,
        "preflight": False,
    }
    project.run(experiment)
    assert {(trial["gro"], trial["loss_pct"]) for trial in project.host("sensor1").trials} == {("0", "0")}
    assert on(lab, "sensor1", GRO) == "1"

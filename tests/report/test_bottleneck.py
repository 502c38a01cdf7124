import pytest
from report.simulated_runs import helped_by_buffer, simulate

from factorbench.experiment.knobs import catalogue
from factorbench.report import evidence
from factorbench.report.bottleneck import suspects
from factorbench.results.record import Record

IDLE = {"sys_cpu_pct_mean": 30, "pid_cpu_pct_mean": 20, "sent": 1000, "loss_pct": 0, "temp_c_max": 50}


@pytest.mark.parametrize(
    ("metrics", "name", "figure"),
    [
        ({}, "None seen", "20.0%"),
        ({"busiest_core_softirq_pct_mean": 97, "nic_drops": 300}, "One core in softirq", "97.0%"),
        ({"iowait_pct_mean": 20}, "Disk", "80.0%"),
        ({"disk_loss_pct": 60, "disk_mb_per_s": 12, "written_mb_per_s": 30, "kernel_drops": 9}, "Disk", "12.0 MB/s"),
        ({"mem_available_pct_min": 2}, "Memory", "2.00%"),
        ({"throttled": 0.5, "temp_c_max": 84}, "Heat", "84.0"),
        ({"throttled": 1, "undervoltage": 1}, "Power supply", "100%"),
        ({"pid_cpu_pct_mean": 99}, "The workload's one core", "99.0%"),
        ({"kernel_drops": 400, "nic_drops": 10}, "The workload's pace", "40.0%"),
        ({"rate_error_pct": -4}, "The generator", "4.00%"),
    ],
)
def test_the_first_suspect_and_its_evidence(metrics, name, figure):
    first = suspects(IDLE | metrics, 4, shares_machine=False)[0]
    assert first.name == name
    assert figure in first.evidence


def test_a_busy_host_is_not_blamed_on_a_namespace():
    (only,) = suspects(IDLE | {"sys_cpu_pct_mean": 100}, 2, shares_machine=True)
    assert only.name == "None seen"


def test_every_knob_relieves_a_bottleneck_that_can_be_named():
    busy = {"busiest_core_softirq_pct_mean": 97, "iowait_pct_mean": 20, "sys_cpu_pct_mean": 99, "pid_cpu_pct_mean": 99}
    trials = (IDLE | busy | {drops: 400} for drops in ("kernel_drops", "nic_drops"))
    named = {suspect.name for means in trials for suspect in suspects(means, 4, shares_machine=False)}
    assert {name for knob in catalogue().values() for name in knob.relieves} == named


def test_the_report_names_the_knobs_that_were_not_tried(tmp_path):
    record = Record.read(simulate(tmp_path / "run", helped_by_buffer))
    (points,) = evidence.bottlenecks(record, evidence.sides(record))
    # The experiment varies the buffer, `immediate` is off already, and `snaplen` sees less.
    assert "of a core. Knobs not yet tried that may relieve it: cpus." in str(points)

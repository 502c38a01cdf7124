"""The soak through the playbook: real tcpdump behind a buffer, a disk that fills, and a command that tires."""

from statistics import fmean

import pytest
from faults.rig import Rig, experiment
from overload import FRAME_BYTES, TCPDUMP, buffer_kib, overload_pps
from playbook import Project

CAPTURE = {
    "experiment": "soak",
    "traffic": {"type": "tcpreplay", "pps": 12_000, "seconds": 1, "size": FRAME_BYTES},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "replicates": 2,
    "preflight": False,
    "soak": 5,
}


@pytest.fixture(scope="module")
def soaked(make_module_lab, tmp_path_factory):
    """The first sensor is starved, and only its buffer gets it through a second."""
    lab = make_module_lab(sensors=2, quotas=(1, 100))
    project = Project(tmp_path_factory.mktemp("soak"), lab.inventory)
    pps = overload_pps(lab, "sensor1", project.folder)
    workload = TCPDUMP | {"buffer_kib": buffer_kib(pps, 1.3)}
    project.run(CAPTURE | {"workload": workload, "traffic": CAPTURE["traffic"] | {"pps": pps}})
    return project


def test_short_trials_foretell_what_the_soak_then_loses(soaked):
    for trial in soaked.host("sensor1").ok_trials:
        assert float(trial["loss_pct"]) == 0
        assert float(trial["sustained_loss_pct"]) > 25
        assert float(trial["processed_pps"]) < 0.75 * float(trial["offered_pps"])
    assert {float(trial["sustained_loss_pct"]) for trial in soaked.host("sensor2").ok_trials} == {0}


def test_a_soak_gives_way_once_the_buffer_is_full(soaked):
    host = soaked.host("sensor1")
    soak, losses = host.verdict["sustained"], [float(row["loss_pct"]) for row in host.table("soak.csv")]
    assert (soak["seconds"], soak["promised"], soak["held"], soak["gave_way"]["cause"]) == (5, 0, False, "backlog")
    assert 0.4 < soak["gave_way"]["at_s"] < 4.5
    # A starved tcpdump may answer late, which moves one slice's drops into the next.
    assert losses[0] == 0 and fmean(losses[len(losses) // 2 :]) > 20
    assert len(host.trials) == 2


def test_a_sensor_with_room_to_spare_holds(soaked):
    soak = soaked.host("sensor2").verdict["sustained"]
    assert (soak["held"], soak["score"], soak["gave_way"]) == (True, 0, None)


@pytest.mark.long
def test_a_disk_that_fills_is_named_and_emptied(make_lab, tmp_path):
    rig = Rig(make_lab(sensors=1, quotas=(100,)))
    project = Project(tmp_path, rig.lab.inventory)
    with rig.small_disk(tmp_path / "captures", 60_000) as disk:
        project.run(CAPTURE | {"workload": {"type": "tcpdump", "data_dir": str(disk)}, "replicates": 1})
        assert not list(disk.iterdir())
    soak = project.host("sensor1").verdict["sustained"]
    assert (soak["held"], soak["gave_way"]["cause"]) == (False, "disk")


@pytest.mark.long
def test_a_sensor_that_dies_in_its_soak_has_not_held_and_a_load_that_stops_early_proves_nothing(make_lab, tmp_path):
    rig = Rig(make_lab(sensors=2, quotas=(100,)))
    project = Project(tmp_path, rig.lab.inventory)
    serve = """trap 'echo "{\\"score\\": 1}"; exit' TERM; echo up; sleep 60 & wait"""
    run = rig.script("serve", {"sensor1": {2: rig.drop("sensor1")}}, otherwise=serve)
    keys = {"traffic": {"type": "command", "run": "sleep 0.2"}, "preflight": False, "recovery": {"wait": 1}}
    project.run(experiment(run, factors=(), workload={"ready": "up"}, soak=30, **keys), succeeds=False)
    dead, brief = (project.host(name) for name in ("sensor1", "sensor2"))
    assert dead.verdict["sustained"]["held"] is False
    assert "Not sustained" in dead.log and "Set aside" in dead.log
    assert brief.verdict["sustained"]["held"] is None
    assert "its traffic ended after" in brief.log


SAMPLER = """\
#!/usr/bin/env python3
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print(f"{time.time()},0.1,71.5,0")))
print("time,interval_s,temp_c,undervoltage", flush=True)
time.sleep(60)
"""


@pytest.mark.slow
@pytest.mark.long
def test_a_command_is_run_again_and_again_under_the_users_own_sampler(tmp_path):
    project = Project(tmp_path, {"one": {}})
    project.write("sampler.py", SAMPLER)
    tiring = (
        f'echo >>{tmp_path}/runs; echo tired >&2; echo "{{\\"score\\": $(($(wc -l <{tmp_path}/runs) > 3 ? 50 : 100))}}"'
    )
    definition = {
        "experiment": "tiring",
        "workload": {"type": "command", "run": tiring},
        "response": {"metric": "score", "goal": "maximize"},
        "sampler": "sampler.py",
        "replicates": 3,
        "soak": 2,
    }
    project.run(definition)
    host = project.host("one")
    assert [host.verdict["sustained"][key] for key in ("promised", "score", "held")] == [100, 50, False]
    assert float(host.table("soak.csv")[-1]["t_s"]) >= 2
    assert {trial["temp_c_max"] for trial in host.trials} == {"71.5"}
    assert "tired" in (host.path / "output/00003.txt").read_text()


@pytest.mark.slow
def test_a_limit_that_one_early_repeat_breaks_is_not_forgotten(tmp_path):
    project = Project(tmp_path, {"one": {}})
    errors = f"$(($(wc -l <{tmp_path}/runs) == 3 ? 9 : 0))"
    run = f'echo >>{tmp_path}/runs; echo "{{\\"score\\": 1, \\"errors\\": {errors}}}"'
    definition = {"experiment": "once", "workload": {"type": "command", "run": run}, "replicates": 2, "soak": 2}
    project.run(definition | {"response": {"metric": "score", "goal": "maximize"}, "limits": {"errors": {"max": 5}}})
    host = project.host("one")
    assert host.verdict["sustained"]["held"] is False
    assert host.verdict["sustained"]["gave_way"]["at_s"] == float(host.table("soak.csv")[0]["t_s"])

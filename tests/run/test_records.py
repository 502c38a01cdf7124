"""What carries a sensor from task to task, and what its heartbeat adds."""

import os
import subprocess
import time
from dataclasses import replace

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from factorbench.analysis.study import Setup
from factorbench.commands import shipped
from factorbench.device import owner
from factorbench.device.agent import Lease
from factorbench.experiment.loading import Definition
from factorbench.experiment.parsing import parse
from factorbench.experiment.wiring import Wiring
from factorbench.jobs import Fault, Job, Output, Symptom, TrialFailed
from factorbench.results.inheritance import newest_result
from factorbench.results.store import HostFolder
from factorbench.run import heartbeat
from factorbench.run.inner.rate_searches import FinalRateSearch
from factorbench.run.records import Records
from factorbench.run.sensor import Sensor
from factorbench.run.state import Attempt, Current, SensorRun, Status
from factorbench.workloads.base import Site

EXPERIMENT = {
    "experiment": "kept",
    "workload": {"type": "command", "run": "serve --token Sealed-111", "ready": "up"},
    "traffic": {"type": "tcpreplay", "mbps": 10, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "factors": [{"name": "mask", "levels": ["010", 10, 0.5, True]}],
}


@pytest.fixture
def records(tmp_path):
    records = Records(tmp_path, print)
    experiment, folder = parse(EXPERIMENT, "vars.yml", tmp_path), HostFolder(tmp_path / "kept/run/pi")
    folder.path.mkdir(parents=True)
    leases = {"sensor": Lease("pi", "/state/sensor", "owner", False, "")}
    records.add(SensorRun(Sensor("pi", "owner", experiment, Wiring(), "", ("Sealed-111",), folder, leases)))
    return records


def test_a_trial_under_way_comes_back_as_it_was_and_no_file_shows_its_secret(records):
    with records.run("pi") as run:
        setups = [Setup(1, 1, "screen", 1, "A", {"mask": level}, 1) for level in ("010", 10, 0.5, True)]
        run.progress.queue = [FinalRateSearch(setup, "winner") for setup in setups]
        site = Site("eth0", "/state", "/files", "/scratch", setups[0].levels)
        traffic = run.sensor.experiment.traffic_at(site.levels).at_rate(123.5, 0.25)
        attempt = Attempt(
            site,
            traffic,
            Job(("serve", "Sealed-111")),
            failure=TrialFailed(Fault.GENERATOR, "no link", Symptom.NO_LINK),
        )
        run.progress.current = Current(run.progress.queue[0], {"mask": "010"}, attempt=attempt)

    back = records.peek("pi")
    assert repr(back.progress.queue) == repr(run.progress.queue)
    assert replace(back.attempt, failure=None) == replace(attempt, failure=None)
    assert vars(back.attempt.failure) == vars(attempt.failure)
    assert repr(back.attempt.traffic) == repr(traffic)
    assert not [file for file in records.folder.glob("factorbench-*") if b"Sealed-111" in file.read_bytes()]


@pytest.mark.parametrize("example", shipped.EXAMPLES)
def test_an_experiment_comes_back_as_it_was(records, example):
    host = {"inventory_hostname": "pi", "group_names": ["lab"], "groups": {"all": ["pi"]}, "line_pps_limit": 10**5}
    variables = host | {"vars_file": str(shipped.EXAMPLES[example]), "hostvars": {"localhost": {}}}
    loader = DataLoader()
    definition = Definition(variables, loader, Templar(loader), newest_result)
    definition.read()
    experiment = definition.load().experiment
    with records.run("pi") as run:
        run.sensor = replace(run.sensor, experiment=experiment)
    back = records.peek("pi").sensor.experiment
    assert dict(back) == dict(experiment)
    assert back.workload_variants() == experiment.workload_variants()
    assert back.traffic_variants() == experiment.traffic_variants()


def taken(command, stdin, *, as_root, seconds):
    return Output(0, '{"agent":"1","fault":"taken","error":"this run no longer holds the device"}\n')


@pytest.mark.parametrize(("silent_s", "status"), [(150, Status.MEASURING), (700, Status.LAPSED)])
def test_a_lease_that_is_gone_an_hour_into_a_soak_has_lapsed_only_if_the_heartbeat_had_stopped(
    records, silent_s, status
):
    run = records.peek("pi")
    run.progress.heard = time.time() - 3600
    run.heartbeat_file.touch()
    os.utime(run.heartbeat_file, (time.time() - silent_s,) * 2)
    heartbeat.beat(run, {"pi": taken}, 10)
    assert (time.time() - run.heartbeat_file.stat().st_mtime < silent_s) == (status is Status.MEASURING)
    assert run.note_lapse() == (status is Status.LAPSED)
    assert run.progress.status is status


def test_a_late_call_finds_its_ssh_on_a_kernel_that_lists_no_children(monkeypatch):
    read_text = owner.Path.read_text

    def without_children(path, **options):
        if path.name == "children":
            raise FileNotFoundError(path)
        return read_text(path, **options)

    monkeypatch.setattr(owner.Path, "read_text", without_children)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert child.pid in owner.children(os.getpid())
        assert owner.children(child.pid) == []

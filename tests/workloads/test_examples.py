"""The studies' experiment files, as a lab sensor and as boards would read them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from factorbench.analysis.design.budget import allocate
from factorbench.experiment.parsing import parse, study_of
from factorbench.experiment.schema import Experiment
from factorbench.jobs import Output
from factorbench.workloads.base import Site

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = ("interface", "capture", "suricata", "sniffers", "flow-memory", "inference", "own-workload")
NAMES += ("nginx", "softflowd")
GROUPS = {"lab": ["lab", "virtual"], "rpi": ["rpi"], "jetson": ["jetson"]}


def load(name, group="lab", **given):
    host = {"capture_interface": "eth0", "line_pps_limit": 1_488_095, "free_memory_kib": 7_000_000, "cpu_count": 6}
    values = DataLoader().load_from_file(str(EXAMPLES / f"{name}.yml"), trusted_as_template=True)
    variables = host | {"group_names": GROUPS[group]} | values | given
    keys = Templar(variables=variables).template({k: v for k, v in variables.items() if k in Experiment.model_fields})
    return parse(
        {key: value for key, value in json.loads(json.dumps(keys)).items() if value is not None}, name, EXAMPLES
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_short_run_is_short_and_the_full_one_is_longer(name):
    short, full = load(name), load(name, "jetson", full="true")
    assert allocate(study_of(short)).trials <= 60
    assert allocate(study_of(full)).trials > allocate(study_of(short)).trials or full.workload != short.workload


def test_the_inventory_chooses_netmap():
    assert [load(name, "rpi").traffic.type for name in ("interface", "capture")] == ["tcpreplay"] * 2
    assert [load(name, "rpi", netmap=True).traffic.type for name in ("interface", "capture")] == ["pktgen"] * 2
    assert [load("suricata", "rpi", netmap=netmap).traffic.netmap for netmap in (False, True)] == [False, True]


@pytest.mark.parametrize(
    ("group", "free", "most"),
    [("jetson", 7_000_000, 2_000_000), ("rpi", 7_000_000, 250_000), ("rpi", 400_000, 200_000)],
)
def test_the_capture_buffer_follows_the_board(group, free, most):
    assert load("capture", group, free_memory_kib=free).factors[0].span == (2000, most)


def test_jetsons_steer_to_every_core_but_the_first():
    assert [control.value for control in load("interface", "jetson").controls if control.hosts == "jetson"] == ["1-5"]


def test_the_sniffers_other_grid():
    variants = load("sniffers", by_count="true").traffic_variants()
    assert {(traffic.length, traffic.packets, traffic.mbps, traffic.seconds) for traffic in variants} == {
        (length, packets, 2, None) for length in (148, 724, 1448) for packets in (1000, 4000)
    }


def test_the_stand_in_model_gives_what_the_inference_example_judges_by():
    experiment = load("inference", "jetson")
    job = experiment.workload.job(Site("", "", str(EXAMPLES), "", {"batch": 4}))
    command = f"{job.argv[-1]} --seconds 0.1"
    env = {**job.env, "PATH": str(Path(sys.executable).parent)}
    stdout = subprocess.check_output(["/bin/sh", "-c", command], cwd=job.cwd, env=env, text=True)
    metrics = experiment.workload.metrics(Output(0, stdout), {})
    assert stdout.startswith("loaded\n")
    assert metrics.keys() == {experiment.response.metric, *experiment.limits}
    assert metrics["inferences_per_s"] * metrics["latency_ms"] == pytest.approx(4000)


def test_own_workload_fits_25_lines():
    assert len((EXAMPLES / "own-workload.yml").read_text().splitlines()) <= 25

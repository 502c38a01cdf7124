import shutil
from pathlib import Path

import dpkt
import pytest

from factorbench.experiment.parsing import parse
from factorbench.jobs import TrialFailed
from factorbench.workloads.base import Site
from factorbench.workloads.dumpcap import Dumpcap


def test_a_factor_swaps_it_with_tcpdump(tmp_path):
    values = {
        "experiment": "x",
        "workload": {"type": "tcpdump", "buffer_kib": 4097, "snaplen": 96, "filter": "udp"},
        "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 1},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "tool", "option": "type", "levels": ["tcpdump", "dumpcap"]}],
    }
    workload = parse(values, "vars.yml", tmp_path).workload_at({"tool": "dumpcap"})
    assert workload == Dumpcap(buffer_kib=4097, snaplen=96, filter="udp")
    assert workload.job(Site("eth0", "/s", "/f", "/t", {})).argv[-4:] == ("-B", "5", "-s", "96")


def test_it_writes_what_arrives_and_not_what_the_sensor_sends(bench):
    workload, site = Dumpcap(format="pcap", snaplen=64), bench.site()
    shutil.chown(site.scratch, "nobody")  # As below a login user's home, where dumpcap itself may not write.
    output = bench.run(workload, before=bench.send_from_sensor, site=site)
    assert workload.metrics(output, {}) == {"processed": 1000, "kernel_drops": 0}
    with Path(site.scratch, "trial.pcap").open("rb") as file:
        assert [len(frame) for _, frame in dpkt.pcap.Reader(file)] == [64] * 1000


def test_drops_are_counted(bench):
    workload = Dumpcap(buffer_kib=1024)
    metrics = workload.metrics(bench.run(workload, packets=50_000, pps=200_000, throttled=True), {})
    assert metrics["kernel_drops"] > 0
    assert 45_000 < metrics["processed"] + metrics["kernel_drops"] <= 50_000


def test_a_filter_is_not_read_by_the_shell(bench, tmp_path):
    workload = Dumpcap(filter=f'udp "$(touch {tmp_path}/ran)"')
    with pytest.raises(TrialFailed, match="valid capture filter"):
        workload.metrics(bench.run(workload), {})
    assert not (tmp_path / "ran").exists()

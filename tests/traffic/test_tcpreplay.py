import struct
from dataclasses import replace

import pytest

from factorbench.errors import FactorbenchError
from factorbench.jobs import TrialFailed
from factorbench.packets import files, generated
from factorbench.traffic.base import Port
from factorbench.traffic.tcpreplay import Tcpreplay


@pytest.fixture
def replay(routed, stock):
    def replay(traffic, stock=stock):
        (upload,) = traffic.uploads(stock)
        (stock.cache / upload.name).symlink_to(upload.source)
        job = traffic.job(Port(routed.link.near.interface, str(stock.cache), "", {}), stock)
        return traffic.metrics(routed.run("generator", *job.argv))

    return replay


@pytest.mark.parametrize("rate", [{"pps": 10_000}, {"mbps": 8}])
def test_it_loops_to_the_exact_count_and_is_paced(routed, replay, rate):
    def arrived():
        return int(routed.run("sensor1", "cat", "/sys/class/net/cap0/statistics/rx_packets").stdout)

    before = arrived()
    metrics = replay(Tcpreplay(**rate, seconds=0.45, size=100))
    assert metrics["sent"] == arrived() - before == 4500
    assert metrics["alerts_sent"] == 4
    assert metrics["rate_error_pct"] == pytest.approx(metrics["offered_pps"] / 100 - 100, abs=0.01)
    assert metrics["rate_error_pct"] < 1


def test_a_rate_beyond_the_generator_is_cut_off_and_reported(replay):
    metrics = replay(Tcpreplay(pps=1e9, seconds=0.5, size=60))
    assert metrics["rate_error_pct"] < -90


def test_frames_that_the_port_refuses_fail_the_trial(replay, stock):
    with pytest.raises(TrialFailed, match="could not send every frame"):
        replay(Tcpreplay(pps=1000, seconds=0.1, size=(1000, 1600)), replace(stock, mtu=9000))


@pytest.mark.parametrize(("pps", "preloads"), [(1000, False), (20_000, True)])
def test_a_capture_is_loaded_first_unless_a_trial_needs_only_a_little_of_it(stock, pps, preloads):
    assert (
        "--preload-pcap" in Tcpreplay(pps=pps, seconds=1).job(Port("eth0", "/files", "", {}), stock).argv
    ) == preloads


def test_versions_that_lose_their_pacing_are_refused_only_for_long_trials(stock):
    port = Port("eth0", "/files", "", {"tcpreplay": "tcpreplay version: 4.5.1 (build git:v4.5.1)"})
    assert "--limit=4000000" in Tcpreplay(pps=1e6, seconds=4).job(port, stock).argv
    with pytest.raises(FactorbenchError, match="lose their pacing"):
        Tcpreplay(pps=1e6, seconds=6).job(port, stock)


@pytest.mark.parametrize(("pace", "seconds"), [({}, 99), ({"pps": 50}, 2), ({"mbps": 0.01}, 8), ({"seconds": 7}, 7)])
def test_a_captures_length_whichever_way_it_is_paced(tmp_path, monkeypatch, pace, seconds):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    files.write(tmp_path / "slow.pcap", ((1_000_000 * number, b"\2" * 100) for number in range(100)))
    assert Tcpreplay(pcap=tmp_path / "slow.pcap", **pace).length_s() == pytest.approx(seconds)


def test_a_capture_on_the_generator_cannot_get_fresh_flows(stock):
    traffic = Tcpreplay(pcap="/elsewhere/site.pcap", seconds=5)
    assert not traffic.suited_to(tracks_flows=False).uploads(stock)
    with pytest.raises(FactorbenchError, match=r"lies on the generator.*fresh_flows: false"):
        traffic.suited_to(tracks_flows=True).uploads(replace(stock, reads_payloads=True))


@pytest.mark.parametrize("stated_length", [1500, 96], ids=["snap length", "sliced"])
def test_a_cut_capture_is_refused_only_for_a_workload_that_reads_payloads(stock, stated_length):
    whole = generated.generate(stock.cache, size=(1500, 1500), sources=1, seed=1).path
    records = (struct.pack("<4I", 0, 0, 96, stated_length) + frame[:96] for *_, frame in files.Reader(whole))
    (stock.cache / "cut.pcap").write_bytes(whole.read_bytes()[:24] + b"".join(records))
    traffic = Tcpreplay(pcap=stock.cache / "cut.pcap")
    assert traffic.uploads(stock)
    with pytest.raises(FactorbenchError, match=r"2,000 of the 2,000 packets .* cut by a snap length"):
        traffic.uploads(replace(stock, reads_payloads=True))

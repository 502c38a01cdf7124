import pytest

from factorbench.ledger import as_transmitted, exceeds_line, reconciled, taken_in
from factorbench.packets import files
from factorbench.packets.capture import Census
from factorbench.packets.replayable import prepare

NO_FRAMES = Census()
TCP = Census(10, {"mergeable": [10]})
HALF_LLDP = Census(10, {"unhandled": [5], "mergeable": [5]})
TRUNK = Census(10, {"unhandled": [1], "tagged_unhandled": [1], "mergeable": [9]})


@pytest.mark.parametrize(
    ("census", "received", "drops", "expected"),
    [
        pytest.param(HALF_LLDP, 1000, 500, (0, 1000), id="non-IP frames"),
        pytest.param(HALF_LLDP, 1000, 600, (100, 900), id="and a full backlog"),
        pytest.param(HALF_LLDP, 800, 600, (200, 800), id="and a full ring"),
        pytest.param(NO_FRAMES, 1000, 500, (500, 500), id="a full backlog alone"),
        pytest.param(NO_FRAMES, 1003, 3, (0, 1000), id="a switch's own LLDP"),
        pytest.param(None, 1000, 500, (500, 500), id="an unknown capture"),
    ],
)
def test_with_no_workload_only_real_drops_are_charged(census, received, drops, expected):
    counts = {"sent": 1000, "rx_packets": received, "nic_drops": drops}
    counts = reconciled(counts, census, captures=False, sees_all=False)
    assert (counts["nic_drops"], taken_in(counts)) == expected


@pytest.mark.parametrize(
    ("census", "measured", "expected"),
    [
        pytest.param(TCP, {"processed": 100, "delivered": 100}, (0, 0, 1000), id="merged"),
        pytest.param(None, {"processed": 100, "delivered": 100}, (0, 0, 1000), id="merged, of an unknown capture"),
        pytest.param(TCP, {"processed": 60, "kernel_drops": 30, "delivered": 100}, (0, 300, 600), id="and overloaded"),
        pytest.param(TCP, {"processed": 600, "delivered": 1000}, (0, 0, 600), id="a backlog is not merged"),
        pytest.param(TCP, {"processed": 900, "rx_packets": 900}, (0, 0, 900), id="nor is loss on the wire"),
        pytest.param(HALF_LLDP, {"processed": 900, "nic_drops": 100}, (100, 0, 900), id="nor a drop in the kernel"),
        pytest.param(NO_FRAMES, {"processed": 100, "delivered": 100}, (0, 0, 100), id="nor UDP"),
        pytest.param(TRUNK, {"processed": 200, "nic_drops": 100}, (0, 0, 1000), id="tagged non-IP frames too"),
        pytest.param(None, {"processed": 1000, "nic_drops": 100}, (0, 0, 1000), id="drops that were captured"),
    ],
)
def test_a_capture_is_counted_in_frames_on_the_wire(census, measured, expected):
    counts = {"sent": 1000, "rx_packets": 1000, "nic_drops": 0, "kernel_drops": 0} | measured
    counts = reconciled(counts, census, captures=True, sees_all=True)
    assert (counts["nic_drops"], counts["kernel_drops"], counts["processed"]) == expected


def test_what_a_filter_leaves_out_is_not_taken_for_merged():
    counts = {"sent": 1000, "rx_packets": 1000, "processed": 100, "delivered": 100}
    assert reconciled(counts, TCP, captures=True, sees_all=False) == counts


def test_only_what_left_the_port_was_sent():
    claimed = {"sent": 1000, "offered_pps": 500, "rate_error_pct": 0, "alerts_sent": 10}
    assert as_transmitted(claimed, 1003) == claimed
    assert as_transmitted(claimed, 800) == {"sent": 800, "offered_pps": 400, "rate_error_pct": -20, "alerts_sent": 8}


@pytest.mark.parametrize(
    ("pps", "size", "seconds", "impossible"),
    [(1_488_095, 60, 10, False), (1_600_000, 60, 10, True), (100_000, 1514, 10, True), (2e6, 60, 0.002, False)],
)
def test_a_claim_beyond_a_gigabit(pps, size, seconds, impossible):
    counts = {"sent": pps * seconds, "offered_pps": pps, "offered_mbps": pps * size * 8 / 1e6}
    assert exceeds_line(counts, 1000) == impossible


def test_a_real_capture_is_made_deliverable_and_its_odd_frames_are_counted(tmp_path):
    own, peer, nobody = "020000000009", "020000000001", "02fb0000000"
    tcp = f"0800 4500002800000000 4006 66ce 0a000001 0a000002 {'00' * 16} ebe2"
    before_and_after = [
        (f"{own} {peer} {tcp}", f"{nobody}2 {peer} {tcp}"),
        (f"{peer} {own} 81000005 {tcp}", f"{peer} {nobody}1 81000005 {tcp}"),
        (f"0180c200000e {peer} 88cc", f"{nobody}2 {peer} 88cc"),
        (f"0180c2000001 {peer} 8808", None),
        (f"{peer} 000000000000 0806", f"{peer} {nobody}1 0806"),
        (f"01000ccccccd {peer} 81000005 0032",) * 2,
    ]

    def frame(text):
        return bytes.fromhex(text).ljust(60, b"\0")

    files.write(tmp_path / "site.pcap", enumerate(frame(before) for before, _ in before_and_after))
    capture = prepare(tmp_path / "site.pcap", tmp_path, sensor_mac="02:00:00:00:00:09")
    assert [data for *_, data in files.Reader(capture.path)] == [frame(after) for _, after in before_and_after if after]
    assert [capture.census.most(kind, 50) for kind in ("unhandled", "tagged_unhandled", "mergeable")] == [20, 10, 20]
    assert prepare(tmp_path / "site.pcap", tmp_path, sensor_mac="02:00:00:00:00:09") == capture

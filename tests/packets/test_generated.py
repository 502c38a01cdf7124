import hashlib
from ipaddress import IPv4Address, IPv4Network

import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.errors import FactorbenchError
from factorbench.packets.generated import ALERT_MARKER, generate


def frames_of(capture):
    with capture.path.open("rb") as file:
        return [frame for _, frame in dpkt.pcap.Reader(file)]


@settings(derandomize=True, max_examples=10, deadline=None)
@given(low=st.integers(60, 200), spread=st.integers(0, 9), sources=st.integers(1, 300), every=st.integers(0, 12))
def test_rounds_and_alerts_carry_on_across_the_loop(tmp_path_factory, low, spread, sources, every):
    folder = tmp_path_factory.mktemp("generated")
    capture = generate(folder, size=(low, low + spread), sources=sources, seed=1, alert_every=every)
    frames = frames_of(capture)
    assert (capture.packets, capture.bytes) == (len(frames), sum(map(len, frames)))
    assert capture.packets >= 2000
    assert set(map(len, frames)) == set(range(low, low + spread + 1))
    looped = frames * 2
    addresses = [frame[26:30] for frame in looped]
    assert len(set(addresses)) == sources
    assert addresses[sources:] == addresses[:-sources]
    marked = [number for number, frame in enumerate(looped, 1) if ALERT_MARKER.lower() in frame.lower()]
    assert marked == (list(range(every, len(looped) + 1, every)) if every else [])


def test_checksums_and_addresses(tmp_path):
    for frame in frames_of(generate(tmp_path, size=(60, 9014), sources=7, seed=2, alert_every=3))[:300]:
        ethernet = dpkt.ethernet.Ethernet(frame)
        assert ethernet.dst[0] & 3 == ethernet.src[0] & 3 == 2
        assert IPv4Address(ethernet.ip.src) in IPv4Network("198.18.0.0/15")
        ethernet.ip.sum = ethernet.ip.udp.sum = 0  # dpkt then computes them.
        assert bytes(ethernet) == frame


def test_every_address_of_the_block_can_be_a_source(tmp_path):
    addresses = {frame[26:30] for frame in frames_of(generate(tmp_path, size=(60, 60), sources=131072, seed=1))}
    assert len(addresses) == 131072
    assert (min(addresses), max(addresses)) == (bytes([198, 18, 0, 0]), bytes([198, 19, 255, 255]))


def test_the_seed_decides_the_bytes(tmp_path):
    one, same, other = (
        generate(tmp_path / name, size=(60, 99), sources=2, seed=seed) for name, seed in (("a", 1), ("b", 1), ("a", -1))
    )
    assert hashlib.sha256(one.path.read_bytes()).hexdigest() == one.sha256 == same.sha256 != other.sha256


def test_the_cache_is_used_until_its_file_is_damaged(tmp_path):
    def make():
        return generate(tmp_path, size=(60, 60), sources=1, seed=1)

    first = make()
    inode = first.path.stat().st_ino
    assert make() == first
    assert first.path.stat().st_ino == inode
    first.path.write_bytes(b"torn")
    assert len(frames_of(make())) == first.packets


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"size": (59, 60)}, "from 60 to 9014"),
        ({"size": (60, 9015)}, "from 60 to 9014"),
        ({"size": (100, 99)}, "smaller first"),
        ({"sources": 0}, "0 sources"),
        ({"sources": 131073}, "131073 sources"),
        ({"alert_every": -1}, "alert_every"),
        ({"sources": 131072, "alert_every": 1001}, "multiple of the other"),
    ],
)
def test_refusals(tmp_path, change, cause):
    with pytest.raises(FactorbenchError, match=cause):
        generate(tmp_path, **{"size": (60, 60), "sources": 1, "seed": 1} | change)
    assert not list(tmp_path.iterdir())

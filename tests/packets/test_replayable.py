import gzip
import hashlib
import json
import os
import shutil
import struct
import subprocess
import tracemalloc
from itertools import pairwise

import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.errors import FactorbenchError
from factorbench.packets import files
from factorbench.packets.replayable import prepare

MACS = bytes.fromhex("020000000002 020000000001")
DOT1Q, QINQ = bytes.fromhex("81000005"), bytes.fromhex("88a80006 81000005")


def payload(size):
    return hashlib.shake_128().digest(size)


def ipv4(size, **fields):
    return bytes(dpkt.ip.IP(src=b"\xc6\x12\0\1", dst=b"\xc6\x12\0\2", p=253, id=7, data=payload(size), **fields))


def ipv6(size, first=253, extensions=b""):
    addresses = b"\xfd" + bytes(14) + b"\1\xfd" + bytes(14) + b"\2"
    return struct.pack("!IHBB", 6 << 28, len(extensions) + size, first, 64) + addresses + extensions + payload(size)


def ethernet(packet, tags=b""):
    return MACS + tags + (b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00") + packet


def pcap(packets, link=1, order="<", magic=0xA1B2C3D4, snap=262144, keep=None):
    records = (struct.pack(order + "4I", 9, 5000, len(p[:keep]), len(p)) + p[:keep] for p in packets)
    return struct.pack(order + "IHH8xII", magic, 2, 4, snap, link) + b"".join(records)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def pcapng(*interfaces, order="<"):
    """A section with one (link type, packets) per interface, timed in nanoseconds."""
    data = block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)
    for index, (link, packets) in enumerate(interfaces):
        data += block(1, struct.pack(order + "H2xIHHB3x4x", link, 262144, 9, 1, 9), order)
        for p in packets:
            data += block(6, struct.pack(order + "5I", index, 0, 3_000_007_000, len(p), len(p)) + p, order)
    return data


def records_of(capture):
    with capture.path.open("rb") as file:
        return list(dpkt.pcap.Reader(file))


def frames_of(capture):
    return [frame for _, frame in records_of(capture)]


@pytest.fixture
def prepared(tmp_path):
    def run(content, **options):
        source = tmp_path / "my capture.pcap"
        source.write_bytes(content)
        try:
            capture = prepare(source, tmp_path / "cache", **options)
        finally:
            assert source.read_bytes() == content
            assert not list(tmp_path.glob("cache/.*"))
        assert capture.sha256 == hashlib.sha256(capture.path.read_bytes()).hexdigest()
        assert (capture.path == source) == (not capture.notes)
        return capture

    return run


SMALL = ethernet(ipv4(30))
SOUND = [SMALL, ethernet(ipv4(1480)), ethernet(ipv4(1480), DOT1Q), ethernet(ipv6(1460)), MACS + b"\x88\xb5"]
FINE = {
    "little": pcap(SOUND),
    "big": pcap(SOUND, order=">"),
    "nanoseconds": pcap(SOUND, magic=0xA1B23C4D),
    "big nanoseconds": pcap(SOUND, order=">", magic=0xA1B23C4D),
    "pcapng": pcapng((1, SOUND)) + block(5, bytes(12)),
    "big pcapng": pcapng((1, SOUND[:2]), (1, SOUND[2:]), order=">"),
    "simple blocks": pcapng((1, [])) + b"".join(block(3, struct.pack("<I", len(p)) + p) for p in SOUND),
}
COOKED = struct.pack("!3H8sH", 0, 1, 6, bytes(8), 0x800) + ipv4(30)
COOKED2 = struct.pack("!HHIHBB8s", 0x86DD, 0, 1, 1, 0, 6, bytes(8)) + ipv6(30)
TYPED4, TYPED6 = SMALL[12:], ethernet(ipv6(30))[12:]
MENDED = {  # The file, a word of its note, and the frames that result from their type on.
    "gzip": (gzip.compress(pcap([SMALL])), "gzip", [TYPED4]),
    "cooked": (pcap([COOKED], link=113), "cooked", [TYPED4]),
    "cooked v2": (pcap([COOKED2], link=276), "cooked", [TYPED6]),
    "raw": (pcap([ipv4(30), ipv6(30)], link=101), "2 packets", [TYPED4, TYPED6]),
    "loopback": (pcap([b"\2\0\0\0" + ipv4(30)], link=0), "loopback", [TYPED4]),
    "mixed links": (pcapng((1, [SMALL]), (276, [COOKED2])), "Merged", [TYPED4, TYPED6]),
    "mixed orders": (pcapng((1, [SMALL])) + pcapng((1, [SMALL]), order=">"), "Merged", [TYPED4] * 2),
    "torn packet": (pcap([SMALL] * 2)[:-1], "middle of a packet", [TYPED4]),
    "torn header": (pcap([SMALL] * 2)[: -len(SMALL) - 1], "middle of a packet", [TYPED4]),
    "torn pcapng": (pcapng((1, [SMALL] * 2))[:-9], "middle of a packet", [TYPED4]),
    "snap length": (pcap([SMALL], keep=40), "snap length", [SMALL[12:40] + bytes(24)]),
    "snap length understated": (pcap([SMALL], snap=40), "stated lengths", [TYPED4]),
    "runts": (pcap([b"", SMALL[:13], MACS + DOT1Q, SMALL]), "Left out 3 packets", [TYPED4]),
    "crc": (pcap([SOUND[1] + b"crc!"]), "trailer", [SOUND[1][12:]]),
    "not ip": (pcap([MACS + b"\x88\xb5" + payload(3000)]), "Cut 1 packet ", [b"\x88\xb5" + payload(1500)]),
}
OVERSIZE = [
    ethernet(ipv4(2966)),
    ethernet(ipv4(2966, df=1), DOT1Q),
    ethernet(ipv4(2966), QINQ),
    ethernet(ipv6(2946)),
    ethernet(ipv6(60000), DOT1Q),
]


@pytest.mark.parametrize("name", FINE)
def test_a_sound_capture_is_used_as_it_is(prepared, name):
    capture = prepared(FINE[name])
    assert (capture.packets, capture.bytes, capture.notes) == (len(SOUND), sum(map(len, SOUND)), ())


@pytest.mark.parametrize("name", MENDED)
def test_a_copy_is_mended(prepared, name):
    content, word, expected = MENDED[name]
    capture = prepared(content)
    assert word in " ".join(capture.notes)
    assert [frame[12:] for frame in frames_of(capture)] == expected
    assert (capture.packets, capture.bytes) == (len(expected), sum(12 + len(frame) for frame in expected))


def test_times_survive_conversion(prepared):
    assert records_of(prepared(pcapng((113, [COOKED]))))[0][0] == pytest.approx(3.000007, abs=1e-8)
    assert records_of(prepared(pcap([COOKED], link=113, magic=0xA1B23C4D)))[0][0] == pytest.approx(9.000005, abs=1e-8)


@pytest.mark.parametrize("mtu", [576, 1500])
@pytest.mark.parametrize("tags", [b"", DOT1Q, QINQ])
@pytest.mark.parametrize(
    ("packet", "start", "more"),
    [(ipv4(4001, df=1), 0, 0), (ipv4(4001)[:2] + b"\0\0" + ipv4(4001)[4:], 0, 0), (ipv4(4001, mf=1, offset=9), 72, 1)],
    ids=["df", "no length", "already a fragment"],
)
def test_ipv4_fragments_reassemble(prepared, packet, start, more, tags, mtu):
    frames = frames_of(prepared(pcap([ethernet(packet, tags)]), mtu=mtu))
    whole = b""
    for frame in frames:
        assert frame.startswith(MACS + tags)
        assert len(frame) <= mtu + 14 + 4 * (tags == DOT1Q)
        raw = frame[14 + len(tags) :]
        ip = dpkt.ip.IP(raw)
        assert (dpkt.in_cksum(raw[:20]), ip.len, ip.df, ip.id, ip.p) == (0, len(raw), 0, 7, 253)
        assert (ip.offset * 8, ip.mf) == (start + len(whole), more or frame is not frames[-1])
        whole += raw[20:]
    assert whole == payload(4001)


@pytest.mark.parametrize(
    ("first", "extensions", "kept"),
    [(253, b"", 0), (0, bytes([253, 0, 1, 4, 0, 0, 0, 0]), 8), (44, bytes([253, 0, 0, 0, 0, 0, 0, 9]), 0)],
    ids=["plain", "hop by hop", "already a fragment"],
)
def test_ipv6_fragments_reassemble(prepared, first, extensions, kept):
    frames = frames_of(prepared(pcap([ethernet(ipv6(4001, first, extensions))])))
    whole, identifications = b"", set()
    for frame in frames:
        header = dpkt.ip6.IP6(frame[14:]).extension_hdrs[44]
        assert int.from_bytes(frame[18:20]) + 54 == len(frame) <= 1514
        assert (header.nxt, header.frag_off * 8, header.m_flag) == (253, len(whole), frame is not frames[-1])
        identifications.add(header.id)
        whole += frame[54 + kept + 8 :]
    assert whole == payload(4001)
    assert len(identifications) == 1


def test_a_jumbo_link_takes_jumbo_frames(prepared):
    assert prepared(pcap(OVERSIZE[:4]), mtu=9000).notes == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no packets"),
        (pcap([]), "no packets"),
        (pcap([SMALL])[:-1], "no packets.*middle of a packet"),
        (b"<!DOCTYPE html>", "not a pcap or pcapng.*DOCTYPE"),
        (pcap([SMALL], link=127), "link type 127"),
        (pcap([SMALL]) + b"\xff" * 99, "damaged: packet 2"),
        (pcapng((1, [SMALL])) + b"\xff" * 99, "damaged: the block at byte"),
        (b"\x1f\x8b" + bytes(30), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(prepared, content, cause):
    with pytest.raises(FactorbenchError, match=f"my capture.pcap: .*{cause}"):
        prepared(content)


def test_a_missing_file_a_folder_and_a_useless_cache(tmp_path):
    source = tmp_path / "a.pcap"
    with pytest.raises(FactorbenchError, match="No such file"):
        prepare(source, tmp_path)
    with pytest.raises(FactorbenchError, match="not a regular file"):
        prepare(tmp_path, tmp_path)
    source.write_bytes(pcap(SOUND))
    with pytest.raises(FactorbenchError, match="cannot write"):
        prepare(source, source / "cache")


@pytest.mark.parametrize("packets", [SOUND, OVERSIZE], ids=["sound", "converted"])
def test_a_capture_is_read_once_until_it_changes(tmp_path, monkeypatch, packets):
    source, cache = tmp_path / "a.pcap", tmp_path / "cache"
    source.write_bytes(pcap(packets))
    first = prepare(source, cache)
    with monkeypatch.context() as patch:
        patch.delattr(files, "Reader")
        assert prepare(source, cache) == first
    source.write_bytes(pcap(packets * 2))
    assert prepare(source, cache).packets == 2 * first.packets
    assert len(list(cache.glob("*.pcap"))) == bool(first.notes)


def test_memory_does_not_grow_with_the_file(tmp_path):
    source = tmp_path / "a.pcap"
    source.write_bytes(pcap([OVERSIZE[-1]] * 400))
    tracemalloc.start()
    prepare(source, tmp_path / "cache")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < source.stat().st_size / 5


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    content=st.sampled_from([FINE["pcapng"], MENDED["gzip"][0], *(pcap([frame]) for frame in OVERSIZE[:4])]),
    damage=st.dictionaries(st.integers(0, 110), st.integers(0, 255), max_size=4),
    end=st.none() | st.integers(0, 200),
)
def test_a_damaged_file_is_refused_or_made_sound(tmp_path_factory, content, damage, end):
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "a").write_bytes(bytes(damage.get(at, byte) for at, byte in enumerate(content[:end])))
    try:
        capture = prepare(folder / "a", folder)
    except FactorbenchError as error:
        assert "read back" not in str(error)
    else:
        assert capture.packets == sum(14 <= len(frame) <= 1518 for *_, frame in files.Reader(capture.path)) > 0


REPLAY = """
set -e
ip link add out type veth peer name in
for side in out in; do ip link set $side addrgenmode none; ip link set $side up; done
for file; do
    tcpreplay --topspeed --intf1 out "$file" >&2
    ip -json -stats link show in
done
"""


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("tcpreplay"), reason="needs root and tcpreplay")
def test_tcpreplay_sends_every_prepared_capture_whole(tmp_path):
    contents = [*FINE.values(), *(content for content, _, _ in MENDED.values()), pcap([SMALL, *OVERSIZE, SMALL])]
    captures = []
    for number, content in enumerate(contents):
        source = tmp_path / f"{number}.pcap"
        source.write_bytes(content)
        captures.append(prepare(source, tmp_path / "cache"))
    command = ["unshare", "--net", "sh", "-c", REPLAY, "sh", *(capture.path for capture in captures), source]
    replay = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert replay.returncode == 0, replay.stderr
    totals = [
        {"packets": 0, "bytes": 0},
        *(json.loads(line)[0]["stats64"]["rx"] for line in replay.stdout.splitlines()),
    ]
    *received, unprepared = ((b["packets"] - a["packets"], b["bytes"] - a["bytes"]) for a, b in pairwise(totals))
    assert received == [(capture.packets, capture.bytes) for capture in captures]
    assert len(OVERSIZE[0]) == 3000
    assert unprepared[0] <= 2

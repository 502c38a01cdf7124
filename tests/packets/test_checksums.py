"""Captures made with offloads on. dpkt builds what the wire carried, and the copy must be just that."""

import struct

import dpkt
import pytest

from factorbench.packets import files
from factorbench.packets.replayable import prepare

MACS = bytes.fromhex("020000000002 020000000001")
V4, V6 = (b"\xc6\x12\0\1", b"\xc6\x12\0\2"), (b"\xfd" + bytes(14) + b"\1", b"\xfd" + bytes(14) + b"\2")
TUNNEL = (b"\x0a\0\0\1", b"\x0a\0\0\2")


def tcp(data=b"odd", **fields):
    return dpkt.tcp.TCP(**{"sport": 40000, "dport": 80, "flags": 0x18, "seq": 2**32 - 2000, "data": data} | fields)


def udp(data=b"odd", dport=53):
    return dpkt.udp.UDP(sport=40000, dport=dport, ulen=8 + len(data), data=data)


def ip(ends, segment, protocol=None, **fields):
    protocol = protocol or (6 if isinstance(segment, dpkt.tcp.TCP) else 17)
    if len(ends[0]) == 4:
        return bytes(dpkt.ip.IP(src=ends[0], dst=ends[1], p=protocol, data=segment, **fields))
    return bytes(dpkt.ip6.IP6(src=ends[0], dst=ends[1], nxt=protocol, p=protocol, plen=len(segment), data=segment))


def typed(packet):
    return (b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00") + packet


def plain(packet):
    return MACS + typed(packet)


CARRIERS = {
    "plain": plain,
    "two tags": lambda p: MACS + bytes.fromhex("88a80006 81000005") + typed(p),
    "mpls": lambda p: MACS + bytes.fromhex("8847 00001040 00002140") + p,
    "pppoe": lambda p: MACS + struct.pack("!HH3H", 0x8864, 0x1100, 1, len(p) + 2, 0x57 if p[0] >> 4 == 6 else 0x21) + p,
    "ip in ip": lambda p: plain(ip(TUNNEL, p, 41 if p[0] >> 4 == 6 else 4)),
    "gre": lambda p: plain(ip(TUNNEL, b"\x20\0" + typed(p)[:2] + b"key!" + p, 47)),
    "erspan": lambda p: plain(ip(TUNNEL, b"\x10\0\x88\xbe" + bytes(12) + plain(p), 47)),
    "vxlan": lambda p: plain(ip(TUNNEL, udp(b"\x08" + bytes(7) + plain(p), 4789))),
    "geneve": lambda p: plain(ip(TUNNEL, udp(b"\1\0\x65\x58" + bytes(8) + plain(p), 6081))),
}


def put(packet, at, number):
    return packet[:at] + number.to_bytes(2) + packet[at + 2 :]


def unfinished(ends, segment, with_length=True):
    packet, is_tcp = ip(ends, segment), isinstance(segment, dpkt.tcp.TCP)
    pseudo_header = b"".join(ends) + struct.pack("!2H", 6 if is_tcp else 17, len(segment) if with_length else 0)
    return put(packet, len(packet) - len(segment) + (16 if is_tcp else 6), 0xFFFF - dpkt.in_cksum(pseudo_header))


@pytest.fixture
def copied(tmp_path):
    def run(*frames):
        files.write(tmp_path / "in.pcap", enumerate(frames))
        return [frame for *_, frame in files.Reader(prepare(tmp_path / "in.pcap", tmp_path).path)]

    return run


@pytest.mark.parametrize("carrier", CARRIERS)
def test_checksums_left_to_the_card_are_finished(copied, carrier):
    carry, kinds = CARRIERS[carrier], [(ends, make) for ends in (V4, V6) for make in (tcp, udp)]
    captured = [carry(unfinished(ends, make())) for ends, make in kinds]
    assert copied(*captured) == [carry(ip(ends, make())) for ends, make in kinds] != captured


def test_a_segment_with_no_length_and_no_header_checksum_gets_both(copied):
    captured = put(put(unfinished(V4, tcp(), with_length=False), 2, 0), 10, 0)
    assert copied(plain(captured)) == [plain(ip(V4, tcp()))]


def test_what_was_corrupt_on_the_wire_or_had_no_checksum_stays(copied):
    frames = [plain(ip(V4, tcp()))] * 3 + [plain(ip(V4, tcp(sum=0xBAD))), plain(put(ip(V4, udp()), 26, 0))]
    assert copied(*frames) == frames


def test_a_sender_whose_checksums_are_all_wrong_is_mended_whatever_they_are(copied):
    assert copied(*(plain(ip(V4, tcp(sum=n))) for n in (1, 2, 3))) == [plain(ip(V4, tcp()))] * 3


def test_a_datagram_is_mended_before_it_is_split(copied):
    fragments = copied(plain(unfinished(V4, udp(bytes(range(250)) * 12))))
    assert b"".join(frame[34:] for frame in fragments) == ip(V4, udp(bytes(range(250)) * 12))[20:]


@pytest.mark.parametrize("size", [4000, 70_000])
def test_merged_segments_are_sent_as_the_segments_that_they_were(copied, size):
    data = bytes(range(250)) * (size // 250)
    merged = put(ip(V4, tcp(b"", flags=0x19)), 2, 0) + data
    expected = [
        ip(V4, tcp(data[at : at + 1460], seq=(at - 2000) % 2**32, flags=0x10 if at + 1460 < size else 0x19), id=number)
        for number, at in enumerate(range(0, size, 1460))
    ]
    assert copied(plain(merged)) == list(map(plain, expected))

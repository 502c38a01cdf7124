import struct
from ipaddress import ip_address

import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.packets import files
from factorbench.packets.fresh_flows import unroll
from factorbench.packets.ports import named_in
from factorbench.packets.replayable import prepare

MACS = bytes.fromhex("020000000002 020000000001")
V4, V6 = ("192.168.0.1", "192.168.255.254"), ("fd00::1", "fd00::2")
SYN, ACK, FIN = dpkt.tcp.TH_SYN, dpkt.tcp.TH_ACK, dpkt.tcp.TH_FIN


def frame(ends, segment, tags=b""):
    source, destination = (ip_address(end).packed for end in ends)
    protocol = 6 if isinstance(segment, dpkt.tcp.TCP) else 17
    if len(source) == 4:
        return MACS + tags + b"\x08\x00" + bytes(dpkt.ip.IP(src=source, dst=destination, p=protocol, data=segment))
    ip = dpkt.ip6.IP6(src=source, dst=destination, nxt=protocol, p=protocol, plen=len(segment), data=segment)
    return MACS + tags + b"\x86\xdd" + bytes(ip)


def udp(sport, dport):
    return dpkt.udp.UDP(sport=sport, dport=dport, ulen=11, data=b"odd")


def connection(ends, port, tags=b"", server_port=80, last=FIN):
    sack = struct.pack("!4B2I", 1, 1, 5, 10, 2**32 - 5, 9)
    return [
        frame(ends, dpkt.tcp.TCP(sport=port, dport=server_port, flags=SYN, seq=2**32 - 9, ack=0), tags),
        frame(ends[::-1], dpkt.tcp.TCP(sport=server_port, dport=port, flags=SYN | ACK, seq=7, ack=2**32 - 8), tags),
        frame(ends[::-1], dpkt.tcp.TCP(sport=server_port, dport=port, flags=ACK | last, off=8, opts=sack), tags),
    ]


def passes(folder, frames, wanted, rules=""):
    files.write(folder / "in.pcap", ((1000 * number, frame) for number, frame in enumerate(frames)))
    capture = unroll(prepare(folder / "in.pcap", folder), folder, wanted * len(frames), named_in([rules]))
    records = [(time, data) for _, time, _, data in files.Reader(capture.path)]
    assert (len(records), sum(len(data) for _, data in records)) == (capture.packets, capture.bytes)
    assert len(frames) == 1 or [time for time, _ in records] == list(range(0, 1000 * len(records), 1000))
    return capture, [[data for _, data in records[at : at + len(frames)]] for at in range(0, len(records), len(frames))]


def has_right_checksum(data):
    ip = dpkt.ethernet.Ethernet(data).data
    return dpkt.in_cksum(ip.src + ip.dst + struct.pack("!2H", ip.p, len(ip.data)) + data[-len(ip.data) :]) == 0


@pytest.mark.parametrize(("ends", "tags"), [(V4, b""), (V6, b""), (V4, bytes.fromhex("81000005"))])
def test_each_pass_has_other_clients_ports_and_the_same_addresses(tmp_path, ends, tags):
    frames = [*connection(ends, 65534, tags), *connection(ends, 2000, tags, 8080), *connection(ends, 65535, tags)]
    frames += [frame(ends, udp(40000, 53), tags), frame(ends[::-1], udp(53, 40000), tags)]
    capture, written = passes(tmp_path, frames, 5)
    assert (written[0], len(written), capture.notes) == (frames, 10, ())
    flows, incarnations = set(), set()
    for later in written:
        ips = [dpkt.ethernet.Ethernet(data).data for data in later]
        assert all(map(has_right_checksum, later))
        assert {ip.src for ip in ips} == {ip_address(end).packed for end in ends}
        for at, server_port in ((0, 80), (3, 8080), (6, 80)):
            syn, answer, last = (ip.data for ip in ips[at : at + 3])
            assert (syn.dport, answer.sport, answer.dport, last.dport) == (server_port, server_port, *[syn.sport] * 2)
            assert (syn.ack, answer.ack) == (0, (syn.seq + 1) % 2**32)
            assert struct.unpack("!4x2I", last.opts) == ((syn.seq + 4) % 2**32, (syn.seq + 18) % 2**32)
            flows.add((syn.sport, server_port))
            incarnations.add((syn.sport, server_port, syn.seq))
        assert (ips[9].data.dport, ips[10].data.dport) == (53, ips[9].data.sport)
        flows.add((ips[9].data.sport, 53))
    assert (len(flows), len(incarnations)) == (4 * 5, 3 * 10)


def test_frames_with_no_client_stay_as_they_are(tmp_path):
    frames = [MACS + b"\x08\x06" + bytes(46), MACS + b"\x88\xcc" + bytes(46), frame(V4, udp(123, 123))]
    assert passes(tmp_path, frames, 2)[1] == [frames] * 4


def test_udp_without_a_checksum_gets_none(tmp_path):
    bare = frame(V4, udp(40000, 53))
    _, written = passes(tmp_path, [bare[:40] + bytes(2) + bare[42:]], 2)
    assert written[1] != written[0]
    assert written[1][0][40:42] == bytes(2)


def segments_of(written):
    return [[dpkt.ethernet.Ethernet(data).data.data for data in later] for later in written]


@pytest.mark.parametrize("server", [5060, 7777, 50000])
@pytest.mark.parametrize("is_reply", [False, True])
def test_a_servers_port_stays_though_its_clients_are_lower(tmp_path, server, is_reply):
    frames = [frame(V4[::-1], udp(server, n)) if is_reply else frame(V4, udp(n, server)) for n in (1030, 1031)]
    pairs = {
        frozenset((each.sport, each.dport)) for later in segments_of(passes(tmp_path, frames, 4)[1]) for each in later
    }
    assert len(pairs) == 2 * 4 and all(server in pair for pair in pairs)


@pytest.mark.parametrize(
    ("rules", "port", "allowed"),
    [
        ("", 20, {20}),
        ("alert tcp any 40000 -> any any (sid:1;)", 40000, {40000}),
        ("alert tcp any 40001 -> any any (sid:1;)", 40000, set(range(65536)) - {40001}),
        ("alert tcp [10.0.0.1, 10.0.0.2] any -> any [80, 1025:1040] (sid:1;)", 1039, set(range(1025, 1041))),
        ("alert tcp any !:5000 <> any any (sid:1;)", 4999, set(range(1024, 5001))),
        ('vars:\n  port-groups:\n    MY_PORTS: "[81,3000:3009]"', 3008, set(range(3000, 3010))),
    ],
    ids=["privileged", "named", "another named", "range", "open range", "variable"],
)
def test_a_clients_port_changes_only_for_one_that_the_rules_treat_alike(tmp_path, rules, port, allowed):
    _, written = passes(tmp_path, connection(V4, port, last=dpkt.tcp.TH_RST), 5, rules)
    ports = {later[0].sport for later in segments_of(written)}
    assert ports <= allowed and len(ports) == min(5, len(allowed))


def test_a_probe_keeps_the_sequence_number_that_scan_rules_look_for(tmp_path):
    _, written = passes(tmp_path, [frame(V4, dpkt.tcp.TCP(sport=40000, dport=22, flags=SYN, seq=0))], 3)
    assert {later[0].seq for later in segments_of(written)} == {0}


def test_flows_in_a_tunnel_are_renewed_and_the_tunnel_is_not(tmp_path):
    def in_vxlan(inner):
        return frame(V4, dpkt.udp.UDP(sport=50000, dport=4789, ulen=16 + len(inner), data=b"\x08" + bytes(7) + inner))

    _, written = passes(tmp_path, [in_vxlan(inner) for inner in connection(V6, 40000)], 3)
    outer = [later[0] for later in segments_of(written)]
    assert {each.sport for each in outer} == {50000}
    assert len({dpkt.ethernet.Ethernet(each.data[8:]).data.data.sport for each in outer}) == 3
    assert all(has_right_checksum(data) and has_right_checksum(data[50:]) for later in written for data in later)


def test_a_connection_left_open_is_reset_before_its_ports_recur(tmp_path):
    files.write(tmp_path / "in.pcap", enumerate(connection(V4, 40000, last=0)))
    capture = unroll(prepare(tmp_path / "in.pcap", tmp_path), tmp_path)
    syn, _, _, reset = segments_of([[data for *_, data in files.Reader(capture.path)][-4:]])[0]
    assert (reset.sport, reset.flags, reset.seq) == (syn.sport, dpkt.tcp.TH_RST, (syn.seq + 1) % 2**32)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([*connection(V4, 40000), *connection(V6, 40000)]), st.integers(14, 90), st.binary(max_size=30))
def test_a_damaged_frame_keeps_its_length_and_spares_its_neighbour(tmp_path_factory, sound, cut, rest):
    neighbour = MACS + b"\x88\xb5" + bytes(46)
    _, written = passes(tmp_path_factory.mktemp("flows"), [sound[:cut] + rest, neighbour], 2)
    assert {(len(first), second) for first, second in written} == {(len(sound[:cut] + rest), neighbour)}

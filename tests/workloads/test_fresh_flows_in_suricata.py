import subprocess
from ipaddress import IPv4Address

import dpkt
import pytest

from factorbench.jobs import Output
from factorbench.packets import files
from factorbench.packets.ports import named_in
from factorbench.traffic.base import CaptureOptions, Port
from factorbench.traffic.tcpreplay import Tcpreplay
from factorbench.workloads.suricata import Suricata

MACS = bytes.fromhex("020000000002 020000000001")
# One step from the edge of $HOME_NET, and a server that a rule names by its address.
CLIENT, SERVER = IPv4Address("192.168.0.1").packed, IPv4Address("203.0.113.7").packed
RULES = """\
alert http $HOME_NET any -> 203.0.113.7 80 (flow:established,to_server; http.uri; content:"/bad"; sid:1;)
alert http 203.0.113.7 80 -> $HOME_NET any (flow:established,to_client; file.data; content:"secret"; sid:2;)
alert dns $HOME_NET any -> 203.0.113.7 53 (dns.query; content:"bad.test"; sid:3;)
"""


def frame(segment, outward):
    source, destination = (CLIENT, SERVER) if outward else (SERVER, CLIENT)
    protocol = 6 if isinstance(segment, dpkt.tcp.TCP) else 17
    return MACS + b"\x08\x00" + bytes(dpkt.ip.IP(src=source, dst=destination, p=protocol, data=segment))


def exchanges(port):
    request = b"GET /bad HTTP/1.1\r\nHost: bad.test\r\n\r\n"
    response = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret"
    steps = [(1, 0x02, b""), (0, 0x12, b""), (1, 0x10, b""), (1, 0x18, request), (0, 0x18, response)]
    ports, sequence = (80, port), [5000 * port, 1000 * port]
    for side, flags, data in [*steps, (1, 0x11, b""), (0, 0x11, b""), (1, 0x10, b"")]:
        numbers = {"seq": sequence[side], "ack": sequence[1 - side] if flags & 0x10 else 0}
        yield frame(dpkt.tcp.TCP(sport=ports[side], dport=ports[1 - side], flags=flags, data=data, **numbers), side)
        sequence[side] += len(data) + bool(flags & 0x03)
    for side in (1, 0):
        dns = bytes(dpkt.dns.DNS(id=port, op=0x100 if side else 0x8180, qd=[dpkt.dns.DNS.Q(name="bad.test")]))
        ports = (53, port)
        yield frame(dpkt.udp.UDP(sport=ports[side], dport=ports[1 - side], ulen=8 + len(dns), data=dns), side)
    yield MACS + b"\x08\x06" + bytes(dpkt.arp.ARP()).ljust(46, b"\0")


@pytest.mark.parametrize("sized_for_passes", [10, 2], ids=["new ports throughout", "ports come round again"])
def test_ten_passes_give_ten_times_the_alerts(bench, tmp_path, monkeypatch, sized_for_passes):
    pcap, rules = tmp_path / "site.pcap", tmp_path / "site.rules"
    packets, _ = files.write(pcap, enumerate(frame for port in range(50_000, 50_040) for frame in exchanges(port)))
    rules.write_text(RULES)
    workload = Suricata(rules=[rules], ring_size=5000)
    (tmp_path / "offline.yaml").write_text(*workload.job(bench.site()).write.values())
    offline = ["suricata", "-c", "offline.yaml", "-S", rules, "-r", pcap, "-l", ".", "--runmode", "single"]
    subprocess.run(offline, cwd=tmp_path, check=True, capture_output=True)
    once = len((tmp_path / "factorbench-alerts.log").read_text().splitlines())
    assert once == 3 * 40

    traffic = Tcpreplay(pcap=pcap, pps=5 * packets, seconds=2).suited_to(tracks_flows=workload.TRACKS_FLOWS)
    options, sent = CaptureOptions(tmp_path, seed=1, mtu=1500, most_packets=sized_for_passes * packets), {}
    (upload,) = traffic.uploads(options)
    (tmp_path / upload.name).symlink_to(upload.source)

    def send(*_):
        job = traffic.job(Port("to-sensor1", str(tmp_path), "", {}), options)
        done = subprocess.run(bench.on("generator", *job.argv), capture_output=True, text=True, check=True)
        sent.update(traffic.metrics(Output(0, done.stdout, done.stderr)))

    monkeypatch.setattr(bench, "send", send)
    metrics = workload.metrics(bench.run(workload), sent)
    assert metrics["processed"] == sent["sent"] == 10 * packets
    assert metrics["alerts"] == pytest.approx(10 * once, rel=0.02)


def test_the_ports_of_its_rules_and_of_its_configuration_are_known(tmp_path):
    (tmp_path / "site.rules").write_text("alert tcp any 1024:5000 -> any $HTTP_PORTS (sid:1;)\n")
    workload = Suricata(rules=[tmp_path / "site.rules"], set={"vars.port-groups.HTTP_PORTS": "[80,40080]"})
    assert {(1024, 5000), (40080, 40080), (1521, 1521)} <= set(named_in(workload.rule_texts()))

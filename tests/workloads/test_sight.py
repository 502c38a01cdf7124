"""What a workload is found to see, with the real Suricata reading a capture."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import dpkt
import pytest

from factorbench.errors import FactorbenchError
from factorbench.jobs import Output
from factorbench.packets import files, generated, heads
from factorbench.workloads.base import Site
from factorbench.workloads.dumpcap import Dumpcap
from factorbench.workloads.sight import Sight, Signature
from factorbench.workloads.suricata import Suricata
from factorbench.workloads.tcpdump import Tcpdump

STOCK = Path("/etc/suricata/suricata.yaml")
BODY_LIMIT = "app-layer.protocols.http.libhtp.default-config.response-body-limit"
DOWNLOADS = 6
RULES = 'alert http any any -> any any (msg:"deep"; flow:established,to_client; file.data; content:"MARKER"; sid:7;)\n'


def download(number, body):
    ends = [(bytes([192, 168, 1, 1 + number]), 30000 + number), (bytes([203, 0, 113, 9]), 80)]
    sequence = [1000, 5000]

    def frame(side, flags, data=b""):
        (source, sport), (target, dport) = ends[side], ends[1 - side]
        ack = sequence[1 - side] if flags & dpkt.tcp.TH_ACK else 0
        tcp = dpkt.tcp.TCP(sport=sport, dport=dport, seq=sequence[side], ack=ack, flags=flags, data=data)
        sequence[side] += len(data) + bool(flags & 0x03)
        return bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(src=source, dst=target, p=6, data=tcp)))

    yield from (frame(0, 0x02), frame(1, 0x12), frame(0, 0x10))
    yield frame(0, 0x18, b"GET /file HTTP/1.1\r\nHost: example.test\r\n\r\n")
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body
    for start in range(0, len(answer), 1400):
        yield from (frame(1, 0x18, answer[start : start + 1400]), frame(0, 0x10))
    yield from (frame(0, 0x11), frame(1, 0x11), frame(0, 0x10))


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """The output of a pass over downloads that each have a marker 60 kB into the body."""
    folder = tmp_path_factory.mktemp("offline")
    bodies = (bytes(random.Random(n).choices(b"abcdefgh", k=60_000)) + b"MARKER" for n in range(DOWNLOADS))
    frames = [frame for number, body in enumerate(bodies) for frame in download(number, body)]
    packets, _ = files.write(folder / "site.pcap", ((1000 * n, frame) for n, frame in enumerate(frames)))
    (folder / "site.rules").write_text(RULES)

    def output(**options):
        workload, trial = Suricata(**{"rules": [folder / "site.rules"]} | options), tmp_path_factory.mktemp("trial")
        for upload in workload.uploads():
            (copy := trial / "files" / upload.name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if upload.source.is_dir() else shutil.copy)(upload.source, copy)
        (trial / "scratch").mkdir()
        site = Site("cap0", "", str(trial / "files"), str(trial / "scratch"), {})
        job = workload.offline_job(site, str(folder / "site.pcap"), packets)
        for path, text in job.write.items():
            Path(path).write_text(text)
        done = subprocess.run(job.argv, cwd=job.cwd, env=os.environ | job.env, capture_output=True, text=True)
        left = {path.name: path.read_text() for path in map(Path, job.read) if path.exists()}
        return Output(done.returncode, done.stdout, done.stderr, left)

    return output


@pytest.fixture(scope="module")
def stock(offline):
    return Suricata().sight_in(offline(config=STOCK))


@pytest.mark.lab
def test_with_no_config_it_inspects_as_deeply_as_the_stock_file(offline, stock):
    own = Suricata().sight_in(offline())
    assert stock.amounts["alerts"] == {"sid 7": DOWNLOADS}
    assert {name for name, share in own.shares(stock).items() if share != 1} == {"lines in its logs"}


@pytest.mark.lab
@pytest.mark.parametrize(
    ("keys", "missed"),
    [
        ({"stream.reassembly.depth": "4kb"}, "6 of 6 alerts (sid 7)"),
        ({BODY_LIMIT: "8kb"}, "bytes of bodies and files"),
        ({"app-layer.protocols.http.enabled": "detection-only"}, "6 of 6 transactions (http)"),
        ({"stream.reassembly.depth": "4kb", "stream.bypass": "yes"}, "bytes of"),
        ({"stream.reassembly.memcap": "30kb", "stream.reassembly.segment-prealloc": 8}, "alerts"),
        ({"outputs.1.eve-log.enabled": "no"}, "lines in its logs"),
        ({"af-packet.0.bpf-filter": "not host 192.168.1.1"}, "1 of 6 sessions (http)"),
    ],
)
def test_each_way_to_go_blind_shows_and_is_named(offline, stock, keys, missed):
    assert Suricata(set=keys).sight_options() != Suricata().sight_options()
    sight = Suricata().sight_in(offline(config=STOCK, set=keys))
    assert min(sight.shares(stock).values()) < 0.9
    assert missed in "; ".join(sight.missed(stock))


@pytest.mark.lab
def test_a_harmless_key_that_is_not_known_as_one_sees_as_much(offline, stock):
    sight = Suricata().sight_in(offline(config=STOCK, set={"flow.hash-size": 4096}))
    assert set(sight.shares(stock).values()) == {1}


def test_keys_that_only_share_out_the_work_need_no_pass_of_their_own():
    tuned = Suricata(runmode="autofp", threads=3, ring_size=9, detect_profile="low", set={"mpm-algo": "ac"})
    assert tuned.sight_options() == Suricata().sight_options()


@pytest.mark.lab
def test_rules_find_their_data_files_and_those_refused_are_named(offline, tmp_path):
    (tmp_path / "rules/sets").mkdir(parents=True)
    (tmp_path / "rules/sets/hosts").write_text("ZXhhbXBsZS50ZXN0\n")
    (tmp_path / "hashes.txt").write_text("0123456789abcdef0123456789abcdef\n")
    (tmp_path / "rules/a.rules").write_text(
        "alert http any any -> any any (http.host; dataset:isset,hosts,type string,state sets/hosts; sid:1;)\n"
        "alert http any any -> any any (filemd5:!../hashes.txt; noalert; sid:2;)\n"
        "alert http any any -> any any (filemd5:absent.txt; sid:3000000001;)\n"
        'alert ip any any -> any any (msg:"a; lua:no.lua;"; nonsense; sid:4;)\n'
    )
    before = (tmp_path / "rules/sets/hosts").stat().st_mtime_ns
    output = offline(rules=[tmp_path / "rules/a.rules"])
    assert Suricata().alerts(output) == {"1": DOWNLOADS}
    [remark] = Suricata().remarks(output)
    assert remark.startswith("Suricata refused 2 of 4 rules: sid 3000000001, 4. Of sid 3000000001 it said: ")
    assert "absent.txt: No such file" in remark
    assert (tmp_path / "rules/sets/hosts").stat().st_mtime_ns == before


def test_two_data_files_of_one_name_are_refused(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "list").write_text(folder)
        (tmp_path / folder / "x.rules").write_text("alert http any any -> any any (filemd5:list; sid:1;)")
    with pytest.raises(FactorbenchError, match=r"a/list and .*b/list 'list'"):
        Suricata(rules=[tmp_path / "a", tmp_path / "b"]).uploads()


def test_more_of_one_signature_does_not_make_up_for_another():
    baseline, other = Sight({"alerts": {"a": 90, "b": 10}}), Sight({"alerts": {"a": 500}})
    assert (other.shares(baseline), list(other.missed(baseline))) == ({"alerts": 0.9}, ["10 of 100 alerts (b)"])


def test_alerts_are_expected_where_they_lie_in_the_capture():
    sight = Sight({}, 1000, {"early": Signature("", [(100, 2)]), "late": Signature("", [(900, 1)])})
    assert sight.expected_alerts(2500) == {"early": 6, "late": 2}


@pytest.mark.parametrize("tool", [Tcpdump, Dumpcap])
def test_a_capture_tool_sees_the_bytes_that_it_keeps(tmp_path, tool):
    capture = generated.generate(tmp_path, size=(1000, 1000), sources=1, seed=1)
    whole = tool().sight_of(capture)
    assert [tool(snaplen=n).sight_of(capture).shares(whole) for n in (128, 1000)] == [{"bytes": 0.128}, {"bytes": 1}]


def test_a_snap_length_cuts_merged_packets_and_a_filter_whole_ones():
    merged = {"sent": 1000, "merged": 900, "offered_pps": 1000, "offered_mbps": 8}
    assert (Tcpdump(snaplen=2000).share_taken(merged), Tcpdump().share_taken(merged)) == (0.2, 1)
    assert Tcpdump(filter="udp").share_taken({"sent": 1000, "processed": 200, "kernel_drops": 100}) == 0.3


def test_a_lowered_memcap_has_less_room_and_a_raised_one_has_not():
    lower, higher = (Suricata(set={"flow.memcap": size}) for size in ("1mb", "1gb"))
    assert (lower.has_less_room_than(Suricata()), higher.has_less_room_than(Suricata())) == (True, False)


def test_only_the_head_of_a_large_capture_is_read(tmp_path, monkeypatch):
    capture = generated.generate(tmp_path, size=(1000, 1000), sources=1, seed=1)
    monkeypatch.setattr(heads, "MOST_BYTES", 10_500)
    head = heads.head(capture, tmp_path)
    assert head.packets == len(list(files.Reader(head.path))) == 10

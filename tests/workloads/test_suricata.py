import re
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import parse
from factorbench.jobs import Output, TrialFailed
from factorbench.workloads.base import Site
from factorbench.workloads.suricata import Suricata, alert_pipeline, config_file

FIXTURES = Path(__file__).with_name("fixtures")
SHIPPED = Path("/etc/suricata/suricata.yaml")
SITE = Site("eth1", "/state", "/files", "/scratch", {})


def recorded(version, **files):
    """What Debian's build of that version left after 20,000 packets under a CPU quota, less unread counters."""
    folder = FIXTURES / f"suricata-{version}"
    left = {path.name: path.read_text() for path in [*folder.glob("*.json"), folder / "alerts.txt"]}
    return Output(0, (folder / "stdout.txt").read_text(), files=left | files)


def experiment(folder, factor, **options):
    values = {
        "experiment": "x",
        "workload": {"type": "suricata", **options},
        "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 1},
        "response": {"metric": "missed_alerts", "goal": "minimize"},
        "factors": [{"name": "f", **factor}],
    }
    return parse(values, "vars.yml", folder)


def overrides(workload):
    argv = workload.job(SITE).argv
    return dict(argv[index + 1].split("=", 1) for index, word in enumerate(argv) if word == "--set")


@pytest.mark.parametrize(
    ("version", "processed", "drops", "alerts"), [("6.0.1", 2732, 15409, 25), ("8.0.7", 6828, 12585, 60)]
)
def test_other_versions_are_read(version, processed, drops, alerts):
    metrics = Suricata().metrics(recorded(version), {"alerts_sent": 200})
    not_suricatas = {
        "seen_pct",
        "load_s",
        "peak_memory_mb",
        "reload_peak_mb",
        "reload_spare_mb",
        *alert_pipeline.METRICS,
    }
    assert metrics.keys() == {"processed", "kernel_drops", *Suricata.METRICS} - not_suricatas
    assert (metrics["processed"], metrics["kernel_drops"], metrics["flows"]) == (processed, drops, 200)
    assert (metrics["alerts"], metrics["missed_alerts"], metrics["rules_loaded"]) == (alerts, 200 - alerts, 2000)


@pytest.mark.parametrize(("version", "line"), [("6.0.1", "All AFP capture threads"), ("8.0.7", "Threads created")])
def test_it_is_ready_only_when_its_sockets_are_open(version, line):
    pattern = Suricata().job(SITE).ready
    assert line in next(said for said in recorded(version).stdout.splitlines() if re.search(pattern, said))


def test_queues_that_exit_works_off_are_not_counted_as_processed():
    output = recorded("8.0.7", **{"stop.json": '{"alerts": 1, "capture_threads": 2}'})
    workload = Suricata(runmode="autofp", max_pending_packets=3000, drain=2)
    assert workload.metrics(output, {"drain_s": 0.4}).items() >= {"processed": 6828, "maybe_queued": 0}.items()
    assert workload.metrics(output, {"drain_s": 2.0}).items() >= {"processed": 828, "maybe_queued": 6000}.items()


@pytest.mark.parametrize("left", ["", "{", '{"stats": {}}'])
def test_missing_counters_fail_the_trial(left):
    with pytest.raises(TrialFailed, match="left no counters"):
        Suricata().metrics(recorded("8.0.7", **{"counters.json": left}), {})


def test_any_key_is_a_factor(tmp_path):
    factor = {"option": "set.flow.memcap", "low": "8mb", "high": "64mb"}
    parsed = experiment(tmp_path, factor, set={"flow": {"prealloc": 5}}, ring_size=900)
    assert overrides(parsed.workload_at({"f": "64mb"})) == {
        "af-packet.0.ring-size": "900",
        "flow.prealloc": "5",
        "flow.memcap": "64mb",
        "threshold-file": "/dev/null",
    }


@pytest.mark.parametrize(
    ("option", "options", "message"),
    [
        ("set.flow.memcap", {"flow_memcap_kib": 1}, "both 'flow_memcap_kib' and 'set' give flow.memcap"),
        ("set.flow memcap", {}, "'flow memcap' is not a key"),
        ("rule_count", {"rules": "absent.rules"}, "absent.rules does not exist"),
    ],
)
def test_bad_options_are_named(tmp_path, option, options, message):
    with pytest.raises(FactorbenchError, match=message):
        experiment(tmp_path, {"option": option, "low": 1, "high": 2}, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include: more.yaml", "includes .*more.yaml, which the control host does not have"),
        ("vars: !include own.yaml", "includes itself"),
        ("outputs: []\noutputs.3.fast.enabled: no", "'outputs.3.fast.enabled' leads to nothing"),
        ("", "holds no mapping"),
        ("a: [", "line 1"),
        ("outputs: fast", "'outputs' is not a list"),
        ("detect: high", "'detect' is not a mapping"),
    ],
)
def test_a_bad_config_is_refused_before_the_run(tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(FactorbenchError, match=f"workload.config: .*own.yaml: .*{message}"):
        experiment(tmp_path, {"option": "threads", "low": 1, "high": 2}, config="own.yaml")


def test_a_production_config_neither_forwards_nor_logs_elsewhere():
    config = {
        "af-packet": [
            {"interface": "eth0", "threads": "8"},
            {"interface": "eth1", "ring-size": "7", "copy-mode": "ips", "copy-iface": "eth0"},
            {"interface": "default", "use-mmap": "yes"},
        ],
        "outputs": [{"eve-log": {"filetype": "redis", "filename": "/var/log/suricata/eve.json"}}],
        "logging": {"outputs": [{"file": {"filename": "/var/log/suricata/suricata.log"}}]},
        "pid-file": "/run/suricata.pid",
        "unix-command": {"enabled": "yes", "filename": "/run/suricata.socket"},
    }
    text = config_file.for_trial(config, "eth1")
    assert not re.search("/var|/run|eth0|copy-|redis", text)
    [capture] = yaml.safe_load(text)["af-packet"]
    assert capture.items() >= {"interface": "eth1", "ring-size": 7, "use-mmap": True}.items()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sampled_from(["yes", "off", "010", "1:30", "1e6", "0x10"]) | st.text("aA1.:![]$,# ", min_size=1))
def test_values_reach_suricata_as_typed(value):
    assert yaml.load(config_file.for_trial({"key": value}, "eth1"), yaml.BaseLoader)["key"] == value


@pytest.mark.lab
def test_suricata_reads_the_shipped_config_the_same_after_it_is_rewritten(tmp_path):
    def dumped(path):
        lines = subprocess.check_output(["suricata", "-c", path, "--dump-config"], text=True).splitlines()
        replaced = (
            r"af-packet|logging|unix-command|default-|rule-files|security.landlock"
            r"|outputs.\d+(.syslog|.lua| = syslog)"
        )
        return {line for line in lines if not re.match(replaced, line)}

    (tmp_path / "trial.yaml").write_text(config_file.for_trial(config_file.read(SHIPPED), "eth1"))
    shipped = dumped(SHIPPED)
    assert len(shipped) > 300
    assert shipped <= dumped(tmp_path / "trial.yaml")


@pytest.mark.lab
def test_includes_are_read_as_suricata_reads_them(tmp_path):
    files = {
        "own.yaml": "runmode: single\nflow: {memcap: 1mb, prealloc: 5}\nstream: {memcap: 2mb}\n"
        "vars:\n  address-groups:\n    include: parts/nets.yaml\n  port-groups: !include parts/ports.yaml\n"
        "include: [parts/local.yaml]\nmax-pending-packets: 77",
        "parts/nets.yaml": "HOME_NET: '[10.0.0.0/8]'",
        "parts/ports.yaml": "HTTP_PORTS: 8080",
        "parts/local.yaml": "flow: {memcap: 9mb}\nstream.midstream: yes\ninclude: parts/last.yaml",
        "parts/last.yaml": "runmode: workers\nmax-pending-packets: 5",
    }
    (tmp_path / "parts").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"%YAML 1.1\n---\n{text}\n")
    (tmp_path / "trial.yaml").write_text(config_file.for_trial(config_file.read(tmp_path / "own.yaml"), "eth1"))

    def dumped(name):
        lines = subprocess.check_output(["suricata", "-c", tmp_path / name, "--dump-config"], text=True).splitlines()
        return {line for line in lines if re.match(r"(runmode|flow|stream|vars|max-pending)\S* = ", line)}

    assert dumped("trial.yaml") == dumped("own.yaml") >= {"runmode = workers", "vars.port-groups.HTTP_PORTS = 8080"}


@pytest.mark.parametrize(("port", "ring"), [("eth0", "9"), ("eth1", "30000"), ("eth2", "5000")])
def test_a_port_has_its_own_entry_over_the_default_and_never_another_ports(tmp_path, port, ring):
    entries = [{"interface": "eth0", "ring-size": 9}, {"interface": "eth1", "ring-size": 30000}]
    entries += [{"interface": "default", "ring-size": 5000}, {"interface": "eth1", "ring-size": 1}]
    (tmp_path / "own.yaml").write_text("include: local.yaml\ndetect-engine: [{profile: low}]")
    (tmp_path / "local.yaml").write_text(yaml.safe_dump({"af-packet": entries}))
    values = config_file.values(config_file.read(tmp_path / "own.yaml"), port)
    assert (values["af-packet.0.ring-size"], values["detect.profile"]) == (ring, "low")


def test_every_packet_and_alert_is_counted_and_system_folders_stay_as_they_are(bench):
    def system_files():
        places = [*Path("/var/log/suricata").rglob("*"), *Path("/run").glob("suricata*")]
        return {path: path.stat().st_mtime_ns for path in (*places, *Path("/var/lib/suricata").rglob("*"))}

    before, workload = system_files(), Suricata(config=SHIPPED, runmode="autofp", rule_count=300)
    metrics = workload.metrics(bench.run(workload), {"alerts_sent": 10})
    assert metrics.items() >= {"processed": 1000, "kernel_drops": 0, "alerts": 10, "missed_alerts": 0}.items()
    assert metrics.items() >= {"flows": 200, "rules_loaded": 300, "rules_failed": 0}.items()
    assert system_files() == before


def test_users_rules_and_threshold_do_not_hide_missed_alerts(bench, tmp_path):
    rules = tmp_path / "my rules"
    rules.mkdir()
    (rules / "a.rules").write_bytes(b"# off\r\n\r\nalert udp any any -> any 9 \\\r\n (dsize:>0; sid:1;)\r\n")
    (rules / "b.rules").write_text(
        "alert udp any any -> any 9 (nonsense; sid:2;)\nalert ip any any -> any any (sid:3;)"
    )
    (tmp_path / "threshold").write_text("suppress gen_id 1, sig_id 1900001\n")
    workload = Suricata(rules=[rules], builtin_rules=True, rule_count=12, threshold=tmp_path / "threshold")
    output = bench.run(workload)
    metrics = workload.metrics(output, {"alerts_sent": 10})
    assert metrics.items() >= {"alerts": 1000, "missed_alerts": 10, "rules_loaded": 11, "rules_failed": 1}.items()
    assert "missed_alerts" not in Suricata(rules=[rules]).metrics(output, {"alerts_sent": 10})


def test_more_rules_than_the_user_has_is_a_failure(bench, tmp_path):
    (tmp_path / "one.rules").write_text("alert ip any any -> any any (sid:3;)\n")
    workload = Suricata(rules=[tmp_path / "one.rules"], rule_count=2)
    with pytest.raises(TrialFailed, match="rule_count is 2, and the rule files hold 1"):
        workload.metrics(bench.run(workload), {})


def test_a_memory_limit_shows_in_the_flows(bench):
    workload = Suricata(threads=1, flow_memcap_kib=100, set={"flow.hash-size": 1024, "flow.prealloc": 10})
    metrics = workload.metrics(bench.run(workload), {})
    assert metrics["processed"] == 1000
    assert metrics["flows"] < 200 < metrics["flowless_packets"]


@pytest.mark.parametrize("runmode", ["workers", "autofp"])
def test_a_backlog_at_exit_is_not_processed(bench, runmode):
    workload = Suricata(runmode=runmode, threads=1, ring_size=60_000, max_pending_packets=60_000, rule_count=1000)
    output = bench.run(workload, packets=50_000, pps=100_000, throttled=True)
    metrics = workload.metrics(output, {"drain_s": workload.drain, "alerts_sent": 500})
    assert metrics["kernel_drops"] == 0
    assert metrics["processed"] < 25_000
    assert metrics["missed_alerts"] > 250


@pytest.mark.parametrize(
    ("output", "confined"),
    [
        ({"eve-log": {"type": "syslog", "types": ["alert"]}}, {"eve-log": {"filetype": "regular", "types": ["alert"]}}),
        ({"eve-log": {"filetype": "redis", "redis": {"password": "x"}}}, {"eve-log": {"filetype": "regular"}}),
        ({"fast": {"filetype": "unix_dgram", "filename": "/a/s"}}, {"fast": {"filetype": "regular", "filename": "s"}}),
        ({"syslog": {"enabled": "yes"}}, {"fast": {"enabled": "yes", "filename": "syslog.log"}}),
        ({"lua": {"enabled": "yes", "scripts": ["page.lua"]}}, {"lua": {"enabled": "no"}}),
        ({"pcap-log": {"dir": "/nsm/pcap", "filename": "a.pcap"}}, {"pcap-log": {"dir": ".", "filename": "a.pcap"}}),
    ],
)
def test_each_output_stays_in_the_trials_folder(output, confined):
    assert config_file.confined({"outputs": [output]})["outputs"] == [confined]


def test_a_data_set_is_read_where_it_is_and_never_written():
    sets = {"seen": {"type": "md5", "state": "seen.lst"}, "rules": {"allow-absolute-filenames": "yes"}}
    assert config_file.confined({"datasets": sets, "default-data-dir": "/data"})["datasets"] == {
        "seen": {"type": "md5", "load": "/data/seen.lst"},
        "rules": {"allow-absolute-filenames": "no"},
    }

"""What `rule-costs` reads from rule files, and a choice of them in the real Suricata."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.jobs import Output, TrialFailed
from factorbench.workloads.base import Site
from factorbench.workloads.suricata import Suricata, rule_catalogue
from factorbench.workloads.suricata.rule_choice import ChosenRules, choice_text


def catalogue(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.rules").write_bytes(text.encode())
    return ChosenRules.of(Suricata(rules=[folder])).catalogue()


def rule(sid, options="", message="m", start="alert udp"):
    return f'{start} any any -> any any (msg:"{message}"; {options} sid:{sid};)\n'


def test_a_rule_is_read_as_suricata_reads_it(tmp_path):
    text = (
        '\N{BYTE ORDER MARK}alert tcp any any -> any any (msg: "a\\; sid:7\\; \\"b\\""; \\\r\n'
        ' content:"long pattern"; content:"|00 01|c"; fast_pattern; flowbits: isset, a|b; flowbits:set,c;'
        " flowbits:noalert; gid:3; sid: 12; rev:4;)\r\n"
        f" {rule(1)}#{rule(2)}"
    )
    text += rule(3, 'content:!"negated"; flowint:n,+,1; hostbits:isset,h;', start="pass ip")
    first, second = catalogue(tmp_path, local=text).rule_set.rules
    assert (first.key, first.rev, first.message, first.pattern_bytes) == ("3:12", 4, 'a; sid:7; "b"', 3)
    assert (first.tests, first.sets, first.steers) == ({"flowbits a", "flowbits b"}, {"flowbits c"}, False)
    assert (second.pattern_bytes, second.sets, second.tests, second.steers) == (0, {"flowint n"}, {"xbits h"}, True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from([*'(;:"\\|, \n1', "sid", "content", "flowbits", "fast_pattern", "http_uri", "²"])))
def test_no_text_breaks_the_reading(tmp_path_factory, words):
    file = tmp_path_factory.mktemp("rules") / "any.rules"
    file.write_text("alert (" + "".join(words))
    assert rule_catalogue.read([("any", file)]).rule_set.rules


def test_groups_are_files_or_the_categories_of_a_merged_one(tmp_path):
    topics = ("ET DNS a", "ET WEB_SERVER b", "GPL SQL c", "ET POLICY d", "my own")
    merged = "".join(rule(sid, message=topics[sid % 5]) for sid in range(1, 1501))
    groups = catalogue(tmp_path, merged=merged, local=rule(9001, message="A1 x") + rule(9002)).rule_set.groups
    assert {name: len(places) for name, places in groups.items()} == {
        **dict.fromkeys(("ET DNS", "ET WEB_SERVER", "GPL SQL", "ET POLICY", "merged.rules"), 300),
        "local.rules": 2,
    }


def test_the_smallest_of_very_many_groups_are_pooled(tmp_path):
    groups = catalogue(tmp_path, one="".join(rule(sid, message=f"C{sid} x") for sid in range(1, 201))).rule_set.groups
    assert (len(groups), len(groups["small groups"])) == (64, 137)


def placed(workload, job, folder):
    for upload in workload.uploads():
        (shutil.copytree if upload.source.is_dir() else shutil.copy)(upload.source, folder / upload.name)
    for path, text in job.write.items():
        Path(path).write_text(text)
    return job


def timed(workload, capture, folder):
    site = Site("eth1", "", str(folder), str(folder), {})
    job = placed(workload, workload.timed_job(site, str(capture), str(folder / "gate")), folder)
    with subprocess.Popen(job.argv, cwd=job.cwd, env=os.environ | job.env, stdout=subprocess.PIPE, text=True) as lane:
        assert any(job.ready in line for line in lane.stdout)
        assert not (folder / "timing.txt").exists()
        (folder / "gate").touch()
        lane.communicate(timeout=300)
    return Output(lane.returncode, files={path.name: path.read_text() for path in map(Path, job.read) if path.exists()})


@pytest.mark.parametrize("odd", ["\N{NO-BREAK SPACE}pasted", "\f", "\rx", "a\rb", "# no \\", "a \\\r\n# b", "a \\"])
def test_the_sensor_and_the_control_host_number_rules_alike(tmp_path, odd):
    (folder := tmp_path / "mine").mkdir()
    rules = catalogue(folder, a=rule(1) + odd, b=f"{odd}\n\n" + rule(2) + rule(3) + rule(4)).rule_set.rules
    workload = ChosenRules.of(Suricata(rules=[folder]), choice_text([[each.sid for each in rules].index(3)]))
    job = placed(workload, workload.job(Site("eth1", "", str(tmp_path), str(tmp_path), {})), tmp_path)
    subprocess.run(job.argv, cwd=job.cwd, env=os.environ | job.env | {"SURICATA": "false"}, check=False)
    assert (tmp_path / "rules/factorbench-trial.rules").read_text() == rule(3)


def test_a_lane_loads_its_choice_and_the_backdrop(bench, tmp_path):
    buffers = ('content:"a"; http_uri;', 'flow:from_server; file.data; content:"b";')
    web = "".join(rule(100 + n, buffers[n % 2], start="alert http") for n in range(20))
    markers = "".join(rule(sid, 'content:"FACTORBENCH-ALERT"; \\\n') for sid in range(1, 7))
    (folder := tmp_path / "mine").mkdir()
    backdrop = catalogue(folder, a=markers, b=web).backdrop
    workload = ChosenRules.of(Suricata(rules=[folder]), choice_text([0, 2, 3, 5, 25], backdrop))
    output = timed(workload, bench.capture, tmp_path)
    assert workload.rules_loaded(output) == 5 + 3
    assert workload.alerts(output).keys() == {"1", "3", "4", "6"}
    timing = workload.timing(output)
    assert timing.cpu_s > 0.001 and timing.load_s > 0 and timing.memory_mb > 10


def test_a_reload_is_measured_and_held_to_the_memory_limit(bench):
    workload = Suricata(rule_count=6000, threads=1, reload=True, memory_limit_mb=2000, set={"mpm-algo": "ac"})
    metrics = workload.metrics(bench.run(workload, packets=200), {})
    one, two = metrics["peak_memory_mb"], metrics["reload_peak_mb"]
    assert 1.1 * one < two < 2 * one and metrics["reload_spare_mb"] == pytest.approx(2000 - two, abs=0.2)
    assert (metrics["rules_loaded"], metrics["processed"]) == (6000, 200)

    searched = workload.model_copy(update={"reload": None, "memory_limit_mb": round((one + two) / 2)})
    searched = searched.with_rules(6000, seed=1)
    with pytest.raises(TrialFailed, match="ran out of memory at a reload: it took"):
        searched.metrics(bench.run(searched), {})


def test_a_rule_search_reloads_only_where_memory_could_run_out(bench):
    workload = Suricata(threads=1, memory_limit_mb=2000).with_rules(10, seed=1)
    metrics = workload.metrics(bench.run(workload, packets=200), {})
    assert metrics["rules_loaded"] == 10 and "reload_peak_mb" not in metrics

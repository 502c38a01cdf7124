"""Which rules a count loads, and the search for the most of them with the real Suricata."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from playbook import Project

from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import parse
from factorbench.jobs import TrialFailed
from factorbench.workloads.base import Site
from factorbench.workloads.suricata import Suricata

SEARCH = {
    "experiment": "rules",
    "workload": {"type": "suricata", "threads": 1, "rule_count": 30_000, "memory_limit_mb": 75},
    "traffic": {"type": "tcpreplay", "pps": 200, "seconds": 0.25, "size": 64},
    "response": {"metric": "max_rules", "goal": "maximize"},
    "rule_search": {"min_rules": 50, "width_pct": 99, "max_trials": 4},
    "replicates": 1,
    "preflight": False,
}


@pytest.fixture
def rules(tmp_path):
    """Forty rules, as editors and downloads leave them."""
    folder = tmp_path / "my rules"
    folder.mkdir()
    lines = [f"alert ip any any -> any any \\\r\n  (sid:{sid};)\r\n\r\n #alert (sid:0;)\r\n" for sid in range(1, 21)]
    (folder / "a.rules").write_bytes(("\N{BYTE ORDER MARK}# Mine\r\n" + "".join(lines)).encode())
    (folder / "b.rules").write_text("\n".join(f"alert ip any any -> any any (sid:{sid};)" for sid in range(21, 41)))
    # Suricata takes an indented rule for a comment.
    (folder / "c.rules").write_text("\talert ip any any -> any any (sid:41;)\n alert ip any any -> any any (sid:42;)")
    for stray in ("._a.rules", "README"):
        (folder / stray).write_text("no rule\n")
    return folder


def loaded(workload, folder):
    """The sids that Suricata is handed, in order. A stand-in takes its place."""
    for upload in workload.uploads():
        if not (copy := folder / upload.name).exists():
            (shutil.copytree if upload.source.is_dir() else shutil.copy)(upload.source, copy)
    (folder / "suricata").write_text('#!/bin/sh\ncat "$2"\nexit 1\n')
    (folder / "suricata").chmod(0o755)
    job = workload.job(Site("eth1", "", str(folder), str(folder), {}))
    env = {**job.env, "PATH": f"{folder}:{os.environ['PATH']}"}
    text = subprocess.run(job.argv, cwd=job.cwd, env=env, capture_output=True, text=True).stdout
    assert text.count("\n") == text.count("sid:") + text.count("\\\n")
    return [int(sid) for sid in re.findall(r"sid:(\d+)", text)]


def test_a_larger_count_adds_to_the_same_shuffle(rules, tmp_path):
    workload = Suricata(rules=[rules])
    assert workload.most_rules == Suricata(rules=[rules], rule_count=500).most_rules == 40
    assert loaded(workload, tmp_path) == [*range(1, 41)]
    whole = loaded(workload.with_rules(40, seed=1), tmp_path)
    assert sorted(whole) == [*range(1, 41)] != whole
    assert loaded(workload.with_rules(7, seed=1), tmp_path) == whole[:7]
    assert loaded(workload.with_rules(7, seed=2), tmp_path) != whole[:7]
    assert loaded(Suricata(rules=[rules], rule_seed=1).with_rules(7, seed=2), tmp_path) == whole[:7]


def test_builtin_rules_stay_ahead_of_the_shuffle(rules, tmp_path):
    workload = Suricata(rules=[rules], builtin_rules=True)
    sids = loaded(workload.with_rules(15, seed=1), tmp_path)
    assert (workload.most_rules, sids[:10]) == (50, [*range(1_900_001, 1_900_011)])
    assert len(sids) == 15 and sids[10:] != [1, 2, 3, 4, 5]


def test_a_shuffle_draws_on_every_file_alike(tmp_path):
    (tmp_path / "many.rules").write_text("".join(f"alert (sid:{sid};)\n" for sid in range(10_000)))
    tenths = Counter(
        sid // 1000 for sid in loaded(Suricata(rules=[tmp_path / "many.rules"]).with_rules(2000, 0), tmp_path)
    )
    assert len(tenths) == 10 and all(150 < count < 250 for count in tenths.values())


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"workload": {"type": "tcpdump"}}, "response.metric: there are no rules to count"),
        ({"rate_search": True}, "for the rate or for the rules"),
        ({"response": {"metric": "max_rules", "goal": "minimize"}}, "a higher max_rules is better"),
        ({"factors": [{"name": "n", "option": "rule_count", "low": 1, "high": 2}]}, "also a factor"),
        ({"traffic": {"type": "tcpreplay", "seconds": 1}}, "traffic: "),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(tmp_path, changed, message):
    with pytest.raises(FactorbenchError, match=message):
        parse(SEARCH | changed, "vars.yml", tmp_path)


def test_suricata_is_ended_as_soon_as_it_passes_its_memory_limit(bench):
    workload = Suricata(rule_count=400_000, memory_limit_mb=30)
    with pytest.raises(TrialFailed, match=r"137: Suricata ran out of memory: it took \d+ MiB, and may have 30"):
        workload.metrics(bench.run(workload), {})


@pytest.mark.long
def test_running_out_of_memory_is_a_bound(make_lab, tmp_path):
    project = Project(tmp_path, make_lab(sensors=1, quotas=(100,)).inventory)
    project.run(SEARCH)
    host = project.host("sensor1")
    [trial], count = host.trials, host.verdict["rule_counts"][-1]
    assert 50 <= float(trial["max_rules"]) == float(trial["rules_loaded"]) < float(trial["max_rules_upper"]) <= 30_000
    assert (count["limit"], count["validated"]) == ("memory", True)
    assert 20 < count["memory_mb"] <= 75 and count["load_s"] > 0
    assert "ran out of memory: it took" in host.table("search.csv")[0]["reason"]
    assert "limited by memory" in host.log

"""The real Suricata and rsyslog, and a mock of the index on the sensor's loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from playbook import CHECKOUT, Project

from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import parse
from factorbench.experiment.secrets import hide_in_yaml
from factorbench.jobs import Fault, Output, TrialFailed
from factorbench.workloads.suricata import Suricata
from factorbench.workloads.suricata.alert_pipeline import Pipeline

PASSWORD = "k7Qz\"x'\\n$y`id`%s#:é-w9Lp"
EXPERIMENT = {
    "experiment": "alerts",
    "traffic": {"type": "tcpreplay", "pps": 400, "seconds": 0.5, "size": 64, "alert_every": 4},
    "response": {"metric": "alerts_lost_pct", "goal": "minimize"},
    "replicates": 2,
    "preflight": False,
}


class Mock:
    def __init__(self, server, log):
        self.server, self.log, self.port = server, log, int(log.read_text().split("\n")[0])

    def pipeline(self, manner, **options):
        return {"url": f"http://127.0.0.1:{self.port}/{manner}", "user": "me", "password": PASSWORD} | options

    @property
    def requests(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()[1:]]

    def indices(self, method):
        return [request["index"] for request in self.requests if request["method"] == method]


@pytest.fixture
def mock(bench, tmp_path_factory):
    log = tmp_path_factory.mktemp("mock") / "requests"
    command = bench.on("sensor1", sys.executable, Path(__file__).with_name("mock_index.py"), f"me:{PASSWORD}")
    with log.open("w") as stdout, subprocess.Popen(command, stdout=stdout) as server:
        while server.poll() is None and not log.read_text():
            time.sleep(0.02)
        yield Mock(server, log)
        server.kill()


@pytest.fixture
def watching(bench, tmp_path, monkeypatch):
    """Starts a workload's observer as the agent does, and gives the site and the process."""
    monkeypatch.setenv("FACTORBENCH_JOB", str(tmp_path))

    @contextmanager
    def watch(workload, site=None):
        site = site or bench.site()
        for upload in workload.pipeline.uploads():
            shutil.copy(upload.source, Path(site.files, upload.name))
        job = workload.observer(site)
        assert "k7Qz" not in f"{job.argv} {job.env}"
        for path, text in job.write.items():
            Path(path).write_text(text)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(bench.on("sensor1", *job.argv), cwd=job.cwd, **pipes) as process:
            process.stdout.readline()
            try:
                yield site, process
            finally:
                process.terminate()

    return watch


def failure_of(workload, process):
    stdout, stderr = process.communicate(timeout=30)
    with pytest.raises(TrialFailed) as failure:
        workload.observed(Output(process.returncode, stdout, stderr))
    assert failure.value.reason.startswith(f"the index at {workload.pipeline.url} ")
    return failure.value


@pytest.mark.parametrize(
    ("url", "taken"),
    [("HTTPS://Search.example/", "https://Search.example:443"), (" http://[::1]:9200/es/", "http://[::1]:9200/es")],
)
def test_rsyslog_and_curl_read_a_url_alike(url, taken):
    assert Pipeline(url=url).url == taken


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "https://me:k7Qz-w9Lp@search.example"}, "url: it holds credentials"),
        ({"url": "search.example:9200"}, "url: it is not the URL of a server"),
        ({"url": "https://search.example/?k7Qz-w9Lp"}, "url: it is not the URL of a server"),
        ({"password": "k7Qz-w9Lp"}, "both 'user' and 'password'"),
        ({"user": "me", "password": "k7Qz\nw9Lp"}, "password: it holds a space or a line break"),
        ({"index_prefix": "logs-*"}, "index_prefix"),
        ({"batch": 5}, "Did you mean 'batch_size'"),
    ],
)
def test_a_bad_pipeline_is_refused_and_no_password_repeated(tmp_path, options, message):
    workload = {"type": "suricata", "pipeline": {"url": "https://search.example"} | options}
    with pytest.raises(FactorbenchError, match=message) as refusal:
        parse(EXPERIMENT | {"workload": workload}, "vars.yml", tmp_path)
    assert "k7Qz" not in str(refusal.value)


@pytest.mark.slow
def test_the_example_names_no_index_for_a_real_sensor(tmp_path):
    project = Project(tmp_path, {"board": {}})
    assert "'index_url' is undefined" in project.run((CHECKOUT / "examples/alerts.yml").read_text(), succeeds=False)


@pytest.mark.parametrize("spelt", ['"k7\\"Qz\\xE9"', "'k7''Qz'", "|-\n  k7\n  Qz"])
def test_a_password_is_hidden_however_yaml_spells_it(spelt):
    text = f"password: {spelt}\nuser: me\n"
    assert hide_in_yaml(text, [yaml.safe_load(text)["password"]]) == 'password: "[secret]"\nuser: me\n'


def test_the_delay_is_from_the_packet_to_the_search():
    found = {"logged": 8, "indexed": 2, "began_ms": 50_000, "searchable_cs": 300 + 500}
    found["search"] = {"aggregations": {"captured": {"value": 52_500}}}
    metrics = Pipeline(url="https://search.example").metrics(Output(0, json.dumps(found)))
    assert metrics == {"alerts": 8, "alerts_indexed": 2, "alerts_lost_pct": 75, "alert_delay_s_mean": 1.5}


@pytest.mark.parametrize(
    ("manner", "options", "words"),
    [
        ("taken", {}, "refused to make factorbench-scratch (HTTP 400)"),
        ("well", {"password": "wrong"}, "(HTTP 401)"),
        ("ended", {}, "is down: curl: (7)"),
    ],
)
def test_an_index_that_cannot_be_made_is_never_touched(mock, watching, manner, options, words):
    workload = Suricata(pipeline=mock.pipeline(manner, **options))
    if manner == "ended":
        mock.server.kill()
        mock.server.wait()
    with watching(workload) as (_, process):
        failure = failure_of(workload, process)
    assert failure.fault == Fault.INDEX and words in failure.reason
    assert {request["method"] for request in mock.requests} <= {"PUT"}


@pytest.mark.parametrize(
    ("manner", "fault", "words"),
    [
        ("full", Fault.WORKLOAD, "the queue is full"),
        ("breaker", Fault.WORKLOAD, "Data too large"),
        ("proxy", Fault.WORKLOAD, "refused a batch"),
        ("dies", Fault.INDEX, "is down"),
    ],
)
def test_an_index_that_fails_under_way_fails_the_trial_by_name(bench, mock, watching, manner, fault, words):
    workload = Suricata(threads=1, pipeline=mock.pipeline(manner))
    with watching(workload) as (site, process):
        bench.run(workload, packets=300, site=site, after=lambda _: process.wait(15))
        failure = failure_of(workload, process)
    assert failure.fault == fault and words in failure.reason
    assert mock.indices("DELETE") == mock.indices("PUT")


@pytest.fixture
def rsyslog(tmp_path, monkeypatch):
    """Puts a line of bash ahead of the real rsyslogd."""

    def change(line):
        (tmp_path / "rsyslogd").write_text(f'#!/bin/bash\n{line}\nexec /usr/sbin/rsyslogd "$@"\n')
        (tmp_path / "rsyslogd").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return change


def test_an_old_rsyslog_sends_a_type_that_an_old_server_takes_and_is_refused_for_a_new_one(mock, watching, rsyslog):
    rsyslog("[[ $1 == -v ]] && echo 'rsyslogd  8.2112.0 (aka 2021.12) compiled with:' && exit")
    workload = Suricata(pipeline=mock.pipeline("well"))
    with watching(workload) as (site, process):
        failure = failure_of(workload, process)
    assert failure.fault.blameless and "rsyslog 8.2112 always sends one" in failure.reason
    with watching(Suricata(pipeline=mock.pipeline("typed")), site) as (_, process):
        assert process.poll() is None and 'searchType="_doc"' in Path(site.scratch, "shipper.conf").read_text()
    assert mock.indices("DELETE") == mock.indices("PUT")


def test_a_confined_rsyslog_is_refused_by_name(mock, watching, rsyslog, tmp_path, monkeypatch):
    rsyslog("[[ $1 == -N1 ]] && echo 'rsyslogd: could not open config file: Permission denied' && exit 1")
    profiles = tmp_path / "sys/kernel/security/apparmor/profiles"
    profiles.parent.mkdir(parents=True)
    profiles.write_text("rsyslogd (enforce)\n")
    monkeypatch.setenv("FACTORBENCH_SYSROOT", str(tmp_path))
    workload = Suricata(pipeline=mock.pipeline("well"))
    with watching(workload) as (_, process):
        failure = failure_of(workload, process)
    assert failure.fault.blameless and "AppArmor keeps rsyslogd" in failure.reason


def test_what_a_new_rsyslog_says_at_its_start_is_no_complaint(bench, mock, watching):
    said = {6: "the server is OpenSearch 3.5.0", 4: "searchType is deprecated", 3: "it broke"}
    with watching(Suricata(pipeline=mock.pipeline("well"))) as (site, _):
        folder = Path(site.scratch)
    config = (folder / "shipper.conf").read_text()
    (folder / "said").write_text(
        "".join(f"<{severity}>x: omelasticsearch: {text}\n" for severity, text in said.items())
    )
    config += f'input(type="imfile" file="{folder}/said" tag="x" needParse="on")\n'
    (folder / "shipper.conf").write_text(config)
    complaints = folder / "shipper.complaints"
    command = bench.on("sensor1", "timeout", 60, "rsyslogd", "-n", "-C", "-i", "NONE", "-f", folder / "shipper.conf")
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"RSYSLOG_DFLT_LOG_INTERNAL": "1"}) as shipper:
        while shipper.poll() is None and not (complaints.exists() and "it broke" in complaints.read_text()):
            time.sleep(0.02)
        shipper.terminate()
    assert [line.rpartition(": ")[2] for line in complaints.read_text().splitlines()] == ["it broke"]


def test_an_index_is_deleted_when_its_trial_is_cut_short_or_else_by_the_next(bench, mock, watching):
    first, second = (Suricata(pipeline=mock.pipeline("well", index_prefix=prefix)) for prefix in "ab")
    with watching(first) as (site, process):
        process.kill()
    with watching(second, site):
        pass
    assert mock.indices("DELETE") == mock.indices("PUT") == ["a-scratch", "b-scratch"]


def test_a_run_counts_each_trials_own_alerts_and_keeps_the_password_to_itself(lab, mock, tmp_path):
    project = Project(tmp_path, lab.inventory)
    workload = {"type": "suricata", "threads": 1, "pipeline": mock.pipeline("well", batch_size=3, drain=5)}
    printed = project.run(EXPERIMENT | {"workload": workload}, "-l", "sensor1", "-vvv")
    for trial in project.host("sensor1").trials:
        assert [float(trial[name]) for name in ("alerts", "alerts_indexed", "alerts_lost_pct")] == [50, 50, 0]
        assert 0.6 < float(trial["alert_delay_s_mean"]) < 5
    made = mock.indices("PUT")
    assert len(set(made)) == 2 and mock.indices("DELETE") == made
    assert {request["index"] for request in mock.requests} <= {*made, "_cat"}
    assert max(request["alerts"] for request in mock.requests) <= 3
    files = [file for file in project.results.rglob("*") if file.is_file()]
    for text in (printed, *(file.read_text(errors="replace") for file in files)):
        assert "k7Qz" not in text and "w9Lp" not in text

"""Reading a unit's arguments, configuration and rules. systemd's answers are given; the files are real."""

import subprocess

import pytest

from factorbench.device.reading import Reading
from factorbench.errors import FactorbenchError
from factorbench.jobs import Output
from factorbench.workloads.base import Site
from factorbench.workloads.suricata import Suricata, config_file

RULE = "alert ip any any -> any any (sid:{};)\n"
CONFIG = """%YAML 1.1
---
af-packet:
  - {{interface: mirror0, ring-size: 30000{port}}}
  - {{interface: default, threads: 3}}
default-rule-path: {folder}/my rules
rule-files: [z.rules, "more/*.rules", absent.rules]
include: parts/outputs.yaml
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = {
        "my rules/z.rules": RULE.format(1) + "alert dns any any -> any any (dataset:isset,n,load names; sid:2;)\n",
        "my rules/more/a.rules": RULE.format(3),
        "data/names": "YQ==\n",
        "only.rules": RULE.format(4),
        "parts/outputs.yaml": "outputs: [{eve-log: {filetype: redis, redis: {password: hunter2}}}]",
        "default": '# Options\nOPTIONS="-i mirror0 --user suricata"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def read(arguments="--af-packet", port="", state="loaded", program="/opt/bin/suricata", **options):
        (tmp_path / "own.yaml").write_text(CONFIG.format(folder=tmp_path, port=port))
        command = f"{program} -D -c {tmp_path}/own.yaml --data-dir {tmp_path}/data {arguments}"
        shown = (
            f"LoadState={state}\nMainPID=0\nExecStart={{ path={program} ; argv[]={command} ; ignore_errors=no }}\n"
            f"Environment=LD_PRELOAD=/lib/tc.so\nEnvironmentFiles={tmp_path}/default (ignore_errors=yes)\n"
            "CPUAffinity=1 2-3\n"
        )

        def shell(command, stdin, *, as_root, seconds):
            if command.startswith("systemctl show"):
                return Output(0, shown)
            done = subprocess.run(command, shell=True, capture_output=True, text=True)
            return Output(done.returncode, done.stdout, done.stderr)

        asked = Suricata(service="suricata", **options)
        return asked.installed_like(asked.as_installed(Reading(shell, 10), "test0"))

    return read


def test_it_is_measured_with_its_own_ports_entry_rules_and_data(installed):
    workload = installed("$OPTIONS --set af-packet.0.block-size=65536 --runmode=autofp not port 22")
    values = config_file.values(config_file.read(workload.installed.config), "test0")
    port = {key.removeprefix("af-packet.0."): value for key, value in values.items() if key.startswith("af-packet")}
    assert port == {
        "interface": "test0",
        "ring-size": "30000",
        "threads": "3",
        "block-size": "65536",
        "bpf-filter": "not port 22",
    }
    assert (values["runmode"], workload.cpus, workload.most_rules, workload.stand_ins) == ("autofp", "1-3", 3, ())
    assert [file.name for file in sorted(workload.installed.rules.iterdir())] == ["001-z.rules", "002-a.rules", "names"]
    job = workload.job(Site("test0", "/state", "/files", "/scratch", {}))
    assert job.env.items() >= {"SURICATA": "/opt/bin/suricata", "LD_PRELOAD": "/lib/tc.so"}.items()
    assert "hunter2" not in workload.installed.config.read_text()


def test_rules_on_its_command_line_replace_those_of_the_file(installed, tmp_path):
    assert installed(f"--af-packet -S {tmp_path}/only.rules").most_rules == 1


def test_changed_rules_are_another_copy(installed, tmp_path):
    first = installed().installed
    assert installed().installed == first
    (tmp_path / "my rules/z.rules").write_text(RULE.format(9))
    assert installed().installed.copy_folder != first.copy_folder


def test_the_advice_goes_to_its_own_port_and_never_under_an_argument(installed, tmp_path):
    workload = installed("--af-packet --set max-pending-packets=99", ring_size=50000)
    text = (tmp_path / "own.yaml").read_text()
    assert workload.config_with_options(text, "test0") == text.replace("30000", "50000")
    with pytest.raises(ValueError, match="the arguments of suricata set max-pending-packets"):
        workload.model_copy(update={"max_pending_packets": 5}).config_with_options(text, "test0")


@pytest.mark.parametrize(
    ("unit", "message"),
    [
        ({"state": "not-found"}, "no such unit"),
        ({"arguments": "-q 0"}, "captures with -q"),
        ({"port": ", copy-mode: ips, copy-iface: lan0"}, "passes on the traffic of mirror0"),
        ({"arguments": "--af-packet -S /dev/null"}, "loads no rule from /dev/null"),
        ({"arguments": "--af-packet -c /absent.yaml"}, "/absent.yaml: there is no such file"),
        ({"program": "/usr/bin/docker"}, "runs /usr/bin/docker, not Suricata"),
    ],
)
def test_a_unit_that_cannot_be_measured_is_refused_with_the_cause(installed, unit, message):
    with pytest.raises(FactorbenchError, match=f"workload.service: suricata: .*{message}"):
        installed(**unit)

"""A lab sensor that runs Suricata as a service, under a stand-in for systemd."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from faults.rig import await_true
from playbook import Project, on

from factorbench.lab import Lab

CONFIG = """%YAML 1.1
---
vars:
  address-groups: {{HOME_NET: any, EXTERNAL_NET: any}}
default-log-dir: {folder}/logs
af-packet:
  - interface: cap0
    cluster-id: 99
    threads: 1
    ring-size: 30000  # Raised by the owner.
default-rule-path: {folder}/rules
rule-files: [site.rules]
include: outputs.yaml
"""
RULES = """alert udp any any -> any any (msg:"the owner's marker"; content:"FACTORBENCH-ALERT"; sid:11;)
alert http any any -> any any (msg:"any request"; flow:established,to_server; http.method; content:"GET"; sid:12;)
alert udp any any -> any any (nonsense; sid:13;)
"""


@dataclass(frozen=True)
class Service:
    lab: Lab
    folder: Path
    project: Project

    def systemctl(self, words):
        return on(self.lab, "sensor1", f"{self.folder}/sh -c {shlex.quote(f'systemctl {words}; :')}")

    @property
    def is_active(self):
        return self.systemctl("is-active suricata") == "active"

    @property
    def calls(self):
        return (self.folder / "calls").read_text().split()

    @property
    def alerts(self):
        return (self.folder / "logs/fast.log").read_text()


@pytest.fixture
def service(make_lab, tmp_path):
    lab, folder = make_lab(sensors=1, quotas=[100]), tmp_path / "unit"
    files = {
        "suricata.yaml": CONFIG.format(folder=folder),
        "outputs.yaml": "%YAML 1.1\n---\noutputs: [{fast: {enabled: yes, filename: fast.log}}]\n",
        "rules/site.rules": RULES,
        "logs/fast.log": "",
        "path/systemctl": Path(__file__).with_name("systemctl.bash").read_text(),
        "sh": f'#!/bin/sh\nexport UNIT_FOLDER={folder} PATH={folder}/path:$PATH\nexec /bin/sh "$@"\n',
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    project = Project(tmp_path, lab.inventory)
    project.set_host_variables(sensor1={"ansible_shell_executable": str(folder / "sh")})
    service = Service(lab, folder, project)
    service.systemctl("start suricata")
    await_true(lambda: "Suricata-Main" in on(lab, "sensor1", "ss -0p"), "the service's socket")
    return service

"""What other programs may rely on."""

import json
import os
import subprocess
from pkgutil import resolve_name

import pytest
from playbook import CHECKOUT, PROGRAMS

NAMES = {
    "": "tune Verdict FactorbenchError load",
    ".samples": "summarise",
    ".analysis.anova": "Observations analyse",
    ".analysis.study": "Trial",
    ".analysis.rate_search": "next_probe",
    ".lab": "up down",
    ".workloads.base": "Site Workload",
    ".traffic.base": "Traffic",
    ".jobs": "Fault Job Output TrialFailed Upload",
}


@pytest.mark.parametrize("name", [f"factorbench{home}:{name}" for home in NAMES for name in NAMES[home].split()])
def test_it_imports(name):
    assert callable(resolve_name(name))


@pytest.mark.slow
def test_ansible_doc_shows_every_plugin():
    def ansible_doc(*arguments):
        environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "playbooks/collections")}
        command = [PROGRAMS / "ansible-doc", "--json", *arguments]
        return json.loads(subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL))

    names = {f"factorbench.bench.{file.stem}" for file in (CHECKOUT / "plugins/action").glob("*.py")}
    assert ansible_doc("--list", "factorbench.bench").keys() == names
    assert {name for name, page in ansible_doc(*names).items() if page["doc"]["description"]} == names

"""Debian's own suricata.service on the systemd guest, from `suggest` to the undo, with nothing copied by hand.

The service has one rule, and those of the file that FACTORBENCH_TEST_RULES names, if any. A few hundred are enough.
"""

import os
import random
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from faults.rig import await_true, kill
from playbook import PROGRAMS, Project, on

from factorbench.lab.layout import GUEST, SUDO_USER

pytestmark = pytest.mark.vm

PORT = "enp0s1"
FILE = "/etc/suricata/suricata.yaml"
RULE = 'alert http any any -> any any (msg:"a request"; flow:established,to_server; http.method; content:"GET"; sid:1;)'
INSTALL = f"""
set -e
DEBIAN_FRONTEND=noninteractive apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq suricata
sed -i 's/interface: eth0/interface: {PORT}/' {FILE}
rules=$(sed -n 's/^default-rule-path: *//p' {FILE})
mkdir -p $rules && {{ echo '{RULE}'; cat /tmp/more.rules; }} >$rules/suricata.rules
systemctl reset-failed suricata || true
systemctl restart suricata
"""
PATIENT = {"recovery": {"wait": 600, "silence": 180}}
EXPERIMENT = PATIENT | {
    "experiment": "service",
    "workload": {"type": "suricata", "service": "suricata.service", "ring_size": 5000},
    "traffic": {"type": "tcpreplay", "mix": "office", "pps": 200, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "replicates": 2,
    "preflight": False,
}


def is_active(vm):
    return on(vm, GUEST, "systemctl is-active suricata; :") == "active"


def await_capture(vm):
    for _ in range(300):
        if is_active(vm) and "Suricata-Main" in on(vm, GUEST, "ss -0p"):
            return
        time.sleep(1)
    pytest.fail("suricata.service does not capture")


@pytest.fixture(scope="module")
def vm(make_module_lab):
    lab = make_module_lab(vm=True, systemd=True)
    on(lab, GUEST, "systemctl is-system-running --wait; :")
    more = Path(os.environ.get("FACTORBENCH_TEST_RULES", os.devnull)).read_bytes()
    subprocess.run(["ssh", "-F", lab.ssh_config, GUEST, "cat >/tmp/more.rules"], input=more, check=True)
    on(lab, GUEST, INSTALL)
    await_capture(lab)
    return lab


@pytest.fixture
def project(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    project.set_host_variables(guest={"ansible_become_password": SUDO_USER, "capture_interface": PORT})
    return project


def factorbench(project, command, *options, status=0):
    inventories = (word for inventory in project.inventories for word in ("-i", inventory))
    words = [PROGRAMS / "factorbench", command, project.host(GUEST).path, *inventories, *options]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout
    return done.stdout


def test_suggest_writes_the_unit_into_the_experiment(vm, project):
    request = {"suggest_workload": "suricata", "suggest_stop_service": True, "suggest_output": "vars.yml"}
    project.run(playbook="suggest", rate_search={"max_trials": 4}, **request, **PATIENT)
    assert yaml.safe_load(project.vars_file.read_text())["workload"]["service"] == "suricata.service"
    await_capture(vm)


def test_run_apply_verify_and_undo(vm, project):
    found = on(vm, GUEST, f"cat {FILE}")
    project.run(EXPERIMENT)
    await_capture(vm)

    on(vm, GUEST, f"echo 'flow.memcap: plenty' >>{FILE}")
    assert "suricata -T refuses" in factorbench(project, "apply", status=2)
    on(vm, GUEST, f"sed -i '$d' {FILE}")
    assert (on(vm, GUEST, f"cat {FILE}"), is_active(vm)) == (found, True)

    assert "was restarted, and runs with the advice" in factorbench(project, "apply")
    assert "ring-size: 5000" in on(vm, GUEST, f"cat {FILE}")
    assert "suricata.service runs with them" in factorbench(project, "verify", "--applied", "--tolerance", "100")
    factorbench(project, "apply", "--undo")
    assert on(vm, GUEST, f"cat {FILE}") == found
    await_capture(vm)


def test_the_unit_is_back_after_each_of_ten_kills(vm, project):
    moments = random.Random(1)
    for _ in range(10):
        with project.start(EXPERIMENT | {"replicates": 50}) as process:
            try:
                await_true(lambda: not is_active(vm), "the unit's stop")
                time.sleep(moments.uniform(0, 20))
            finally:
                kill(process)
        project.run(playbook="restore")
        await_capture(vm)

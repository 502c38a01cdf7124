"""Experiments on the QEMU guest, where global sysctls, sudo and reboots are real."""

import json

import pytest
from playbook import Project, on

from factorbench.lab.layout import GUEST

pytestmark = pytest.mark.vm

SUDO_USER = SUDO_PASSWORD = "bench"
BUDGET = "net.core.netdev_budget"


@pytest.fixture(scope="module")
def vm(make_module_lab):
    return make_module_lab(vm=True)


def sweep(**keys):
    return {
        "experiment": "guest",
        "workload": {"type": "none"},
        "traffic": {"type": "tcpreplay", "pps": 500, "seconds": 1},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "budget", "sysctl": BUDGET, "levels": [600, 1200], "condition": True}],
        "replicates": 1,
    } | keys


def test_each_set_up_begins_with_a_new_boot_and_default_sysctls(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    first_boot = on(vm, GUEST, "cat /proc/sys/kernel/random/boot_id")
    # Not the run's doing, so only a real reboot takes it away.
    on(vm, GUEST, "sysctl net.core.dev_weight=99")
    seen = 'echo "{\\"weight\\": $(sysctl -n net.core.dev_weight), \\"seen\\": $(sysctl -n net.core.netdev_budget)}"'
    project.run(sweep(reset="reboot", workload={"type": "none", "collect": f"PATH=$PATH:/sbin; {seen}"}))
    host = project.host(GUEST)
    boots = host.table("boots.csv")
    assert len({first_boot, *(boot["boot_id"] for boot in boots)}) == len(boots) + 1 >= 3
    assert {boot[BUDGET] for boot in boots} == {"300"}
    assert sorted((trial["seen"], trial["weight"]) for trial in host.ok_trials) == [("1200", "64"), ("600", "64")]
    assert all(trial["sent"] == trial["processed"] == "500" for trial in host.ok_trials)
    assert on(vm, GUEST, f"sysctl -n {BUDGET}") == "300"
    assert host.verdict["virtual"] == "qemu"


def test_a_setting_that_a_real_device_lacks_is_an_error_before_the_first_trial(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    output = project.run(sweep(controls=[{"sysctl": "net.core.no_such_thing", "value": 1}]), succeeds=False)
    assert "'net.core.no_such_thing' cannot be set on guest" in output
    assert not (project.host(GUEST).path / "trials.csv").exists()


def test_a_sudo_user_gets_settings_as_root_and_a_command_as_itself(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    project.set_host_variables(guest={"ansible_user": SUDO_USER, "ansible_become_password": SUDO_PASSWORD})
    project.write("who.sh", 'touch here; echo "{\\"uid\\": $(id -u), \\"seen\\": $(cat $1)}"')
    workload = {"type": "command", "files": ["who.sh"], "run": "sh who.sh /proc/sys/net/core/netdev_budget"}
    project.run(sweep(workload=workload, traffic=None, response={"metric": "seen", "goal": "maximize"}))
    trials = project.host(GUEST).ok_trials
    assert sorted(trial["seen"] for trial in trials) == ["1200", "600"]
    assert {trial["uid"] for trial in trials} == {on(vm, GUEST, f"id -u {SUDO_USER}")}
    assert on(vm, GUEST, f"sysctl -n {BUDGET}; ls /var/lib | grep -c factorbench || true") == "300\n0"


def test_a_sensor_that_reboots_under_a_level_fails_that_trial_and_goes_on(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    crash = "if [ ! -e /var/tmp/crashed ]; then touch /var/tmp/crashed; sync; echo b >/proc/sysrq-trigger; fi"
    workload = {"type": "command", "become": True, "timeout": 10, "run": f"{crash}; echo '{json.dumps({'score': 1})}'"}
    response = {"metric": "score", "goal": "maximize"}
    project.run(sweep(workload=workload, traffic=None, response=response, recovery={"silence": 20}))
    trials = project.host(GUEST).trials
    assert [(trial["status"], trial["fault"]) for trial in trials] == [("failed", "sensor"), ("ok", ""), ("ok", "")]
    assert "It came back" in project.host(GUEST).log
    assert on(vm, GUEST, f"sysctl -n {BUDGET}") == "300"

"""What only the guest has: a driver's rings and coalescing, and interrupts that can be moved."""

import pytest
import yaml
from faults.rig import await_true, experiment, kill
from playbook import Project, on

from factorbench.lab.layout import GUEST

pytestmark = pytest.mark.vm

PORT = "$(basename $(dirname $(grep -l :c8:02 /sys/class/net/*/address)))"
STATE = f"PATH=$PATH:/sbin; ethtool -g {PORT}; ethtool -c {PORT}; grep . /proc/irq/*/smp_affinity_list; ls /var/lib"


@pytest.fixture(scope="module")
def vm(make_module_lab):
    return make_module_lab(vm=True)


def test_suggest_offers_the_knobs_that_the_guest_has(vm, tmp_path):
    project, before = Project(tmp_path, vm.inventory), on(vm, GUEST, STATE)
    request = {"suggest_workload": "tcpdump", "suggest_output": "vars.yml", "rate_search": {"max_trials": 4}}
    output = project.run(playbook="suggest", **request)
    text = project.vars_file.read_text()
    assert {factor["knob"] for factor in yaml.safe_load(text)["factors"]} >= {"rx_ring", "rx_usecs", "irq_affinity"}
    for lacking in ("governor", "power_mode", "lro"):
        assert lacking not in text
        assert any("left out" in line and lacking in line for line in output.splitlines())
    assert "refuses its present value" not in output
    assert on(vm, GUEST, STATE) == before


def test_restore_puts_back_a_config_file_and_the_interrupts(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    on(vm, GUEST, "printf 'a: 1 # one' >/etc/own.yml; chown bench /etc/own.yml; chmod 600 /etc/own.yml")
    state = f"{STATE}; md5sum /etc/own.yml; stat -c '%U %G %a' /etc/own.yml"
    before = on(vm, GUEST, state)
    factor = {"name": "a", "config": {"path": "/etc/own.yml", "key": "a"}, "levels": [2, 3]}
    definition = experiment("touch /tmp/began; sleep 900", factors=[factor], controls=[{"irq_affinity": "1"}])
    with project.start(definition) as process:
        try:
            await_true(lambda: "began" in on(vm, GUEST, "sleep 1; ls /tmp"), "the first trial")
        finally:
            kill(process)
    changed = set(on(vm, GUEST, state).splitlines()) - set(before.splitlines())
    assert any("smp_affinity_list:1" in line for line in changed) and any("own.yml" in line for line in changed)
    project.run(playbook="restore")
    assert on(vm, GUEST, state) == before

"""The systemd guest, reached as its sudo user: what a run meets on Raspberry Pi OS."""

import difflib
import json
import subprocess
import time

import pytest
import yaml
from faults.rig import await_true, experiment, kill
from playbook import CHECKOUT, Project, on

from factorbench.device import agent
from factorbench.lab.layout import GUEST, SUDO_USER

pytestmark = pytest.mark.vm

PORT = "enp0s1"
PPS = 300

# Like a tuning script in rc.local: it runs when the network is online, well after SSH answers.
LATE_UNIT = """
[Unit]
Wants=network-online.target
After=network-online.target ssh.service
[Service]
Type=oneshot
ExecStart=sh -c "sleep 15; sysctl net.core.dev_weight=99"
[Install]
WantedBy=multi-user.target
"""
# Like mDNS, but often enough to fall into every trial.
CHATTER_UNIT = f"""
[Service]
ExecStart=bash -c "exec 3<> <(:); while :; do echo 2>/dev/null >/dev/udp/ff02::fb%%{PORT}/5353; read -t 0.2 -u 3; done"
[Install]
WantedBy=multi-user.target
"""
# A boot may number the ports anew. With no DHCP server, NetworkManager tries the port's profile and rests, in turn.
STATE = f"""
sysctl net.core net.ipv6.conf.{PORT}.disable_ipv6 | grep -v netdev_rss_key
cat /sys/class/net/{PORT}/queues/rx-*/rps_*
ethtool -k {PORT}; ethtool -a {PORT}; ip -o link show {PORT} | cut -d: -f2-
swapon --show=NAME,SIZE,PRIO
nmcli -g DEVICE,STATE,CONNECTION device | sed -E 's/^{PORT}:(connecting.*:capture|disconnected:)$/resting/' | sort
nmcli -g GENERAL.AUTOCONNECT,GENERAL.NM-MANAGED device show {PORT}; nmcli -g NAME,AUTOCONNECT connection | sort
systemctl --failed --plain --no-legend
ls /var/lib | grep factorbench; :
"""
SEEN = (
    'echo "{\\"weight\\": $(cat /proc/sys/net/core/dev_weight), \\"swap_areas\\": $(grep -c ^/ /proc/swaps),'
    ' \\"booted\\": $(systemctl is-system-running | grep -cE "running|degraded")}"'
)


@pytest.fixture(scope="module")
def vm(make_module_lab):
    lab = make_module_lab(vm=True, systemd=True)
    on(lab, GUEST, "systemctl is-system-running --wait")
    return lab


def small(example, factor, **keys):
    """One of the study's experiments with all its controls, but one factor and a few light trials."""
    experiment = yaml.safe_load((CHECKOUT / f"examples/{example}.yml").read_text())
    experiment["factors"] = [each for each in experiment["factors"] if each["name"] == factor]
    experiment["traffic"] |= {"seconds": 1, "pps": "inherited" if keys.get("inherit") else PPS}
    experiment["workload"] |= keys.pop("workload", {})
    search = {"min_pps": PPS // 2, "max_pps": PPS, "max_trials": 4}
    budget = {"replicates": 2, "max_rounds": 1, "max_trials": 10, "rate_search": search}
    return experiment | budget | {"recovery": {"wait": 600, "silence": 180}} | keys


def sent_by_guest(vm):
    return int(on(vm, "generator", "cat /sys/class/net/to-guest/statistics/rx_packets"))


def ask_agent(vm, verbs):
    script = f"{agent.source()}(request; claim /var/lib/factorbench/test me 600 ''; use_interface {PORT}; {verbs})"
    ssh = ["ssh", "-F", vm.ssh_config, GUEST, """bash -c 'eval "$(cat)"'"""]
    return json.loads(subprocess.check_output(ssh, input=script, text=True).splitlines()[-1])


def test_it_has_the_services_of_raspberry_pi_os(vm):
    assert on(vm, GUEST, ". /etc/os-release; echo $VERSION_ID") == "13"
    assert on(vm, GUEST, "nmcli -g DEVICE,CONNECTION device | grep ^en | sort").split() == [
        f"{PORT}:capture",
        "enp0s2:management",
    ]
    assert on(vm, GUEST, "swapon --noheadings --show=NAME") == "/dev/zram0"
    assert "password is required" in on(vm, f"{SUDO_USER}@{GUEST}", "sudo -n true 2>&1; :")
    assert "default" not in on(vm, GUEST, "ip route")


def test_a_port_that_was_quiet_by_hand_is_left_quiet(vm):
    on(vm, GUEST, f"nmcli device set {PORT} managed no")
    as_a_reboot_does = "set_managed '' on"
    reply = ask_agent(vm, f'quiet_port; {as_a_reboot_does}; quiet_port; put_back; vacate; put managed "$(get_managed)"')
    on(vm, GUEST, f"nmcli device set {PORT} managed yes")
    assert reply["managed"] == "off"


def test_a_profile_that_was_brought_up_by_hand_comes_back(vm):
    profile = f"con-name by-hand ifname {PORT} autoconnect no ip4 10.201.200.3/24 ipv6.method disabled"
    on(vm, GUEST, f"nmcli connection add save no type ethernet {profile} && nmcli connection up by-hand")
    reply = ask_agent(vm, 'quiet_port; put managed "$(get_managed)"; put_back; vacate')
    active = on(vm, GUEST, f"nmcli -g GENERAL.CONNECTION device show {PORT}")
    on(vm, GUEST, "nmcli --wait 0 connection up capture && nmcli connection delete by-hand")
    assert (reply["managed"], active) == ("off", "by-hand")
    assert "unrestored" not in reply


def test_the_unit_that_holds_a_boot_is_named(vm):
    on(vm, GUEST, "systemd-run --no-block --unit stuck --service-type oneshot sleep 120")
    still_starting = 'bounded() { if [[ $3 == is-system-running ]]; then echo starting; else "${@:2}"; fi; }'
    reply = ask_agent(vm, f"{still_starting}; await_boot 1 ''; put_back; vacate")
    on(vm, GUEST, "systemctl stop stuck; systemctl reset-failed")
    assert reply["booting"] == "stuck.service"


def test_the_three_experiments_inherit_from_each_other_and_leave_the_guest_as_it_was(vm, tmp_path):
    for name, unit in {"late": LATE_UNIT, "chatter": CHATTER_UNIT}.items():
        on(vm, GUEST, f"cat >/etc/systemd/system/{name}.service <<'END'{unit}END")
    on(vm, GUEST, "systemctl enable late chatter; systemctl start chatter; sysctl net.core.dev_weight=99")
    project = Project(tmp_path, vm.inventory)
    project.set_host_variables(guest={"ansible_become_password": SUDO_USER})
    before = on(vm, GUEST, STATE).splitlines()

    def run(experiment):
        chatter = sent_by_guest(vm)
        time.sleep(5)
        assert sent_by_guest(vm) > chatter
        project.run(experiment, playbook="prepare", prepare_disk_check_mb=0)
        project.run()
        host = project.host(GUEST)
        # An emulator that is starved of CPU can miss a deadline, and the run then makes that trial again.
        assert len(host.ok_trials) >= max(2, len(host.trials) - 1)
        for trial in host.ok_trials:
            assert (trial["processed"], trial["unaccounted"]) == (trial["sent"], "0")
            assert PPS // 2 <= int(trial["sent"]) <= PPS
        after = on(vm, GUEST, STATE).splitlines()
        assert after == before, "\n".join(difflib.unified_diff(before, after))
        return host

    run(small("interface", "budget"))

    run(small("capture", "buffer", inherit="interface"))

    # The reboots come with Suricata, because it alone also counts what the sensor sends.
    rebooting = small("suricata", "runmode", inherit="capture", workload={"rule_count": 10, "collect": SEEN})
    rebooting |= {"reset": "reboot", "replicates": 1, "rate_search": False}
    rebooting["factors"] = [
        {"name": "runmode", "option": "runmode", "levels": ["autofp", "workers"], "condition": True}
    ]
    rebooting["controls"] += [{"sysctl": "net.core.dev_weight", "value": 128}]
    suricata = run(rebooting)
    assert len({boot["boot_id"] for boot in suricata.table("boots.csv")}) >= 2
    assert {boot["net.core.dev_weight"] for boot in suricata.table("boots.csv")} == {"99"}
    for trial in suricata.ok_trials:
        assert (trial["weight"], trial["swap_areas"], trial["booted"]) == ("128", "0", "1")
        assert trial["missed_alerts"] == "0" != trial["alerts"]
    assert on(vm, GUEST, "systemctl is-enabled suricata; systemctl is-active suricata; :") == "disabled\ninactive"

    assert "nothing to put back" in project.run(playbook="restore")


def test_after_a_reboot_that_nobody_asked_for_it_puts_itself_back(vm, tmp_path):
    project = Project(tmp_path, vm.inventory)
    on(vm, GUEST, "echo original >/etc/tuned-by-test")
    factors = [{"name": "text", "file": "/etc/tuned-by-test", "levels": ["1", "2"], "condition": True}]
    definition = experiment("sleep 900", factors=factors, recovery={"restore_after": 20, "silence": 180})
    with project.start(definition, "-l", GUEST, ansible_become_password=SUDO_USER) as process:
        await_true(lambda: on(vm, GUEST, "sleep 2; cat /etc/tuned-by-test") != "original", "the set-up", 600)
        kill(process)
    before = on(
        vm, GUEST, "cat /proc/sys/kernel/random/boot_id; systemd-run --on-active=1 systemctl reboot 2>/dev/null"
    )
    left = f"grep -x {before} /proc/sys/kernel/random/boot_id; cat /etc/tuned-by-test; "
    left += "find /var/lib/factorbench /etc/systemd/system -name 'factorbench*' 2>/dev/null; sleep 2"
    ssh = ["ssh", "-F", vm.ssh_config, GUEST, left]
    await_true(lambda: subprocess.run(ssh, capture_output=True, text=True).stdout == "original\n", "the boot hook", 600)

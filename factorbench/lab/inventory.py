"""The Ansible inventory of a lab."""

from typing import Any

from factorbench.lab.layout import GENERATOR, GUEST, ROUTER, SUDO_USER, Layout, Link
from factorbench.lab.ssh import control_path

# About what tcpreplay reaches over a veth on one core. The emulated NIC takes far less.
VETH_PPS = 300_000
GUEST_PPS = 10_000


def describe(layout: Layout) -> dict[str, Any]:
    sensors = {link.sensor: _sensor(layout, link) for link in layout.links}
    groups = {}
    if layout.sensors:
        groups["lab"] = {"hosts": {name: sensors[name] for name in layout.sensors}}
    if layout.vm:
        groups["vm"] = {"hosts": {GUEST: sensors[GUEST]}}
    return {
        "sensors": {"children": groups},
        "virtual": {
            "children": dict.fromkeys(groups),
            "hosts": dict.fromkeys(host for host in layout.namespace_hosts if host not in sensors),
            "vars": {
                # Ansible's own ControlPath is made from the host's name, which all labs share.
                "ansible_ssh_common_args": f"-F {layout.ssh_config} -o ControlPath={control_path(layout)}",
                "ansible_user": "root",
                "ansible_python_interpreter": "/usr/bin/python3",
            },
        },
    }


def _sensor(layout: Layout, link: Link) -> dict[str, str | int]:
    emulated = link.sensor == GUEST
    variables: dict[str, str | int] = {
        "capture_interface": link.far.mac if emulated else link.far.interface,
        "generator": GENERATOR,
        "send_interface": link.near.interface,
        "line_pps_limit": GUEST_PPS if emulated else VETH_PPS,
        "traffic_address": link.far.address,
    }
    if emulated and layout.systemd:
        # Ansible gives sudo's prompt 12 s, which a busy emulator can miss.
        variables |= {"ansible_user": SUDO_USER, "ansible_ssh_timeout": 120}
    if layout.router:
        variables |= {"router": ROUTER, "router_interface": link.router_interface}
    return variables

"""Taking a device for a run and giving it back, and the guard on its management interfaces."""

import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from factorbench.device import owner
from factorbench.device.agent import Lease, Reply, Request, Shell, ask, ask_each
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.experiment.wiring import Wiring
from factorbench.settings import Setting
from factorbench.text import printable

RESTORE_S = 120.0
"""Putting settings back can mean links that renegotiate and swap that is read in."""
_TAKE_OVER = "run playbooks/restore.yml with -e restore_take_over=true"


def place(device: Device, sensor: str, wiring: Wiring, *, local: bool) -> tuple[str, str, str]:
    """The host, the lease's name on it, and the interface."""
    if device == "sensor":
        # Several inventory hosts can be the control host itself, each with a workload of its own.
        return sensor, f"sensor-{quote(sensor, safe='')}" if local else "sensor", wiring.capture_interface or ""
    host, interface = {
        "generator": (wiring.generator, wiring.send_interface),
        "router": (wiring.router, wiring.router_interface),
    }[device]
    return host or "", _port_name(interface or ""), interface or ""


def _port_name(interface: str) -> str:
    return f"port-{quote(interface.lower(), safe='')}"


def resolve(shell: Shell, name: str, interface: str, seconds: float) -> str:
    """A port has one lease, whether the inventory gives its name or its MAC address."""
    if name != _port_name(interface) or ":" not in interface:
        return name
    return _port_name(probe(shell, name, seconds, Request().add("use_interface", interface))["interface"])


def probe(shell: Shell, name: str, seconds: float, more: Request | None = None) -> Reply:
    """What can be learnt as the login user, with nothing written."""
    request = (more or Request()).add("probe", name)
    return ask_each(shell, [request], as_root=False, seconds=seconds)[0].checked()


def lease_for(probed: Reply, host: str, name: str, interface: str, holder: str, *, need_root: bool) -> Lease:
    as_root = need_root and probed["uid"] != "0"
    home = "root" if need_root or probed["uid"] == "0" else "user"
    machine = f"{probed['boot_id']} {probed['network']}"
    return Lease(host, f"{probed[f'{home}.state']}/{name}", holder, as_root, interface, machine=machine)


def claim(
    shell: Shell,
    lease: Lease,
    probed: Reply,
    what: str,
    seconds: float,
    *,
    may_reboot: bool = False,
    force: bool = False,
) -> Reply:
    """Lock the lease, and undo what an earlier run left on it. With `force`, even if that run may be alive."""
    # A run without root has a lease of its own, so both are looked at.
    holders = [probed[key] for key in ("root.holder", "user.holder") if probed.get(key, lease.owner) != lease.owner]
    if alive := [holder for holder in holders if not (force or owner.is_gone(holder))]:
        raise owner.in_use(what, alive[0], _TAKE_OVER)
    stale = holders[0] if holders else ""
    for _ in range(2):
        request = Request().add("allow_reboot") if may_reboot else Request()
        request.add("claim", lease.folder, lease.owner, lease.seconds, stale)
        reply = ask(shell, lease, request, seconds + RESTORE_S)
        stale = reply.get("holder", "")
        if not stale:
            return reply
        if not (force or owner.is_gone(stale)):
            break
    raise owner.in_use(what, stale, _TAKE_OVER)


def clear_other_home(shell: Shell, lease: Lease, probed: Reply, what: str, seconds: float) -> None:
    """Undo what a run with root left, before a run without; or the reverse. Its changes would pass for originals."""
    for home in ("root", "user"):
        folder = f"{probed[f'{home}.state']}/{lease.folder.rpartition('/')[2]}"
        ours = folder == lease.folder or probed.get(f"{home}.holder") == lease.owner
        if f"{home}.used" in probed and probed["uid"] != "0" and not ours:
            other = replace(lease, folder=folder, as_root=home == "root")
            claim(shell, other, probed, what, seconds)
            if troubles := unrestored(leave(shell, other, seconds), what):
                raise FactorbenchError(" ".join(["An earlier run left changes.", *troubles]))


def leave(shell: Shell, lease: Lease, seconds: float) -> Reply:
    return ask(shell, lease, Request().add("leave", lease.folder, lease.owner, lease.seconds), seconds + RESTORE_S)


def claim_lapsed(shell: Shell, lease: Lease, what: str, seconds: float) -> bool:
    """For a lease that is no longer ours: take it if its watchdog could not put everything back, and no run has it."""
    probed = probe(shell, lease.folder.rpartition("/")[2], seconds)
    homes = [home for home in ("root", "user") if lease.folder.startswith(probed[f"{home}.state"] + "/")]
    if is_left := any(f"{home}.used" in probed and f"{home}.holder" not in probed for home in homes):
        claim(shell, lease, probed, what, seconds, may_reboot=True)
    return is_left


def title(device: Device, lease: Lease) -> str:
    return lease.host if device == "sensor" else f"port {lease.interface} of {lease.host}"


def unrestored(reply: Reply, what: str) -> list[str]:
    return [f"{what}: {line}" for line in reply.get("unrestored", "").splitlines()] + [
        f"{what}: what {file} changed is not back at {value}. Run playbooks/restore.yml with that experiment's file, "
        "and that task file in its old place."
        for file, value in task_records(reply).items()
    ]


def spared(reply: Reply, what: str) -> list[str]:
    """Where the owner's version of each file is that was replaced whole."""
    return [f"{what}: {printable(line)}" for line in dict.fromkeys(reply.get("spared", "").splitlines())]


def task_records(reply: Reply) -> dict[str, str]:
    """What the user's tasks changed and have not put back: the original as JSON, by `apply` file."""
    numbers = [key.removesuffix(".key") for key in reply if re.fullmatch(r"tasks\.\d+\.key", key)]
    return {reply[f"{number}.key"]: reply[f"{number}.value"] for number in numbers}


def guard(probed: Reply, host: str, wiring: Wiring, settings: Iterable[Setting], *used: tuple[str, str]) -> None:
    """Refuse to use or reconfigure a management interface. `used` pairs a name with the inventory's word for it."""
    parameters = [setting.parameter for setting in settings]
    named = [(name, name) for name in probed["management"].split() if any(p.touches(name) for p in parameters)]
    for name, given in (*used, *named):
        if name in probed["management"].split() and not {name, given} & set(wiring.allow_interfaces):
            raise FactorbenchError(
                f"{name} on {host} carries the default route or the SSH session, and an experiment could cut it off "
                f"or flood that network. Use another port, or set allow_interfaces: [{name}] for this sensor."
            )

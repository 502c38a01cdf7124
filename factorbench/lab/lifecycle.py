"""Bringing a lab up and taking it down."""

import fcntl
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

import yaml

from factorbench.errors import FactorbenchError
from factorbench.lab import cgroups, guest, inventory, network, processes, programs, ssh
from factorbench.lab.layout import DEFAULT_NAME, Layout, assign_quotas, lay_out

_PACKAGES = {
    "ip": "iproute2",
    "ethtool": "ethtool",
    "sysctl": "procps",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "sshd": "openssh-server",
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "mount": "mount",
}


@dataclass(frozen=True)
class Lab:
    """A lab that is up."""

    layout: Layout

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def inventory(self) -> Path:
        return self.layout.inventory

    @property
    def sensors(self) -> list[str]:
        return [link.sensor for link in self.layout.links]

    @property
    def ssh_config(self) -> Path:
        """For `ssh -F FILE HOST`."""
        return self.layout.ssh_config

    def namespace(self, host: str) -> str:
        """The name that `ip netns exec` takes."""
        return self.layout.namespace(self._among(self.layout.namespace_hosts, host))

    def state_dir(self, host: str) -> Path:
        """The folder that the host's sessions see as FACTORBENCH_STATE."""
        return self.layout.state_dir(self._among(self.layout.namespace_hosts, host))

    def cgroup(self, sensor: str) -> Path:
        """The folder that the sensor's sessions see as FACTORBENCH_CGROUP."""
        return cgroups.require_hierarchy().root / self.layout.namespace(self._among(self.layout.sensors, sensor))

    def set_quota(self, sensor: str, pct: float) -> None:
        """Allow the sensor's workload `pct` percent of one core, from now on."""
        cgroups.require_hierarchy().set_quota(self.cgroup(sensor).name, pct)

    def _among(self, hosts: list[str], host: str) -> str:
        if host not in hosts:
            raise FactorbenchError(f"lab {self.name}: {host!r} is not one of: {', '.join(hosts) or '(none)'}.")
        return host


def up(
    sensors: int | None = None,
    quotas: Sequence[float] = (),
    *,
    router: bool = False,
    vm: bool = False,
    systemd: bool = False,
    disk_mb_per_s: float | None = None,
    name: str = DEFAULT_NAME,
) -> Lab:
    """Build the lab. One that is up in the same shape only has its quotas set; any other of that name is replaced."""
    lab = Lab(lay_out(name, sensors, router, vm, systemd, disk_mb_per_s))
    quota_of = assign_quotas(lab.layout, quotas)
    for pct in quota_of.values():
        cgroups.bandwidth(pct)  # Refuses a bad quota before a running lab is touched.
    programs.require_root("up")
    programs.require(_PACKAGES | (guest.PACKAGES if vm else {}))
    with _reported("up"), _on_signals(signal.default_int_handler), _locked(lab.layout):
        if not _is_up(lab):
            try:
                _dismantle(lab.layout)
                _build(lab)
            except BaseException:
                _remove(lab.layout)
                raise
        for sensor, pct in quota_of.items():
            lab.set_quota(sensor, pct)
    return lab


def down(name: str = DEFAULT_NAME) -> None:
    """Remove all of the lab, or what remains of it. Results saved beside its inventory stay."""
    layout = Layout(name)
    programs.require_root("down")
    with _reported("down"), _locked(layout):
        _remove(layout)


def _inventory_text(layout: Layout) -> str:
    """It differs between labs of different shapes."""
    text = yaml.safe_dump(inventory.describe(layout), sort_keys=False, width=1000)
    if layout.disk_mb_per_s is not None:
        text += f"# The guest's disk writes {layout.disk_mb_per_s:g} MB/s.\n"
    return text


def _is_up(lab: Lab) -> bool:
    layout = lab.layout
    return (
        layout.inventory.exists()
        and layout.inventory.read_text() == _inventory_text(layout)
        and layout.ssh_config.exists()
        and all(lab.state_dir(host).is_dir() for host in layout.namespace_hosts)
        and all(lab.cgroup(sensor).is_dir() for sensor in layout.sensors)
        and network.is_intact(layout)
    )


def _build(lab: Lab) -> None:
    layout = lab.layout
    for folder in (layout.folder, layout.hosts_dir, *map(layout.state_dir, layout.namespace_hosts)):
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)  # Whatever the umask: tcpdump writes below here after it has given up root.
    for sensor in layout.sensors:
        cgroups.require_hierarchy().create(layout.namespace(sensor))
    network.build(layout)
    ssh.configure(layout, {sensor: lab.cgroup(sensor) for sensor in layout.sensors})
    if layout.vm:
        guest.start(layout, guest.cached_image(layout.systemd))
    layout.inventory.write_text(_inventory_text(layout))  # Last, so that it vouches for the rest.


def _dismantle(layout: Layout) -> None:
    layout.inventory.unlink(missing_ok=True)
    hierarchy = cgroups.find_hierarchy()
    groups = hierarchy.groups(layout.prefix) if hierarchy else []
    processes.close_control_masters(layout.ssh_dir)
    if layout.ssh_dir.exists():
        shutil.rmtree(layout.ssh_dir)  # First, so that nobody logs in while the processes are being ended.
    processes.end_all(network.namespaces(layout), groups)
    network.remove(layout)
    for group in groups:
        group.rmdir()
    if layout.hosts_dir.exists():
        shutil.rmtree(layout.hosts_dir)


def _remove(layout: Layout) -> None:
    with _on_signals(signal.SIG_IGN):
        _dismantle(layout)
        if not any(layout.folder.iterdir()):
            layout.folder.rmdir()


@contextmanager
def _locked(layout: Layout) -> Iterator[None]:
    """Hold the lab's folder as a lock, so that no lock file is left over."""
    while True:
        layout.folder.mkdir(exist_ok=True)
        descriptor = os.open(layout.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            current = False
            with suppress(FileNotFoundError):  # The holder we waited for may have removed the folder.
                current = os.path.samestat(os.fstat(descriptor), layout.folder.stat())
            if current:
                yield
                return
        finally:
            os.close(descriptor)


@contextmanager
def _on_signals(handler: Callable[[int, FrameType | None], object] | signal.Handlers) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main_thread else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def _reported(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FactorbenchError(
            f"lab {action}: {error}. The lab needs to write to /var/lib, /run and the cgroup tree; "
            "a container must be privileged."
        ) from error

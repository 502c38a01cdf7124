"""What a lab consists of and what its parts are called. Nothing here touches the machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from factorbench.errors import FactorbenchError

DEFAULT_NAME = "default"
DEFAULT_QUOTAS_PCT = (5.0, 8.0)
MAX_SENSORS = 64
DISK_MB_PER_S = (0.1, 10_000)
GENERATOR = "generator"
ROUTER = "router"
GUEST = "guest"
SUDO_USER = "bench"
CAPTURE_INTERFACE = "cap0"

# Short enough for the path of an SSH control socket. No dot: dots separate the parts of a namespace's name.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")


@dataclass(frozen=True)
class End:
    """One end of a link."""

    interface: str
    mac: str
    address: str


@dataclass(frozen=True)
class Link:
    """The wire from the generator to one sensor. Its number makes its addresses unique within the lab."""

    sensor: str
    number: int

    @property
    def near(self) -> End:
        return self._end(f"to-{self.sensor}", 1)

    @property
    def far(self) -> End:
        return self._end(CAPTURE_INTERFACE, 2)

    @property
    def router_interface(self) -> str:
        return f"out-{self.sensor}"

    def _end(self, interface: str, side: int) -> End:
        return End(interface, f"02:fb:00:00:{self.number:02x}:{side:02x}", f"10.201.{self.number}.{side}")


GUEST_LINK = Link(GUEST, 200)
GUEST_MANAGEMENT = Link("guest-ssh", 201)


@dataclass(frozen=True)
class Layout:
    name: str
    sensor_count: int = 0
    router: bool = False
    vm: bool = False
    systemd: bool = False
    disk_mb_per_s: float | None = None
    """How fast the guest's disk writes. None leaves it as fast as the host's memory."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise FactorbenchError(
                f"lab: {self.name!r} cannot name a lab. Use up to 40 letters, digits, '-' and '_', "
                "starting with a letter or a digit."
            )

    @property
    def sensors(self) -> list[str]:
        """The sensors that are namespaces; the guest is not among them."""
        return [f"sensor{number}" for number in range(1, self.sensor_count + 1)]

    @property
    def namespace_hosts(self) -> list[str]:
        return [*self.sensors, GENERATOR, *([ROUTER] if self.router else [])]

    @property
    def links(self) -> list[Link]:
        veths = [Link(sensor, number) for number, sensor in enumerate(self.sensors, start=1)]
        return [*veths, *([GUEST_LINK] if self.vm else [])]

    @property
    def prefix(self) -> str:
        """What the names of this lab's namespaces and cgroups start with, and those of no other lab."""
        return f"factorbench.{self.name}."

    def namespace(self, host: str) -> str:
        return self.prefix + host

    @property
    def folder(self) -> Path:
        return Path(f"/var/lib/factorbench-lab-{self.name}")

    @property
    def inventory(self) -> Path:
        return self.folder / "inventory.yml"

    @property
    def ssh_dir(self) -> Path:
        return self.folder / "ssh"

    @property
    def ssh_config(self) -> Path:
        return self.ssh_dir / "config"

    @property
    def hosts_dir(self) -> Path:
        return self.folder / "hosts"

    def state_dir(self, host: str) -> Path:
        return self.hosts_dir / host


def lay_out(
    name: str, sensors: int | None, router: bool, vm: bool, systemd: bool = False, disk_mb_per_s: float | None = None
) -> Layout:
    if systemd and not vm:
        raise FactorbenchError("lab: only the guest can run systemd. Ask for both: --vm --systemd.")
    if disk_mb_per_s is not None:
        slowest, fastest = DISK_MB_PER_S
        if not vm:
            raise FactorbenchError("lab: only the guest has a disk of its own. Ask for both: --vm --disk-mb-per-s N.")
        if not slowest <= disk_mb_per_s <= fastest:
            raise FactorbenchError(
                f"lab: a disk of {disk_mb_per_s:g} MB/s is out of range. Give {slowest} to {fastest}."
            )
    if sensors is None:
        sensors = 0 if vm else 2
    fewest = 0 if vm else 1
    if not fewest <= sensors <= MAX_SENSORS:
        raise FactorbenchError(f"lab: cannot build {sensors} sensors. Ask for {fewest} to {MAX_SENSORS}.")
    return Layout(name, sensors, router, vm, systemd, disk_mb_per_s)


def assign_quotas(layout: Layout, quotas: Sequence[float]) -> dict[str, float]:
    """Give each sensor its quota; a short list repeats."""
    if len(quotas) > layout.sensor_count:
        raise FactorbenchError(
            f"lab: more quotas ({len(quotas)}) than namespace sensors ({layout.sensor_count}). "
            "Give fewer quotas, or more sensors with --sensors."
        )
    repeated = islice(cycle(quotas or DEFAULT_QUOTAS_PCT), layout.sensor_count)
    return dict(zip(layout.sensors, repeated, strict=True))

"""The inventory variables that say how a sensor is connected."""

import hashlib
from typing import Self

from pydantic import Field, field_validator

from factorbench.fields import Positive, Section

CONTROL_HOST = "localhost"
GIGABIT_PPS = 1_488_095
"""Of the smallest frames."""
_INTERFACE = r"^([^\s/:]{1,15}|([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2})$"


class Wiring(Section):
    capture_interface: str | None = Field(None, pattern=_INTERFACE)
    """The sensor's port at which the traffic arrives, by name or MAC address."""
    generator: str = CONTROL_HOST
    """The inventory host that sends. By default the control host."""
    send_interface: str | None = Field(None, pattern=_INTERFACE)
    """The generator's port towards this sensor. Sensors that share one take turns."""
    replay_on_board: bool = False
    """No generator and no cable: the sensor replays to itself through a veth pair, and leaves its real ports alone."""
    line_pps_limit: Positive | None = None
    """The most packets per second that the link carries. A rate search goes no higher."""
    data_dir: str | None = Field(None, pattern=r"^/")
    """The sensor's folder for a trial's capture files. By default factorbench's own."""
    traffic_address: str | None = Field(None, pattern=r"^[0-9A-Fa-f.:]+$")
    """The sensor's IP address on the test link, for iperf3."""
    router: str | None = None
    """The inventory host between generator and sensor that drops packets or limits the link."""
    router_interface: str | None = Field(None, pattern=_INTERFACE)
    """The router's port towards this sensor."""
    pool: str | None = Field(None, pattern=r"^\w[\w.+-]{0,63}$")
    """Sensors with the same name here are identical boards, and share one search, one verdict and one folder."""
    allow_interfaces: tuple[str, ...] = ()
    """Interfaces that may be used although they carry the default route or the SSH session."""

    @field_validator("allow_interfaces", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    def through_veth(self, host: str) -> Self:
        """The wiring of a replay on the board."""
        # Several inventory hosts can be one machine.
        pair = f"fbveth{hashlib.sha256(host.encode()).hexdigest()[:5]}"
        ports = {"capture_interface": f"{pair}-in", "generator": host, "send_interface": f"{pair}-out"}
        unused: dict[str, object] = {"router": None, "router_interface": None}
        # An allowed interface is not quieted, and the pair is silent from the start.
        unused |= {"allow_interfaces": (f"{pair}-in",)}
        return self.model_copy(update=ports | unused | {"line_pps_limit": self.line_pps_limit or GIGABIT_PPS})

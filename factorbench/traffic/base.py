"""What a traffic generator tells the trial loop. To add one, subclass `Traffic` and give it an entry point."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from factorbench.fields import Positive, Real, Section
from factorbench.jobs import PREPARE_ADVICE, Job, Output, Upload
from factorbench.packets.capture import Capture, Census
from factorbench.packets.ports import PortRange


@dataclass(frozen=True)
class Port:
    """Where on the generator the traffic leaves."""

    interface: str
    files: str
    """Holds the traffic's uploads."""
    address: str
    """The sensor's `traffic_address`, or empty."""
    versions: Mapping[str, str]
    """What each of `version_commands` printed."""
    login_user: str = ""
    """Who runs a job that is not to run as root. Empty where the generator is not entered through sudo."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The trial's levels, as environment variables."""
    passes_sent: int = 0
    """Over the capture, to a workload that still runs and remembers their flows."""


@dataclass(frozen=True)
class CaptureOptions:
    """What the control host needs to make the files that traffic is sent from."""

    cache: Path
    seed: int
    mtu: int
    sensor_mac: str = ""
    most_packets: float | None = None
    """The most that one trial of the run sends, where that is known beforehand."""
    reads_payloads: bool = False
    """Whether what the workload costs depends on what the packets hold."""
    named_ports: tuple[PortRange, ...] = ()
    """The ports and ranges that the workload's rules tell apart."""


Stock = CaptureOptions
"""The name that other packages' kinds may import it by."""


class Traffic(Section):
    type: str
    pps: Positive | None = None
    """Packets per second, or `inherited` for the rate that the inherited experiment found."""
    overload: Annotated[Real, Field(ge=1, le=100)] | None = None
    """In place of `pps`: send so many times the rate that the baseline gets through, such as 1.5.
    Up to five trials before round 1 find that rate on each sensor."""
    seconds: Annotated[Positive, Field(le=86_400)] | None = None
    """How long each trial's traffic lasts."""
    drop_pattern: Literal["random", "regular"] = "random"
    """How the router picks the packets that it drops."""
    drop_pct: Annotated[Real, Field(ge=0, le=100)] | None = None
    """The share of packets that the router drops on their way to the sensor."""
    link_mbps: Positive | None = None
    """The rate to which the router limits the link to the sensor."""

    METRICS: ClassVar[Mapping[str, str]] = {}
    """What `metrics` yields, with descriptions, beside the ledger's `sent` and `offered_pps`."""
    ADDRESSED: ClassVar[bool] = False
    """It goes through the IP stack to `traffic_address`. Other traffic is raw frames out of `send_interface`."""
    DSCP: ClassVar[int | None] = None
    """The mark on its test packets. The dropper spares the others, so that a stalled flow can still be ended."""
    OLDEST: ClassVar[Mapping[str, str]] = {}
    """The oldest version that will do, such as "4.2", by program."""

    @model_validator(mode="after")
    def _overload_alone(self) -> Self:
        if self.overload and (self.pps or getattr(self, "mbps", None)):
            raise ValueError("overload finds the rate by itself. Remove it, or pps and mbps.")
        if self.overload and not self.seconds:
            raise ValueError("overload needs a length of time. Add seconds.")
        return self

    @property
    def is_counted_by_port(self) -> bool:
        """Whether `send_interface` counts every packet that is sent, so that `sent` can be checked against it."""
        return False

    @property
    def stand_ins(self) -> tuple[str, ...]:
        """What it sends in place of the user's own packets, for the headline of a workload that reads them."""
        return ()

    def suited_to(self, *, tracks_flows: bool) -> Self:
        """A copy in which the keys that the user left to the workload's needs are decided."""
        return self

    def at_rate(self, pps: float, seconds: float) -> Self:
        """A copy with this rate and length, in place of whichever keys gave its own."""
        cleared: dict[str, None] = {key: None for key in ("mbps", "packets") if key in type(self).model_fields}
        return self.model_copy(update={**cleared, "pps": pps, "seconds": seconds})

    def lasting(self, seconds: float) -> Self:
        """A copy with this length, at its own rate."""
        cleared = {"packets": None} if "packets" in type(self).model_fields else {}
        return self.model_copy(update={**cleared, "seconds": seconds})

    def length_s(self) -> float | None:
        """How long one trial's traffic lasts, where the control host can tell."""
        return self.seconds

    def packets_per_trial(self, options: CaptureOptions) -> float | None:
        """None where it is not known beforehand."""
        return self.pps * self.seconds if self.pps and self.seconds else None

    def first_pass(self, options: CaptureOptions) -> Capture | None:
        """The frames that it sends over and over, or some like them. None where the control host cannot see them."""
        return None

    def census(self, options: CaptureOptions) -> Census | None:
        """None where the control host cannot see the frames."""
        return Census()

    def may_go_on(self, options: CaptureOptions) -> bool:
        """Whether a workload that has had one trial's traffic must work as hard on the next one's."""
        return False

    def cautions(self, port: Port, options: CaptureOptions) -> tuple[str, ...]:
        """Why this load may differ from the one that the user has in mind."""
        return ()

    @property
    def needs_router(self) -> bool:
        return self.drop_pct is not None or self.link_mbps is not None

    def lacks(self, rate_is_searched: bool) -> str | None:
        """What the section still needs, once factors have set their keys, as a message."""
        return None

    def programs(self) -> tuple[str, ...]:
        """What must be installed on the generator."""
        return ()

    def sensor_programs(self) -> tuple[str, ...]:
        return ()

    def version_commands(self) -> Mapping[str, tuple[str, ...]]:
        """For each of `programs`, a command that prints its version and fails where it is missing."""
        return {program: (program, "--version") for program in self.programs()}

    def advice(self, program: str) -> str:
        """How to get a missing program."""
        return PREPARE_ADVICE

    def uploads(self, options: CaptureOptions) -> tuple[Upload, ...]:
        return ()

    def generator_files(self) -> tuple[str, ...]:
        """Files that must already lie on the generator."""
        return ()

    def preparation(self, port: Port) -> tuple[tuple[str, str, str], ...]:
        """Settings that the port needs, as (kind, key, value). Raises `FactorbenchError` where it cannot send."""
        return ()

    def server(self, address: str) -> Job | None:
        """What must run on the sensor to receive it."""
        return None

    def longest_s(self, options: CaptureOptions) -> float:
        """An upper estimate of how long the job takes. Its deadline is set from this."""
        raise NotImplementedError

    def job(self, port: Port, options: CaptureOptions) -> Job:
        raise NotImplementedError

    def metrics(self, output: Output) -> dict[str, float]:
        """Read the ended job's output, or raise `TrialFailed`.

        Gives `sent` and `offered_pps` where packets are counted, and `rate_error_pct`, the signed
        distance from the rate asked for, where one was asked for. The trial loop judges that.
        """
        raise NotImplementedError


class NoTraffic(Traffic):
    type: Literal["none"] = "none"

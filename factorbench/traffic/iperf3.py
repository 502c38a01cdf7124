"""iperf3: UDP or TCP through the IP stack, to a server on the sensor."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from factorbench.errors import FactorbenchError
from factorbench.fields import Count, Positive, Whole
from factorbench.jobs import Fault, Job, Output, TrialFailed, is_older
from factorbench.traffic.base import CaptureOptions, Port, Traffic

_DATAGRAM_BYTES = 1448
_LARGEST_DATAGRAM = 65_507
_CONNECT_S = 5
_LONGEST_S = 86_400


class Iperf3(Traffic):
    type: Literal["iperf3"] = "iperf3"
    protocol: Literal["udp", "tcp"] = "udp"
    """UDP is sent at a set rate. TCP finds its own."""
    mbps: Positive | None = None
    """Megabits of payload per second, in place of `pps`. For TCP it is a ceiling."""
    length: Annotated[Whole, Field(ge=16, le=2**20)] | None = None
    """Bytes of payload in a datagram (by default 1448), or in one TCP write (by default 128 KiB)."""
    packets: Annotated[Count, Field(ge=2)] | None = None
    """The number of datagrams to send, in place of `seconds`."""
    port: Annotated[Count, Field(le=65_535)] = 5201
    """The server's port on the sensor."""
    congestion: str | None = Field(None, pattern=r"^\w+$")
    """TCP's congestion control, such as `cubic`, `reno` or `bbr`. By default the generator's."""

    ADDRESSED = True
    DSCP = 3  # From RFC 2474's pool for local use.
    METRICS = {  # noqa: RUF012
        "throughput_mbps": "payload that reached the iperf3 server, in Mbit/s",
        "retransmits": "TCP segments that were sent again",
        "received": "UDP datagrams that the iperf3 server read",
        "iperf_loss_pct": "UDP datagrams that the iperf3 server did not read, in % of sent",
        "jitter_ms": "the smoothed variation in UDP datagrams' delay, in milliseconds",
    }
    OLDEST = {"iperf3": "3.1"}  # noqa: RUF012

    @field_validator("protocol", mode="before")
    @classmethod
    def _either_case(cls, protocol: object) -> object:
        return protocol.lower() if isinstance(protocol, str) else protocol

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pps and self.mbps:
            raise ValueError("give pps or mbps, not both.")
        if self.packets and self.seconds:
            raise ValueError("give packets or seconds, not both.")
        if self.protocol == "tcp" and (self.pps or self.overload or self.packets):
            raise ValueError("TCP has no set number of packets. Use mbps and seconds, or protocol: udp.")
        if self.protocol == "tcp" and (self.seconds or 0) % 1:
            raise ValueError(f"iperf3 times TCP in whole seconds, not {self.seconds:g}. Round it.")
        if self.protocol == "udp" and self._datagram_bytes > _LARGEST_DATAGRAM:
            raise ValueError(f"a datagram holds at most {_LARGEST_DATAGRAM} bytes. Lower the length.")
        return self

    def lacks(self, rate_is_searched: bool) -> str | None:
        if self.protocol == "tcp":
            if rate_is_searched:
                return "TCP finds its own rate, so there is none to search. Use throughput_mbps, or protocol: udp."
            return None if self.seconds else "TCP needs a length of time. Add seconds."
        if not (self.pps or self.mbps or self.overload or rate_is_searched):
            return "UDP needs a rate. Add pps or mbps, or write protocol: tcp."
        if not (self.seconds or self.packets or rate_is_searched):
            return "UDP needs an end. Add seconds or packets."
        return None

    def programs(self) -> tuple[str, ...]:
        return ("iperf3",)

    def sensor_programs(self) -> tuple[str, ...]:
        return ("iperf3",)

    def preparation(self, port: Port) -> tuple[tuple[str, str, str], ...]:
        # Over a virtual link the dropper would otherwise meet segments of 64 KiB.
        offloads = ("tso", "gso") if self.needs_router and port.interface else ()
        return tuple(("ethtool", f"features.{name}", "off") for name in offloads)

    def server(self, address: str) -> Job:
        # Its own --forceflush is missing from 3.1.3, which Ubuntu 18.04 has.
        argv = ("stdbuf", "-oL", "iperf3", "--server", "--bind", address, "--port", str(self.port), "--interval", "0")
        return Job(argv, ready="Server listening on ")

    @property
    def _datagram_bytes(self) -> int:
        return self.length or _DATAGRAM_BYTES

    @property
    def _datagrams_per_s(self) -> float:
        return self.pps or (self.mbps or 0) * 1e6 / 8 / self._datagram_bytes

    def at_rate(self, pps: float, seconds: float) -> Self:
        if self.protocol == "udp":
            return super().at_rate(pps, seconds)
        return self.model_copy(update={"mbps": pps * _DATAGRAM_BYTES * 8 / 1e6, "seconds": math.ceil(seconds)})

    def length_s(self) -> float | None:
        return self.packets / self._datagrams_per_s if self.packets and self._datagrams_per_s else self.seconds

    def longest_s(self, options: CaptureOptions) -> float:
        return _CONNECT_S + (self.length_s() or 0)

    def cautions(self, port: Port, options: CaptureOptions) -> tuple[str, ...]:
        if self.protocol == "udp" and _is_before_3_2(port):
            return ("The generator's iperf3 sends ten bursts a second, not an even stream. 3.2 or later paces evenly.",)
        return ()

    def job(self, port: Port, options: CaptureOptions) -> Job:
        if (self.seconds or 0) > _LONGEST_S:
            raise FactorbenchError(f"iperf3 sends for at most {_LONGEST_S:,} seconds. Choose a shorter time.")
        argv = ["iperf3", "--client", port.address, "--port", str(self.port), "--json", "--interval", "0"]
        argv += [] if _is_before_3_2(port) else ["--connect-timeout", str(1000 * _CONNECT_S)]
        rate = "--bandwidth" if _is_before_3_2(port) else "--bitrate"
        if self.protocol == "udp":
            bits_per_s = self._datagrams_per_s * self._datagram_bytes * 8
            argv += ["--udp", "--length", str(self._datagram_bytes), rate, str(math.ceil(bits_per_s))]
        else:
            argv += [rate, str(math.ceil((self.mbps or 0) * 1e6))]
            argv += ["--length", str(self.length)] if self.length else []
            argv += ["--congestion", self.congestion] if self.congestion else []
        if self.seconds and not self.seconds % 1:
            argv += ["--time", str(int(self.seconds))]
        else:
            argv += ["--blockcount", str(self.packets or max(2, round(self._datagrams_per_s * (self.seconds or 0))))]
        if self.drop_pct is not None:
            argv += ["--tos", str(self.DSCP << 2)]
        return Job(tuple(argv))

    def metrics(self, output: Output) -> dict[str, float]:
        try:
            report = json.loads(output.stdout)
            # With --json, 3.11 to 3.13 exit 0 after a failure.
            if "error" in report:
                raise TrialFailed(Fault.GENERATOR, f"iperf3: {report['error']}")
            return self._udp_metrics(report["end"]) if self.protocol == "udp" else _tcp_metrics(report["end"])
        except (ValueError, KeyError, ZeroDivisionError):
            reason = f"iperf3 gave no result (status {output.status}): {output.last_words}"
            raise TrialFailed(Fault.GENERATOR, reason) from None

    def _udp_metrics(self, end: Mapping[str, Any]) -> dict[str, float]:
        sender = end.get("sum_sent", end["sum"])
        sent, seconds = sender["packets"], sender["seconds"]
        # lost_packets counts gaps in the sequence, and so misses a loss at the end. Before 3.11 it is all there is.
        if "sum_received" in end:
            received = end["sum_received"]["bytes"] // self._datagram_bytes
        else:
            received = sent - end["sum"]["lost_packets"]
        megabits = self._datagram_bytes * 8 / 1e6
        return {
            "sent": sent,
            "offered_pps": sent / seconds,
            "offered_mbps": sent * megabits / seconds,
            "rate_error_pct": 100 * (sent / seconds / self._datagrams_per_s - 1),
            "received": received,
            "iperf_loss_pct": max(0, 100 * (sent - received) / sent),
            "throughput_mbps": received * megabits / seconds,
            "jitter_ms": end["sum"]["jitter_ms"],
        }


def _is_before_3_2(port: Port) -> bool:
    return is_older(port.versions.get("iperf3", ""), "3.2")


def _tcp_metrics(end: Mapping[str, Any]) -> dict[str, float]:
    # The sender's own figure includes what never left its socket buffer.
    metrics = {"throughput_mbps": end["sum_received"]["bits_per_second"] / 1e6}
    if "retransmits" in end["sum_sent"]:
        metrics["retransmits"] = end["sum_sent"]["retransmits"]
    return metrics

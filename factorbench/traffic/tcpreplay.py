"""tcpreplay, from the user's capture or from generated packets."""

import math
import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from factorbench.errors import FactorbenchError
from factorbench.fields import Count, LocalPath, Positive, Whole
from factorbench.jobs import Fault, Job, Output, TrialFailed, Upload
from factorbench.packets import generated, replayable
from factorbench.packets.capture import Capture
from factorbench.traffic.base import Port, Stock, Traffic

_PRELOAD_BYTES = 256 * 2**20
_UNKNOWN_LENGTH_S = 3600.0
# 4.5.0 to 4.5.2 overflow their pacing arithmetic after this much.
_UNPACED_VERSIONS = re.compile(r"version: 4\.5\.[012]\b")
_PACED_PACKETS, _PACED_BYTES = 5_000_000, 2.2e9


def _size_range(size: object) -> object:
    if isinstance(size, str) and "-" in size:
        return size.split("-")
    return size if isinstance(size, list | tuple) else (size, size)


_FrameBytes = Annotated[Whole, Field(ge=60, le=9014)]
SizeRange = Annotated[
    tuple[_FrameBytes, _FrameBytes], BeforeValidator(_size_range, json_schema_input_type=int | str | tuple[int, int])
]


class Tcpreplay(Traffic):
    type: Literal["tcpreplay"] = "tcpreplay"
    mbps: Positive | None = None
    """Megabits per second, in place of `pps`."""
    pcap: LocalPath | None = None
    """A capture to replay, on the control host or, by absolute path, on the generator.
    It loops for `seconds`, or without them plays once, whole."""
    size: SizeRange = (64, 1500)
    """Bytes in a generated frame, without its CRC: one size, or a range as `[64, 1500]` or `64-1500`."""
    sources: Annotated[Count, Field(le=131_072)] = 256
    """The number of source addresses that generated packets take in turn."""
    alert_every: Annotated[Whole, Field(ge=0, le=100_000)] = 1000
    """Every nth generated packet matches the built-in Suricata rule. 0 for none."""
    netmap: bool = False
    """Send through netmap, which needs a tcpreplay built with it."""

    METRICS = {"alerts_sent": "generated packets that match the built-in Suricata rule"}  # noqa: RUF012

    @model_validator(mode="after")
    def _consistent(self) -> "Tcpreplay":
        if self.pps and self.mbps:
            raise ValueError("give pps or mbps, not both.")
        if self.size[0] > self.size[1]:
            raise ValueError(f"size {list(self.size)} runs backwards. Put the smaller first.")
        return self

    def lacks(self, rate_is_searched: bool) -> str | None:
        if not (self.pps or self.mbps or self.pcap or rate_is_searched):
            return "generated packets need a rate. Add pps or mbps."
        if not (self.seconds or self.pcap or rate_is_searched):
            return "generated packets need a length of time. Add seconds."
        return None

    def programs(self) -> tuple[str, ...]:
        return ("tcpreplay",)

    def _capture(self, stock: Stock) -> Capture | None:
        """None when the capture lies on the generator."""
        if self.pcap is None:
            if self.size[1] > stock.mtu + 14:
                raise FactorbenchError(
                    f"traffic.size: a frame of {self.size[1]} bytes does not fit the port's MTU of {stock.mtu}. "
                    "Lower the size or raise the MTU."
                )
            return generated.generate(
                stock.cache, size=self.size, sources=self.sources, seed=stock.seed, alert_every=self.alert_every
            )
        return None if self.generator_files() else replayable.prepare(self.pcap, stock.cache, stock.mtu)

    def uploads(self, stock: Stock) -> tuple[Upload, ...]:
        capture = self._capture(stock)
        return (Upload(capture.path, f"{capture.sha256}.pcap", capture.notes),) if capture else ()

    def generator_files(self) -> tuple[str, ...]:
        return (str(self.pcap),) if self.pcap and not self.pcap.exists() else ()

    def preparation(self, port: Port) -> tuple[tuple[str, str, str], ...]:
        return ()

    def _packets(self, capture: Capture | None) -> int | None:
        """How many packets a trial sends, where that is known beforehand."""
        if self.seconds is None:
            return capture.packets if capture else None
        if self.pps:
            return max(2, round(self.pps * self.seconds))
        if self.mbps and capture:
            return max(2, round(self.mbps * 1e6 / 8 * self.seconds * capture.packets / capture.bytes))
        return None

    def longest_s(self, stock: Stock) -> float:
        capture = self._capture(stock)
        if self.seconds:
            return self.seconds
        if capture and self.pps:
            return capture.packets / self.pps
        if capture and self.mbps:
            return capture.bytes * 8 / (self.mbps * 1e6)
        return _UNKNOWN_LENGTH_S

    def job(self, port: Port, stock: Stock) -> Job:
        capture = self._capture(stock)
        packets = self._packets(capture)
        self._refuse_lost_pacing(port, packets, stock)
        argv = ["tcpreplay", f"--intf1={port.interface}", "--no-flow-stats"]
        if self.pps:
            # One sleep per millisecond, not a spin per packet: several senders can then share a core.
            argv += [f"--pps={self.pps:.3f}", f"--pps-multi={math.ceil(self.pps / 1000)}", "--timer=nano"]
        elif self.mbps:
            argv += [f"--mbps={self.mbps:.6f}"]
        if self.seconds:
            argv += ["--loop=0", f"--limit={packets}" if packets else f"--duration={math.ceil(self.seconds)}"]
        if capture and capture.bytes <= _PRELOAD_BYTES:
            argv += ["--preload-pcap"]
        if self.netmap:
            argv += ["--netmap"]
        return Job((*argv, f"{port.files}/{capture.sha256}.pcap" if capture else str(self.pcap)))

    def _refuse_lost_pacing(self, port: Port, packets: int | None, stock: Stock) -> None:
        seconds = self.longest_s(stock)
        too_many = self.pps is not None and (packets or self.pps * seconds) > _PACED_PACKETS
        too_much = self.mbps is not None and self.mbps * 1e6 / 8 * seconds > _PACED_BYTES
        if (too_many or too_much) and _UNPACED_VERSIONS.search(port.versions.get("tcpreplay", "")):
            raise FactorbenchError(
                "tcpreplay 4.5.0 to 4.5.2 lose their pacing after 5 million packets or 2.3 GB, and a trial would "
                "send more. Install 4.5.3 or later on the generator, or shorten traffic.seconds."
            )

    def metrics(self, output: Output) -> dict[str, float]:
        # tcpreplay exits 0 when frames fail, so its counts decide.
        failed = sum(map(int, re.findall(r"Failed packets:\s+(\d+)", output.stdout)))
        if failed or "Message too long" in output.stderr:
            raise TrialFailed(Fault.GENERATOR, f"tcpreplay could not send every frame: {output.last_words}")
        actual = re.findall(r"Actual: (\d+) packets", output.stdout)
        rated = re.findall(r"Rated: ([\d.]+) Bps, [\d.]+ Mbps, ([\d.]+) pps", output.stdout)
        if output.status or not (actual and rated):
            raise TrialFailed(Fault.GENERATOR, f"tcpreplay ended with status {output.status}: {output.last_words}")
        sent, pps, mbps = int(actual[-1]), float(rated[-1][1]), float(rated[-1][0]) * 8 / 1e6
        metrics = {"sent": sent, "offered_pps": pps, "offered_mbps": mbps}
        if self.pps or self.mbps:
            metrics["rate_error_pct"] = 100 * ((pps / self.pps if self.pps else mbps / (self.mbps or 1)) - 1)
        if self.pcap is None and self.alert_every:
            metrics["alerts_sent"] = sent // self.alert_every
        return metrics

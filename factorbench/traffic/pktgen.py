"""netmap's pkt-gen, for rates beyond tcpreplay's."""

import math
import re
from collections.abc import Mapping
from ipaddress import IPv4Network
from typing import Literal

from factorbench.errors import FactorbenchError
from factorbench.jobs import Fault, Job, Output, TrialFailed
from factorbench.packets import generated
from factorbench.packets.capture import Capture
from factorbench.traffic import netmap
from factorbench.traffic.base import CaptureOptions, Port
from factorbench.traffic.frames import Frames, cut_off_s

# The addresses of generated captures: frames for another host, which a sensor neither answers nor forwards.
_MACS = ("-S", "02:fb:00:00:00:01", "-D", "02:fb:00:00:00:02")
_NETWORK = IPv4Network("198.18.0.0/15")
_SOURCE_PORT, _DESTINATION_PORT = 50000, 9

_LINK_WAIT_S = 5  # Entering netmap mode bounces the link, and copper can take longer than the default of 2 s.
_START_S = _LINK_WAIT_S + 2  # With a rate, sending starts up to 2 s later still.
_BATCHES_PER_S, _LARGEST_BATCH = 10_000, 512
# Without these two options, a frame of another size keeps the IP and UDP lengths of the first.
_REWRITES_LENGTHS, _COPY_AND_REWRITE = "OPT_UPDATE_CSUM", 4 | 4096
_PREFIXES = {"": 1.0, "K": 1e3, "M": 1e6, "G": 1e9}


class Pktgen(Frames):
    type: Literal["pktgen"] = "pktgen"

    def lacks(self, rate_is_searched: bool) -> str | None:
        is_set = rate_is_searched or self.overload or (self.pps and self.seconds)
        return None if is_set else "pktgen needs both pps and seconds."

    def programs(self) -> tuple[str, ...]:
        return ("pkt-gen",)

    def version_commands(self) -> Mapping[str, tuple[str, ...]]:
        # pkt-gen has no option that prints a version, so its usage tells what it can do.
        usage = f"command -v pkt-gen && {{ pkt-gen -h 2>&1 | grep -o -e Usage -e {_REWRITES_LENGTHS} || :; }}"
        return {"pkt-gen": ("sh", "-c", usage), **netmap.MODULE_CHECK}

    def advice(self, program: str) -> str:
        return netmap.ADVICE

    def first_pass(self, options: CaptureOptions) -> Capture:
        return generated.generate(options.cache, size=self.size, sources=self.sources, seed=options.seed)

    def may_go_on(self, options: CaptureOptions) -> bool:
        return True

    def preparation(self, port: Port) -> tuple[tuple[str, str, str], ...]:
        usage = port.versions.get("pkt-gen", "")
        if self.size[0] != self.size[1] and "Usage" in usage and _REWRITES_LENGTHS not in usage:
            raise FactorbenchError(
                "traffic.size: the generator's pkt-gen is too old for a range of sizes, and would send malformed "
                "packets. Give one size, or build a netmap from March 2023 or later."
            )
        return netmap.PREPARATION

    @property
    def _rate(self) -> int:
        return max(1, round(self.pps or 0))

    @property
    def _packets(self) -> int:
        return max(2, round(self._rate * (self.seconds or 0)))

    def longest_s(self, options: CaptureOptions) -> float:
        return _START_S + cut_off_s(self.seconds or 0)

    def job(self, port: Port, options: CaptureOptions) -> Job:
        first = 1 if self.sources < _NETWORK.num_addresses else 0
        argv = (
            # It has no time limit of its own, and prints its summary on SIGINT.
            *("timeout", "--foreground", "--preserve-status", "--signal=INT", f"{self.longest_s(options):g}"),
            *("pkt-gen", "-i", f"netmap:{port.interface}", "-f", "tx", "-w", str(_LINK_WAIT_S)),
            *("-R", str(self._rate), "-n", str(self._packets)),
            # The default batch is a burst of 3 ms, which overruns a small receive ring, and all of one size.
            *("-b", str(min(_LARGEST_BATCH, math.ceil(self._rate / _BATCHES_PER_S)))),
            *self._lengths(options.mtu),
            *("-s", f"{_NETWORK[first]}:{_SOURCE_PORT}-{_NETWORK[first + self.sources - 1]}:{_SOURCE_PORT}"),
            *("-d", f"{_NETWORK[-2]}:{_DESTINATION_PORT}", *_MACS),
        )
        return Job(argv)

    def _lengths(self, mtu: int) -> tuple[str, ...]:
        smallest, largest = self.size
        if largest > mtu:
            raise FactorbenchError(
                f"traffic.size: pkt-gen refuses a frame of {largest} bytes, longer than the port's MTU of {mtu}. "
                "Lower the size or raise the MTU."
            )
        if smallest == largest:
            return ("-l", str(largest))
        # The first -l of two is an exclusive maximum.
        return ("-l", str(min(largest + 1, mtu)), "-l", str(smallest), "-o", str(_COPY_AND_REWRITE))

    def metrics(self, output: Output) -> dict[str, float]:
        count = re.search(r"^Sent (\d+) packets", output.stdout, re.MULTILINE)
        speed = re.search(r"^Speed: ([\d.]+) ?([KMG]?)pps", output.stdout, re.MULTILINE)
        if output.status or not (count and speed):
            raise TrialFailed(Fault.GENERATOR, f"pkt-gen gave no summary (status {output.status}): {output.last_words}")
        sent, pps = int(count[1]), float(speed[1]) * _PREFIXES[speed[2]]
        # It exits 0 when its sending thread fails. A slow one that was cut off has sent for the whole time.
        if sent < self._packets and sent <= pps * (self.seconds or 0):
            raise TrialFailed(
                Fault.GENERATOR, f"pkt-gen stopped after {sent} of {self._packets} packets: {output.last_words}"
            )
        metrics = {"sent": sent, "offered_pps": pps, "rate_error_pct": 100 * (pps / self._rate - 1)}
        if self.size[0] == self.size[1]:  # With mixed sizes its count of bytes is wrong.
            metrics["offered_mbps"] = pps * self.size[0] * 8 / 1e6
        return metrics

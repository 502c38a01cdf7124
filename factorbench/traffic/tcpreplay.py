"""tcpreplay, from the user's capture or from generated packets."""

import math
import re
import signal
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from factorbench.errors import FactorbenchError
from factorbench.fields import LocalPath, Positive, Whole
from factorbench.jobs import Fault, Job, Output, TrialFailed, Upload
from factorbench.packets import cache, generated, office, replayable
from factorbench.packets.capture import Capture, Census
from factorbench.traffic import netmap
from factorbench.traffic.base import CaptureOptions, Port
from factorbench.traffic.frames import Frames, cut_off_s

_PRELOAD_BYTES = 256 * 2**20
_FEW_PACKETS = 5000
_FRESH_BYTES = 2 * 2**30
_FEW_CUT = 0.01
_UNKNOWN_LENGTH_S = 3600.0
_UNPACED_PPS = 50_000
_NETMAP_DELAY_S = 10  # Its default wait for the link, which bounces on entering netmap mode.
# 4.5.0 to 4.5.2 overflow their pacing arithmetic after this much.
_UNPACED_VERSIONS = re.compile(r"version: 4\.5\.[012]\b")
# tcpreplay cannot begin inside a file. This loops one from a given byte, until its reader has had enough.
_FROM_BYTE = """start=$1; shift
{ head -c 24 "$0" && tail -c "+$start" "$0" && while tail -c +25 "$0"; do :; done; } 2>/dev/null | "$@"
"""
_PACED_PACKETS, _PACED_BYTES = 5_000_000, 2.2e9


class Tcpreplay(Frames):
    type: Literal["tcpreplay"] = "tcpreplay"
    mbps: Positive | None = None
    """Megabits per second, in place of `pps`."""
    pcap: LocalPath | None = None
    """A capture to replay, on the control host or, by absolute path, on the generator.
    It loops for `seconds`, or without them plays once, whole."""
    mix: Literal["office"] | None = None
    """Made-up sessions in place of a `pcap`. `office` is whole sessions of DNS, TLS and HTTP, drawn from `seed`."""
    fresh_flows: bool | None = None
    """Make each pass over a looped capture new flows, by changing clients' ports and TCP's sequence numbers.
    By default on for a `pcap` or `mix`, if the workload tracks flows. UDP frames get new ports only if it is true."""
    alert_every: Annotated[Whole, Field(ge=0, le=100_000)] = 1000
    """Every nth generated packet matches the built-in Suricata rule. 0 for none."""
    netmap: bool = False
    """Send through netmap, which needs a tcpreplay built with it."""

    METRICS = {"alerts_sent": "generated packets that match the built-in Suricata rule"}  # noqa: RUF012
    OLDEST = {"tcpreplay": "4.2"}  # noqa: RUF012

    @property
    def is_counted_by_port(self) -> bool:
        return not self.netmap

    @property
    def _has_sessions(self) -> bool:
        """It is a recording, with a length and a pace of its own, and not generated UDP frames."""
        return bool(self.pcap or self.mix)

    @property
    def stand_ins(self) -> tuple[str, ...]:
        if self.mix:
            return (f"made-up {self.mix} traffic",)
        return () if self.pcap else super().stand_ins

    @model_validator(mode="after")
    def _consistent(self) -> "Tcpreplay":
        if self.pps and self.mbps:
            raise ValueError("give pps or mbps, not both.")
        if self.pcap and self.mix:
            raise ValueError("give pcap or mix, not both.")
        return self

    def lacks(self, rate_is_searched: bool) -> str | None:
        if not (self.pps or self.mbps or self.overload or self._has_sessions or rate_is_searched):
            return "generated packets need a rate. Add pps or mbps."
        if not (self.seconds or self._has_sessions or rate_is_searched):
            return "generated packets need a length of time. Add seconds."
        return None

    def suited_to(self, *, tracks_flows: bool) -> Self:
        # Every generated packet is inspected on every pass, and `sources` sets the number of their flows.
        wanted = self.fresh_flows is None and tracks_flows and self._has_sessions
        return self.model_copy(update={"fresh_flows": True}) if wanted else self

    def programs(self) -> tuple[str, ...]:
        return ("tcpreplay",)

    def version_commands(self) -> Mapping[str, tuple[str, ...]]:
        return {**super().version_commands(), **(netmap.MODULE_CHECK if self.netmap else {})}

    def advice(self, program: str) -> str:
        return f"{netmap.ADVICE} Then build tcpreplay with it." if self.netmap else super().advice(program)

    def first_pass(self, options: CaptureOptions) -> Capture | None:
        """None when the capture lies on the generator."""
        if self.mix:
            return office.generate(options.cache, seed=options.seed, mtu=options.mtu)
        if self.pcap is None:
            if self.size[1] > options.mtu + 14:
                raise FactorbenchError(
                    f"traffic.size: a frame of {self.size[1]} bytes does not fit the port's MTU of {options.mtu}. "
                    "Lower the size or raise the MTU."
                )
            return generated.generate(
                options.cache, size=self.size, sources=self.sources, seed=options.seed, alert_every=self.alert_every
            )
        if self.generator_files():
            return None
        capture = replayable.prepare(self.pcap, options.cache, options.mtu, options.sensor_mac)
        if options.reads_payloads and capture.cut > _FEW_CUT * capture.packets:
            raise FactorbenchError(
                f"traffic.pcap: {capture.cut:,} of the {capture.packets:,} packets in {self.pcap} were cut by a snap "
                "length. This workload reads payloads, so it would look far faster than it is. "
                "Capture whole packets (tcpdump -s 0), or use mix: office."
            )
        return capture

    def _replayed(self, options: CaptureOptions) -> Capture | None:
        """The file that is looped. It does not depend on the rate, so that one upload serves every trial."""
        capture = self.first_pass(options)
        if not self.fresh_flows:
            return capture
        if capture is None:
            if self.seconds and options.reads_payloads:
                raise _not_renewable("lies on the generator. Copy it to the control host")
            return None
        if options.most_packets is not None and options.most_packets <= capture.packets:
            return capture
        if capture.bytes > _FRESH_BYTES:
            # A search's trials are too short to get through so much.
            if options.most_packets is not None and options.reads_payloads:
                raise _not_renewable(f"is larger than {_FRESH_BYTES // 2**30} GiB. Take a part of it with editcap")
            return capture
        from factorbench.packets import fresh_flows  # numpy is slow to import, and few experiments need it here.

        return fresh_flows.unroll(capture, options.cache, options.most_packets, options.named_ports)

    def may_go_on(self, options: CaptureOptions) -> bool:
        if not (self._has_sessions or self.fresh_flows):
            return True
        capture = self._replayed(options)
        return bool(capture and capture.passes > 1 and self.packets_per_trial(options))

    def census(self, options: CaptureOptions) -> Census | None:
        capture = self._replayed(options)
        return capture.census if capture else None

    def cautions(self, port: Port, options: CaptureOptions) -> tuple[str, ...]:
        if self.generator_files() and options.reads_payloads:
            return ("The capture lies on the generator, so it is sent as it is: cut packets and offloads go unseen.",)
        if self.fresh_flows and self.seconds and self.generator_files():
            return ("The capture lies on the generator, so its looped passes repeat the same flows.",)
        return ()

    def uploads(self, options: CaptureOptions) -> tuple[Upload, ...]:
        if not (capture := self._replayed(options)):
            return ()
        return (Upload(capture.path, f"{capture.sha256}.pcap", capture.notes, named_by_content=True),)

    def generator_files(self) -> tuple[str, ...]:
        return (str(self.pcap),) if self.pcap and not self.pcap.exists() else ()

    def preparation(self, port: Port) -> tuple[tuple[str, str, str], ...]:
        if not self.netmap:
            return ()
        if "injection method: netmap" not in port.versions.get("tcpreplay", ""):
            raise FactorbenchError(
                f"traffic.netmap: the generator's tcpreplay was built without netmap. {self.advice('tcpreplay')}"
            )
        return netmap.PREPARATION

    def packets_per_trial(self, options: CaptureOptions) -> int | None:
        capture = self.first_pass(options)
        if self.seconds is None:
            return capture.packets if capture else None
        if self.pps:
            return max(2, round(self.pps * self.seconds))
        if self.mbps and capture:
            return max(2, round(self.mbps * 1e6 / 8 * self.seconds * capture.packets / capture.bytes))
        return None

    def length_s(self) -> float | None:
        if self.seconds or not self._has_sessions:
            return self.seconds
        return self._sending_s(CaptureOptions(cache.default_folder(), seed=0, mtu=1500))

    def longest_s(self, options: CaptureOptions) -> float:
        return cut_off_s(self._sending_s(options) or _UNKNOWN_LENGTH_S) + (_NETMAP_DELAY_S if self.netmap else 0)

    def _sending_s(self, options: CaptureOptions) -> float | None:
        capture = self.first_pass(options)
        if self.seconds or not capture:
            return self.seconds
        if self.pps:
            return capture.packets / self.pps
        if self.mbps:
            return capture.bytes * 8 / (self.mbps * 1e6)
        # Frames whose time stamps stand still go as fast as they can.
        return max(capture.span_s, capture.packets / _UNPACED_PPS)

    def job(self, port: Port, options: CaptureOptions) -> Job:
        capture, packets = self._replayed(options), self.packets_per_trial(options)
        self._refuse_lost_pacing(port, packets, options)
        argv = ["tcpreplay", f"--intf1={port.interface}", "--no-flow-stats"]
        if self.pps or self.mbps:
            # The default timer spins on a whole core. This one sleeps, and makes up for a late wake-up, so the rate
            # is as exact. --pps-multi would save more, but its bursts overrun a small receive ring.
            argv += [f"--pps={self.pps:.3f}" if self.pps else f"--mbps={self.mbps:.6f}", "--timer=nano"]
        if self.netmap:
            argv += ["--netmap"]
        if capture and capture.passes > 1 and port.passes_sent:
            argv += [f"--limit={packets}", *([f"--duration={cut_off_s(self.seconds)}"] if self.seconds else [])]
            start = capture.start_of_pass(port.passes_sent)
            return Job(("sh", "-c", _FROM_BYTE, f"{port.files}/{capture.sha256}.pcap", str(start + 1), *argv, "-"))
        if self.seconds and packets:
            argv += ["--loop=0", f"--limit={packets}", f"--duration={cut_off_s(self.seconds)}"]
        elif self.seconds:
            argv += ["--loop=0", f"--duration={math.ceil(self.seconds)}"]
        elif capture and capture.packets != packets:
            argv += [f"--limit={packets}"]
        # Loading packets that a trial never reaches would only delay its start.
        reads_on_the_way = self.fresh_flows or (packets and packets <= _FEW_PACKETS)
        if capture and capture.bytes <= _PRELOAD_BYTES and (not reads_on_the_way or (packets or 0) >= capture.packets):
            argv += ["--preload-pcap"]
        return Job((*argv, f"{port.files}/{capture.sha256}.pcap" if capture else str(self.pcap)))

    def _refuse_lost_pacing(self, port: Port, packets: int | None, options: CaptureOptions) -> None:
        seconds = self._sending_s(options) or _UNKNOWN_LENGTH_S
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
        if output.status == 128 + signal.SIGTERM:
            raise TrialFailed(Fault.GENERATOR, "tcpreplay had not sent all its packets in time, and was ended")
        if output.status or not (actual and rated):
            raise TrialFailed(Fault.GENERATOR, f"tcpreplay ended with status {output.status}: {output.last_words}")
        sent, pps, mbps = int(actual[-1]), float(rated[-1][1]), float(rated[-1][0]) * 8 / 1e6
        metrics = {"sent": sent, "offered_pps": pps, "offered_mbps": mbps}
        if self.pps or self.mbps:
            metrics["rate_error_pct"] = 100 * ((pps / self.pps if self.pps else mbps / (self.mbps or 1)) - 1)
        if not self._has_sessions and self.alert_every:
            metrics["alerts_sent"] = sent // self.alert_every
        return metrics


def _not_renewable(why: str) -> FactorbenchError:
    return FactorbenchError(
        "traffic.pcap: a flow tracker would skip the looped passes and look too fast, since no new flows can be made "
        f"of a capture that {why}, or set fresh_flows: false to loop it as it is."
    )

"""What a workload tells the trial loop. To add one, subclass `Workload` and give it an entry point."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from pydantic import ValidationInfo, field_validator

from factorbench.analysis.study import Level, Levels, as_text
from factorbench.fields import CpuList, Positive, Section, is_stored
from factorbench.jobs import PREPARE_ADVICE, Job, Output, Upload
from factorbench.packets.capture import Capture
from factorbench.workloads.sight import Sight

DELIVERED = {"delivered": "packets that the kernel offered to the workload, read or not; merged ones count once"}
"""The metric by which the ledger tells packets that were merged from those that were left in a buffer."""


@dataclass(frozen=True)
class Site:
    """Where on the sensor a trial takes place."""

    interface: str
    state: str
    """factorbench's folder on the device."""
    files: str
    """Holds the workload's uploads."""
    scratch: str
    """An empty folder in `data_dir`, removed after the trial."""
    levels: Levels
    watch_every_s: float | None = None
    """How often the workload's `tally` is read, if at all."""
    runs_on: bool = False
    """The workload may be sent its `count_signal`, and serve further trials."""
    real_port: str = ""
    """Where `interface` stands in for a port of the sensor's, the one whose configuration is to be used."""


@dataclass(frozen=True, kw_only=True)
class Tally:
    """How to read a running workload's counts so far. The patterns suit both `grep -E` and Python."""

    processed: str
    """Finds the line that holds the counts. Its group is the number of packets processed."""
    dropped: str = ""
    signal: str = ""
    """Makes the workload print that line."""
    file: str = ""
    """Where the line is printed. By default on the job's stderr."""


class Device(Protocol):
    """The sensor, for a workload that is installed there."""

    def run(self, *argv: str) -> Output:
        """As root."""

    def files(self, *patterns: Path) -> dict[Path, bytes]:
        """Those that exist, in the order of their paths or patterns."""


class Workload(Section):
    type: str
    collect: str | None = None
    """A shell command run after each trial. Its last line of output, a JSON object, adds metrics."""
    before_stop: str | None = None
    """Like `collect`, but run after the drain, while the workload is still alive."""
    cpus: CpuList | None = None
    """The CPUs that the workload may use, as a list such as `"0,2-3"`."""
    data_dir: str | None = None
    """Where on the sensor a trial's files go, in place of the inventory's `data_dir`."""
    ready_timeout: Positive = 60
    """Seconds to wait until the workload is ready."""
    drain: Positive = 5
    """Seconds that it may go on working off its buffers after the traffic. What is left then counts as lost."""

    METRICS: ClassVar[Mapping[str, str]] = {}
    """What `metrics` yields, with descriptions. `processed` and `kernel_drops` go into the packet ledger."""
    CAPTURES: ClassVar[bool] = True
    """It reads the capture interface, so it needs root and traffic, and runs until it is sent SIGTERM."""
    SETTLE_S: ClassVar[float] = 0.1
    """How long after the last packet it may still be handed more, as when a ring's block times out."""
    TRACKS_FLOWS: ClassVar[bool] = False
    """It skips work on flows that it has seen before, so a looped capture gets `fresh_flows`."""
    READS_PAYLOADS: ClassVar[bool] = False
    """Its work depends on what packets carry, so a capture that a snap length has cut would cost it too little."""
    TURNS_OFF: ClassVar[tuple[str, ...]] = ()
    """The `ethtool` features of the capture interface that it turns off while it runs. They are put back last first."""
    OLDEST: ClassVar[Mapping[str, str]] = {}
    """The oldest version that will do, such as "6.0", by program."""
    INSTALLED_CONFIG: ClassVar[str] = ""
    """Where a sensor usually keeps the configuration file that `config_with_options` edits."""

    @property
    def installed_config(self) -> str:
        return self.INSTALLED_CONFIG

    @property
    def is_filtered(self) -> bool:
        """Whether the user told it to leave some packets out."""
        return bool(getattr(self, "filter", ""))

    @property
    def unit(self) -> str | None:
        """The systemd unit that it is a copy of, and which is stopped for the run."""
        return None

    def as_installed(self, device: Device, interface: str) -> Self:
        """A copy with what can be read of its unit. Raises `FactorbenchError`."""
        return self

    def installed_like(self, other: "Workload") -> Self:
        """A copy with what `as_installed` has read for the other."""
        return self

    @property
    def stand_ins(self) -> tuple[str, ...]:
        """What it runs with in place of the user's own, for the headline."""
        return ()

    @property
    def settle_s(self) -> float:
        return self.SETTLE_S

    @property
    def most_rules(self) -> int:
        """How many rules a rule search may load. 0 for a workload that has none."""
        return 0

    def with_rules(self, count: int, seed: int) -> Self:
        """A copy that loads so many rules, chosen by `seed` unless the user gave one."""
        raise NotImplementedError

    def programs(self) -> tuple[str, ...]:
        """What must be installed on the sensor."""
        return ()

    def version_commands(self, site: Site) -> Mapping[str, tuple[str, ...]]:
        """For each of `programs`, a command that prints its version and fails where it is missing."""
        return {program: (program, "--version") for program in self.programs()}

    def advice(self, program: str) -> str:
        """How to get a program that is missing or too old."""
        return PREPARE_ADVICE

    def uploads(self) -> tuple[Upload, ...]:
        return ()

    def device_files(self) -> tuple[str, ...]:
        """The sensor's own files and folders that shape a trial. When one has changed, a run cannot be resumed."""
        return ()

    def rule_texts(self) -> Iterable[str]:
        """Its rules and their configuration. Fresh flows keep to ports that these treat alike."""
        return ()

    def with_option(self, values: Mapping[str, Any], option: str, level: Level) -> dict[str, Any]:
        """This section's `values` with the target of `option: OPTION` at `level`."""
        return {**values, option: level}

    def is_read_on_sensor(self, option: str) -> bool:
        """Whether only the running program can tell the option's present level. This section tells the others'."""
        return False

    def means_same(self, option: str, one: Level, other: Level) -> bool:
        return as_text(one) == as_text(other)

    def inspection(self, site: Site) -> Job | None:
        """The workload, quick to start. Before the first trial it is started, and stopped as soon as it is ready."""
        return None

    def check_inspection(self, output: Output, variants: Sequence[Self]) -> None:
        """Raises `FactorbenchError` where the installed program would ignore an option of one of the variants."""

    def level_in_use(self, option: str, output: Output, interface: str) -> Level | None:
        """From the output of a trial or of the inspection. None where it does not show."""
        return None

    @property
    def own_config(self) -> Path | None:
        """The user's configuration file on the control host, where the trials ran on one."""
        return None

    def config_with_options(self, text: str, interface: str) -> str:
        """A configuration file with this section's options in it, and no other change. May raise ValueError."""
        return text

    def job(self, site: Site) -> Job | None:
        raise NotImplementedError

    def pinned_job(self, site: Site) -> Job | None:
        """`job`, kept to `cpus`. taskset becomes the program, so the process id is the workload's."""
        job = self.job(site)
        return replace(job, argv=("taskset", "-c", self.cpus, *job.argv)) if job and self.cpus else job

    def observer(self, site: Site) -> Job | None:
        """A program that watches the workload, outside its quota and its samples.

        It is ready before the workload starts. After the drain it finds `$FACTORBENCH_JOB/drained`, and has a minute to
        end, during which the workload is still sampled. A trial that is cut short sends it SIGTERM.
        """
        return None

    def observed(self, output: Output) -> dict[str, float]:
        """Read the ended observer's output, or raise `TrialFailed`."""
        raise NotImplementedError

    @property
    def count_signal(self) -> str:
        """Makes it write the files of its job's `read` and then `$FACTORBENCH_JOB/counted`, and run on.

        The next trial's `metrics` must then leave this one's out. Empty for a workload that starts for every trial.
        """
        return ""

    def tally(self, site: Site) -> Tally | None:
        return None

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        """Read the ended job's output, or raise `TrialFailed`. `sent` holds the traffic's metrics and `drain_s`."""
        raise NotImplementedError

    def remarks(self, output: Output) -> Iterable[str]:
        """What the verdict must tell of a job that gave its metrics, such as the rules that it refused."""
        return ()

    def alerts(self, output: Output) -> Mapping[str, float]:
        """By signature."""
        return {}

    def sight_options(self) -> dict[str, Level] | None:
        """Those of its options that can change what it sees. None for a workload that has no `seen_pct`."""
        return None

    def offline_job(self, site: Site, capture_file: str, packets: int) -> Job | None:
        """A pass over a capture on the sensor, which `sight_in` reads. With none, `sight_of` is asked."""
        return None

    def sight_in(self, output: Output) -> Sight:
        """Read the offline job's output, or raise `TrialFailed`."""
        raise NotImplementedError

    def sight_of(self, capture: Capture) -> Sight:
        return Sight({})

    def share_taken(self, metrics: Mapping[str, float]) -> float:
        """Of the packets that a trial handed it, those that it looked at. An offline pass cannot show all of that."""
        return 1

    def has_less_room_than(self, baseline: "Workload") -> bool:
        """Whether its options alone show that `share_taken` can be below the baseline's."""
        return False


class Filtered(Workload):
    """A workload that captures with libpcap."""

    filter: str = ""
    """A capture filter. Test packets that it rejects count as lost."""

    @field_validator("filter")
    @classmethod
    def _counted(cls, text: str, info: ValidationInfo) -> str:
        if re.search(r"\b(in|out)bound\b", text) and not is_stored(info):
            raise ValueError("with inbound or outbound, libpcap 1.10 discards packets uncounted. Leave that word out.")
        return text

    def sight_options(self) -> dict[str, Level]:
        return {"filter": self.filter}

    def has_less_room_than(self, baseline: Workload) -> bool:
        return self.is_filtered and not baseline.is_filtered

    def share_taken(self, metrics: Mapping[str, float]) -> float:
        arrived = metrics.get("sent", 0) - metrics.get("nic_drops", 0)
        if not (self.filter and arrived > 0):
            return 1
        passed = metrics.get("processed", 0) + metrics.get("kernel_drops", 0)
        return min(1, max(passed, metrics.get("delivered", 0)) / arrived)

"""Suricata 6, 7 or 8 as an intrusion detection system on af-packet."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from factorbench.analysis.study import Level, as_text
from factorbench.errors import FactorbenchError
from factorbench.fields import AnyLevel, Count, LocalFile, Positive, Whole, as_number, is_number, is_stored
from factorbench.jobs import Fault, Job, Output, TrialFailed, Upload
from factorbench.workloads import (
    alert_pipeline,
    suricata_config,
    suricata_edits,
    suricata_keys,
    suricata_log,
    suricata_rules,
    suricata_service,
    suricata_sight,
)
from factorbench.workloads.alert_pipeline import Pipeline
from factorbench.workloads.base import DELIVERED, Device, Site, Tally, Workload
from factorbench.workloads.sight import SEEN, Sight
from factorbench.workloads.suricata_service import Installed

_DATA = Path(__file__).with_name("data")
_RUNNER, _READER = _DATA / "run_suricata.bash", _DATA / "read_capture.bash"
_OWN_RULES, _OWN_CONFIG = _DATA / "factorbench.rules", _DATA / "suricata.yaml"
_MARKER_SID = "1900001"
# Version 6 says "engine started", in lower case, before its sockets are open.
_READY = "Engine started|All AFP capture threads are running"
_STOP_FILE, _COUNTERS_FILE = "stop.json", "counters.json"
_KEY = re.compile(r"[\w-]+(\.[\w-]+)*")
_KEY_OF_OPTION = {
    "runmode": "runmode",
    "max_pending_packets": "max-pending-packets",
    "detect_profile": "detect.profile",
    "threads": "af-packet.0.threads",
    "ring_size": "af-packet.0.ring-size",
    "flow_memcap_kib": "flow.memcap",
}
_DEFAULT_PENDING = 1024
_MOST_RULES = 400_000
_STILL_BUSY = 0.95  # Of `drain`. The last look at a busy workload can fall just short of the limit.


class Suricata(Workload):
    type: Literal["suricata"] = "suricata"
    service: Annotated[str, Field(pattern=r"^[\w@][\w:.@\\-]{0,200}$")] | None = None
    """The systemd unit whose arguments, configuration and rules are to be measured. It is stopped for the run."""
    runmode: Literal["workers", "autofp", "single"] | None = None
    """How the work is split among threads. Like the next five, it is left to `config` unless given."""
    max_pending_packets: Annotated[Count, Field(le=2**31)] | None = None
    """Packets that each capture thread may have in the engine at once. Suricata 6 and 7 take at most 65,534."""
    detect_profile: Literal["low", "medium", "high"] | None = None
    """How finely rules are grouped (`detect.profile`)."""
    threads: Count | None = None
    """Capture threads (`af-packet.0.threads`)."""
    ring_size: Count | None = None
    """Packets in each capture thread's ring (`af-packet.0.ring-size`)."""
    flow_memcap_kib: Count | None = None
    """The flow table's memory limit (`flow.memcap`). It must hold `flow.hash-size` and `flow.prealloc`."""
    set: dict[str, AnyLevel] = Field(default_factory=dict)
    """Any other keys of suricata.yaml, dotted as for `--set`. A factor reaches one as `option: set.KEY`."""
    insist_on: tuple[str, ...] = ()
    """Keys of `set` to use although the installed Suricata does not seem to know them or their values."""
    rules: tuple[LocalFile, ...] = ()
    """Your rule files, or folders of `*.rules`, with the data files beside them. By default ten built-in rules."""
    builtin_rules: bool = False
    """Load factorbench's rules ahead of yours, which gives `missed_alerts` on generated traffic."""
    rule_count: Annotated[Count, Field(le=_MOST_RULES)] | None = None
    """Load only the first so many rules. Without `rules`, made-up ones fill the count. A rule search goes no higher."""
    rule_seed: Annotated[Whole, Field(ge=0)] | None = None
    """Shuffle `rules` with this seed before the first are taken. In a rule search, by default `seed`."""
    memory_limit_mb: Count | Literal["available"] | None = None
    """The memory above which Suricata counts as out of memory. `available`, as in a rule search by default, is what the
    sensor has available, less 64 MiB."""
    reload: bool | Literal["if_tight"] | None = None
    """Reload the rules before each trial, as after an update, and hold that peak to `memory_limit_mb` too. `if_tight`,
    as in a rule search by default, reloads only where twice the memory would pass the limit."""
    pipeline: Pipeline | None = None
    """Ship the alerts to a search index, and count those that arrive."""
    threshold: LocalFile | None = None
    """Your threshold.config. By default the one that `config` names on the sensor, if any."""
    config: LocalFile | None = None
    """Your suricata.yaml, on the control host with the files that it includes. By default a minimal one."""
    ready_timeout: Positive = 600
    """Seconds to wait for the engine. A board takes minutes to load a full rule set."""
    installed: Installed | None = None
    """What the run found of `service`. It keeps that here in the results."""

    METRICS = {  # noqa: RUF012
        **DELIVERED,
        **SEEN,
        "alerts": "alerts that Suricata had logged when it was stopped",
        "missed_alerts": "alerts_sent, less the alerts of the built-in rule that matches them",
        "maybe_queued": "packets not counted as processed because autofp's queues may have held them at the stop",
        "flows": "flows that Suricata began to track; one that was evicted and came back counts again",
        "flows_evicted": "live flows that were thrown out to make room for others",
        "flowless_packets": "packets for which no flow could be had under the memory limit",
        "starved_pct": "the share of packets, or of flows, for which a memory limit left no room",
        "rules_loaded": "rules that Suricata loaded",
        "rules_failed": "rules that it refused",
        "load_s": "seconds that it took to load its rules, in the trial that started it",
        "peak_memory_mb": "its peak memory, the loading included (MiB)",
        "reload_peak_mb": "with `reload`: its peak memory while it held two engines (MiB)",
        "reload_spare_mb": "what that left of `memory_limit_mb` (MiB)",
        **alert_pipeline.METRICS,
    }
    # Its capture threads poll with a timeout of 100 ms.
    SETTLE_S = 0.3
    TRACKS_FLOWS = True
    READS_PAYLOADS = True
    TURNS_OFF = ("features.gro", "features.lro", "features.gso", "features.tso", "features.sg")
    OLDEST = {"suricata": "6.0"}  # noqa: RUF012
    INSTALLED_CONFIG = suricata_service.STOCK_CONFIG

    @field_validator("rules", "insist_on", mode="before")
    @classmethod
    def _one_or_many(cls, rules: object) -> object:
        return [rules] if isinstance(rules, str) else rules or ()

    @field_validator("set", mode="before")
    @classmethod
    def _dotted(cls, keys: Any) -> Any:
        if not isinstance(keys, Mapping):
            return keys or {}
        flat = _flattened(keys)
        if bad := [key for key in flat if not _KEY.fullmatch(key)]:
            raise ValueError(f"'{bad[0]}' is not a key of suricata.yaml. Write it as in flow.hash-size.")
        return flat

    @field_validator("config")
    @classmethod
    def _usable(cls, config: Path | None, info: ValidationInfo) -> Path | None:
        if config and not is_stored(info):
            suricata_config.read(config)
        return config

    @model_validator(mode="after")
    def _each_key_once(self) -> Self:
        if self.service and self.config:
            raise ValueError("a service is measured with its own configuration. Remove 'config' or 'service'.")
        for option, key in _KEY_OF_OPTION.items():
            if getattr(self, option) is not None and key in self.set:
                raise ValueError(f"both '{option}' and 'set' give {key}. Keep one of them.")
        return self

    def programs(self) -> tuple[str, ...]:
        return ("suricata", *(alert_pipeline.PROGRAMS if self.pipeline else ()))

    def version_commands(self, site: Site) -> Mapping[str, tuple[str, ...]]:
        return {"suricata": (self._program, "-V"), **(alert_pipeline.PROGRAMS if self.pipeline else {})}

    def advice(self, program: str) -> str:
        if program != "suricata":
            return super().advice(program)
        return (
            f"{super().advice(program)} Ubuntu 18.04 and 20.04, as in JetPack 4 and 5, first need OISF's packages: "
            "add-apt-repository ppa:oisf/suricata-stable"
        )

    @property
    def is_filtered(self) -> bool:
        return "bpf-filter" in str((self._config.get("af-packet"), self._config.keys(), self.set))

    def uploads(self) -> tuple[Upload, ...]:
        files = dict.fromkeys(filter(None, (_RUNNER, _READER, _OWN_RULES, *self._users_rules, self.threshold)))
        data = suricata_rules.data_files(self._users_rules)
        return (
            *(Upload(path, _upload_name(path)) for path in files),
            *(replace(file, name=f"{self._data_folder}/{file.name}") for file in data),
            *(self.pipeline.uploads() if self.pipeline else ()),
        )

    @property
    def _data_folder(self) -> str:
        """Two levels of a factor may be rules whose data files have the same names."""
        return "data-" + hashlib.sha256(" ".join(map(_upload_name, self._users_rules)).encode()).hexdigest()[:8]

    @property
    def unit(self) -> str | None:
        return self.service

    def as_installed(self, device: Device, interface: str) -> Self:
        if not self.service:
            return self
        installed = suricata_service.read(self.service, device, interface, with_rules=not self.rules)
        return self.model_copy(update={"installed": installed})

    def installed_like(self, other: Workload) -> Self:
        if not (isinstance(other, Suricata) and other.installed):
            return self
        return self.model_copy(update={"installed": other.installed, "cpus": self.cpus or other.installed.cpus})

    @property
    def installed_config(self) -> str:
        return self.installed.config_file if self.installed else self.INSTALLED_CONFIG

    @property
    def _program(self) -> str:
        return self.installed.command[0] if self.installed else "suricata"

    def device_files(self) -> tuple[str, ...]:
        threshold = None if self.threshold else self._config.get("threshold-file")
        return tuple(filter(None, (threshold, self._program if self.installed else None)))

    @property
    def stand_ins(self) -> tuple[str, ...]:
        if self.service:
            return ()
        rules = "made-up rules" if self.rule_count else "ten rules of its own"
        config = "a configuration of its own with Suricata's stock values"
        return tuple(what for what, given in ((rules, self.rules), (config, self.config)) if not given)

    def rule_texts(self) -> Iterable[str]:
        yield from (file.read_text(errors="replace") for file in suricata_rules.files_in(self._rule_files))
        yield from (f"{key}: {value}" for key, value in self._asked("").items())

    def with_option(self, values: Mapping[str, Any], option: str, level: Level) -> dict[str, Any]:
        section, _, key = option.partition(".")
        if key and section in ("set", "pipeline"):
            return {**values, section: {**(values.get(section) or {}), key: level}}
        return super().with_option(values, option, level)

    @property
    def most_rules(self) -> int:
        if self.service and not self._users_rules:
            return self.rule_count or _MOST_RULES  # They are still to be read.
        files = suricata_rules.files_in(self._rule_files)
        held = min(_MOST_RULES, sum(len(suricata_rules.rules_in(file)) for file in files))
        return min(self.rule_count or held, held) if self._users_rules else self.rule_count or held

    def with_rules(self, count: int, seed: int) -> Self:
        seed = seed if self.rule_seed is None else self.rule_seed
        chosen = {"rule_count": count, "rule_seed": seed, "memory_limit_mb": self.memory_limit_mb or "available"}
        return self.model_copy(update=chosen | {"reload": "if_tight" if self.reload is None else self.reload})

    def is_read_on_sensor(self, option: str) -> bool:
        return option in _KEY_OF_OPTION or option.startswith("set.")

    def means_same(self, option: str, one: Level, other: Level) -> bool:
        if not self.is_read_on_sensor(option):
            return super().means_same(option, one, other)
        return suricata_log.as_read(as_text(one)) == suricata_log.as_read(as_text(other))

    def inspection(self, site: Site) -> Job:
        # Rules can take minutes to load, and change none of what is read here.
        few = {"rules": (_OWN_RULES,), "builtin_rules": False, "rule_count": 1, "rule_seed": None}
        quick = self.model_copy(update=few | {"pipeline": None, "memory_limit_mb": None})
        job = quick._job(site, (f"--af-packet={site.interface}",), {"capture.disable-offloading": "no"})
        argv = ("sh", "-c", f'{suricata_keys.LIST_WORDS}; exec "$@"', "sh", *job.argv)
        return replace(job, argv=argv, read=(*job.read, f"{site.scratch}/{suricata_keys.WORDS_FILE}"))

    def check_inspection(self, output: Output, variants: Sequence[Self]) -> None:
        configured = suricata_config.values(self._config, "")
        known = suricata_keys.Vocabulary(set(output.files[suricata_keys.WORDS_FILE].split()), configured)
        for variant in variants:
            keys = {key: as_text(level) for key, level in variant.set.items() if key not in self.insist_on}
            for mistake in known.mistakes(keys):
                raise FactorbenchError(f"workload.set: {mistake} If it is right, list the key under insist_on.")

    def level_in_use(self, option: str, output: Output, interface: str) -> Level | None:
        key, asked = _KEY_OF_OPTION.get(option, option.removeprefix("set.")), self._asked(interface)
        value = (asked | self._running(output, asked)).get(key)
        if value and option == "flow_memcap_kib":
            size = suricata_log.as_read(value)
            return int(size) // 1024 if size.isdecimal() else None
        level: Level | None = as_number(value)
        return level

    def _asked(self, interface: str) -> dict[str, str]:
        # No line of its log shows this default.
        default = {"max-pending-packets": str(_DEFAULT_PENDING)}
        return default | suricata_config.values(self._config, interface) | self._overrides

    def _running(self, output: Output, asked: Mapping[str, str]) -> dict[str, str]:
        threads = json.loads(output.files.get(_STOP_FILE) or "{}")
        return suricata_log.in_use(output.files.get(suricata_log.SAID_FILE, ""), threads, asked)

    @property
    def own_config(self) -> Path | None:
        return self.config

    def config_with_options(self, text: str, interface: str) -> str:
        if self.installed:
            interface = self.installed.port
            for key in self._overrides.keys() & self.installed.arguments.keys():
                raise ValueError(f"the arguments of {self.service} set {key}, whatever the file says")
        return suricata_edits.edited(text, self._overrides, interface)

    @property
    def _users_rules(self) -> tuple[Path, ...]:
        return self.rules or ((self.installed.rules,) if self.installed else ())

    @property
    def _rule_files(self) -> tuple[Path, ...]:
        return (_OWN_RULES, *self._users_rules) if self.builtin_rules or not self._users_rules else self._users_rules

    @property
    def _overrides(self) -> dict[str, str]:
        levels = {key: getattr(self, option) for option, key in _KEY_OF_OPTION.items()}
        if self.flow_memcap_kib:
            levels["flow.memcap"] = self.flow_memcap_kib * 1024
        return {key: as_text(level) for key, level in (levels | self.set).items() if level is not None}

    @property
    def _config(self) -> dict[str, Any]:
        return suricata_config.read(self.installed.config if self.installed else self.config or _OWN_CONFIG)

    def job(self, site: Site) -> Job:
        # The least interval. Counts can then be taken while it runs.
        keys = {"stats.interval": "1"} if site.watch_every_s or site.runs_on else {}
        shipped = {alert_pipeline.ALERT_LOG: ["alert"]} if self.pipeline else {}
        job = self._job(site, (f"--af-packet={site.interface}",), keys | self._pattern_cache(site), shipped)
        if self.reload:
            reload = {"RELOAD": "always" if self.reload is True else self.reload, "STARTED": job.ready}
            job = replace(job, env={**job.env, **reload}, ready="^Ready for traffic")
        return replace(job, env={**job.env, "PORT": site.interface}) if site.runs_on else job

    @property
    def count_signal(self) -> str:
        return "" if self.pipeline or self.collect else "USR1"

    def _pattern_cache(self, site: Site) -> dict[str, str]:
        """Version 8 keeps what it compiles until the run ends. A count of rules is measured with its true loading."""
        keys = {"detect.sgh-mpm-caching": "yes", "detect.sgh-mpm-caching-path": f"{site.files}/patterns"}
        return {} if self.rule_count or self.reload or not self._users_rules else keys

    def _job(
        self,
        site: Site,
        source: Sequence[str],
        own_keys: Mapping[str, str],
        event_logs: Mapping[str, Sequence[str]] | None = None,
    ) -> Job:
        """`source` are the arguments that tell Suricata where its packets come from."""

        def uploaded(path: Path) -> str:
            return f"{site.files}/{_upload_name(path)}"

        overrides = self._overrides | dict(own_keys)
        if self.threshold or not (self.config or self.service):
            overrides["threshold-file"] = uploaded(self.threshold) if self.threshold else "/dev/null"
        config = f"{site.scratch}/suricata.yaml"
        argv = (
            *("bash", uploaded(_RUNNER), str(self.rule_count or 0), "0" if self._users_rules else "1"),
            *map(uploaded, self._rule_files),
            *("--", "-c", config, "-l", site.scratch, "--data-dir", f"{site.scratch}/rules", *source),
            *(word for key, value in overrides.items() for word in ("--set", f"{key}={value}")),
        )
        variables = {"MEMORY_LIMIT_MB": str(self.memory_limit_mb)} if self.memory_limit_mb else {}
        if self.installed:
            variables |= {**self.installed.environment, "SURICATA": self._program}
        if self._users_rules and self.rule_seed is not None:
            variables |= {"RULE_SEED": str(self.rule_seed), "KEEP_FIRST_FILE": f"{self.builtin_rules:d}"}
        if suricata_rules.data_files(self._users_rules):
            variables["RULE_DATA"] = f"{site.files}/{self._data_folder}"
        summaries = (_COUNTERS_FILE, _STOP_FILE, suricata_log.SAID_FILE, suricata_sight.ALERTS_FILE)
        return Job(
            argv,
            env=variables,
            cwd=site.scratch,
            ready=_READY,
            write={config: suricata_config.for_trial(self._config, site.interface, event_logs, site.real_port)},
            read=tuple(f"{site.scratch}/{name}" for name in summaries),
        )

    def sight_options(self) -> dict[str, Level]:
        keys = {key: value for key, value in self._overrides.items() if not suricata_sight.SEES_ALIKE.fullmatch(key)}
        inputs = self.model_dump(mode="json", include={"rules", "builtin_rules", "rule_count", "rule_seed"})
        inputs |= self.model_dump(mode="json", include={"threshold", "config"})
        return {**keys, **{name: str(value) for name, value in inputs.items()}}

    def _offline_keys(self, site: Site) -> dict[str, str]:
        keys = dict(suricata_sight.WITHOUT_CHANCE)
        if bpf := self._asked(site.real_port or site.interface).get("af-packet.0.bpf-filter"):
            keys["bpf-filter"] = bpf
        return keys

    def offline_job(self, site: Site, capture_file: str, packets: int) -> Job:
        keys = self._offline_keys(site) | self._pattern_cache(site)
        events = {"factorbench-seen.json": ["alert", "files", "flow"]}
        job = self._job(site, ("-r", capture_file, "--runmode", "single"), keys, events)
        argv = ("bash", f"{site.files}/{_upload_name(_READER)}", str(packets), *job.argv)
        return replace(job, argv=argv, ready="", read=(*job.read, f"{site.scratch}/{suricata_sight.AMOUNTS_FILE}"))

    def sight_in(self, output: Output) -> Sight:
        with _reading(output) as stats:
            return suricata_sight.sight(stats, output.files)

    def has_less_room_than(self, baseline: Workload) -> bool:
        theirs = baseline._asked("") if isinstance(baseline, Suricata) else {}
        for key, value in self._overrides.items():
            if key.endswith(("memcap", "default-packet-size")):
                own, other = (as_number(suricata_log.as_read(size)) for size in (value, theirs.get(key, "")))
                if not (is_number(own) and is_number(other) and 0 < other <= own):
                    return True
        return False

    def share_taken(self, metrics: Mapping[str, float]) -> float:
        return 1 - metrics["starved_pct"] / 100

    def alerts(self, output: Output) -> Mapping[str, float]:
        return suricata_sight.alert_counts(output.files.get(suricata_sight.ALERTS_FILE, ""))

    def rules_loaded(self, output: Output) -> int:
        """Raises `TrialFailed` for a job that did not end well."""
        with _reading(output) as stats:
            return int(stats["detect"]["engines"][0]["rules_loaded"])

    def remarks(self, output: Output) -> Iterable[str]:
        with _reading(output) as stats:
            engine, said = stats["detect"]["engines"][0], output.files.get(suricata_log.SAID_FILE, "")
            return list(suricata_log.remarks(said, engine["rules_loaded"], engine["rules_failed"]))

    def observer(self, site: Site) -> Job | None:
        return self.pipeline.watcher(site) if self.pipeline else None

    def observed(self, output: Output) -> dict[str, float]:
        assert self.pipeline
        return self.pipeline.metrics(output)

    def tally(self, site: Site) -> Tally:
        log = f"{site.scratch}/{suricata_config.STATS_LOG}"
        return Tally(file=log, processed='"decoder":[{]"pkts":([0-9]+)', dropped='"kernel_drops":([0-9]+)')

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        with _reading(output) as stats:
            stop = json.loads(output.files[_STOP_FILE])
            flow, engine = stats["flow"], stats["detect"]["engines"][0]
            metrics: dict[str, float] = {
                "processed": stats["decoder"]["pkts"],
                "kernel_drops": stats["capture"]["kernel_drops"],
                "delivered": stats["capture"]["kernel_packets"],
                "alerts": stop["alerts"],
                # Version 6 has no flow.total.
                "flows": sum(flow[protocol] for protocol in ("tcp", "udp", "icmpv4", "icmpv6")),
                "flows_evicted": flow["get_used"],
                # Version 7.0.10 leaves flow.memcap at 0 when it finds no flow to evict.
                "flowless_packets": max(flow["memcap"], flow["get_used_failed"]),
                "rules_loaded": engine["rules_loaded"],
                "rules_failed": engine["rules_failed"],
            }
            metrics["starved_pct"] = round(100 * suricata_sight.starved_share(stats, metrics), 3)
        said, overrides = output.files.get(suricata_log.SAID_FILE, ""), self._overrides
        for refusal in suricata_log.not_taken(said, overrides, self._running(output, self._asked(""))):
            raise TrialFailed(Fault.SETTING, refusal)
        if not metrics["rules_loaded"]:
            raise TrialFailed(Fault.WORKLOAD, "Suricata loaded no rule. Check the rule files with suricata -T.")
        if stop.get("peak_kib"):
            metrics["peak_memory_mb"] = round(stop["peak_kib"] / 1024, 1)
            if len(output.files[_COUNTERS_FILE].splitlines()) == 1:
                metrics["load_s"] = stop["load_cs"] / 100
        if "reload_kib" in stop:
            metrics |= _of_reload(stop)
            metrics["rules_loaded"] -= 1  # The runner adds one, as an update would.
        busy = sent.get("drain_s", 0) > _STILL_BUSY * self.drain
        metrics["maybe_queued"] = min(metrics["processed"], self._queue_capacity(stop["capture_threads"]) * busy)
        metrics["processed"] -= metrics["maybe_queued"]
        if "alerts_sent" in sent and _OWN_RULES in self._rule_files:
            metrics["missed_alerts"] = max(0, sent["alerts_sent"] - self.alerts(output).get(_MARKER_SID, 0))
        return metrics

    def _queue_capacity(self, capture_threads: int) -> int:
        """Under autofp a packet is counted before it is queued for a worker, and exit works the queues off."""
        pending = (self._config | self._overrides).get("max-pending-packets") or _DEFAULT_PENDING
        return int(pending) * capture_threads


@contextmanager
def _reading(output: Output) -> Iterator[dict[str, Any]]:
    """Suricata's counters for this trial. What is missing from them, or from its other files, fails the trial."""
    if output.status:
        raise TrialFailed(Fault.WORKLOAD, f"Suricata ended with status {output.status}: {output.last_words}")
    try:
        *earlier, last = (json.loads(line)["stats"] for line in output.files[_COUNTERS_FILE].splitlines())
        yield _since(earlier[0], last) if earlier else last
    except (ValueError, LookupError):
        raise TrialFailed(Fault.WORKLOAD, f"Suricata left no counters: {output.last_words}") from None


def _since(earlier: Any, later: Any) -> Any:
    if isinstance(later, dict):
        return {name: _since(earlier.get(name), counter) if earlier else counter for name, counter in later.items()}
    return later - earlier if is_number(later) and is_number(earlier) else later


def _of_reload(stop: Mapping[str, int]) -> dict[str, float]:
    """`peak_memory_mb` stays that of one engine."""
    sizes = {"peak_memory_mb": stop["loading_kib"], "reload_peak_mb": stop["reload_kib"]}
    if stop["limit_kib"]:
        sizes["reload_spare_mb"] = stop["limit_kib"] - stop["reload_kib"]
    return {name: round(kib / 1024, 1) for name, kib in sizes.items()}


def _flattened(keys: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _upload_name(path: Path) -> str:
    """Two levels of a factor may be files of the same name."""
    return f"{hashlib.sha256(bytes(path.resolve())).hexdigest()[:8]}-{path.resolve().name}"

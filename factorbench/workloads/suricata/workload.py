"""The jobs that run Suricata, and what is read from their output."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from factorbench.analysis.study import Level, as_text
from factorbench.errors import FactorbenchError
from factorbench.fields import as_number, is_number
from factorbench.jobs import Fault, Job, Output, TrialFailed, Upload
from factorbench.workloads.base import DELIVERED, Site, Tally, Workload
from factorbench.workloads.sight import SEEN, Sight
from factorbench.workloads.suricata import (
    alert_pipeline,
    config_file,
    known_keys,
    log_lines,
    offline_pass,
    rule_files,
)
from factorbench.workloads.suricata.counters import COUNTERS_FILE, of_reload, reading
from factorbench.workloads.suricata.options import DEFAULT_PENDING, KEY_OF_OPTION, OWN_RULES, Options

_DATA = Path(__file__).parent.with_name("data")
_RUNNER, _READER = _DATA / "run_suricata.bash", _DATA / "read_capture.bash"
_MARKER_SID = "1900001"
# Version 6 says "engine started", in lower case, before its sockets are open.
_READY = "Engine started|All AFP capture threads are running"
_STOP_FILE = "stop.json"
_STILL_BUSY = 0.95  # Of `drain`. The last look at a busy workload can fall just short of the limit.


class Suricata(Options):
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

    def uploads(self) -> tuple[Upload, ...]:
        files = dict.fromkeys(filter(None, (_RUNNER, _READER, OWN_RULES, *self._users_rules, self.threshold)))
        data = rule_files.data_files(self._users_rules)
        return (
            *(Upload(path, _upload_name(path)) for path in files),
            *(replace(file, name=f"{self._data_folder}/{file.name}") for file in data),
            *(self.pipeline.uploads() if self.pipeline else ()),
        )

    @property
    def _data_folder(self) -> str:
        """Two levels of a factor may be rules whose data files have the same names."""
        return "data-" + hashlib.sha256(" ".join(map(_upload_name, self._users_rules)).encode()).hexdigest()[:8]

    def inspection(self, site: Site) -> Job:
        # Rules can take minutes to load, and change none of what is read here.
        few = {"rules": (OWN_RULES,), "builtin_rules": False, "rule_count": 1, "rule_seed": None}
        quick = self.model_copy(update=few | {"pipeline": None, "memory_limit_mb": None})
        job = quick._job(site, (f"--af-packet={site.interface}",), {"capture.disable-offloading": "no"})
        argv = ("sh", "-c", f'{known_keys.LIST_WORDS}; exec "$@"', "sh", *job.argv)
        return replace(job, argv=argv, read=(*job.read, f"{site.scratch}/{known_keys.WORDS_FILE}"))

    def check_inspection(self, output: Output, variants: Sequence[Self]) -> None:
        configured = config_file.values(self._config, "")
        known = known_keys.Vocabulary(set(output.files[known_keys.WORDS_FILE].split()), configured)
        for variant in variants:
            keys = {key: as_text(level) for key, level in variant.set.items() if key not in self.insist_on}
            for mistake in known.mistakes(keys):
                raise FactorbenchError(f"workload.set: {mistake} If it is right, list the key under insist_on.")

    def level_in_use(self, option: str, output: Output, interface: str) -> Level | None:
        key, asked = KEY_OF_OPTION.get(option, option.removeprefix("set.")), self._asked(interface)
        value = (asked | self._running(output, asked)).get(key)
        if value and option == "flow_memcap_kib":
            size = log_lines.as_read(value)
            return int(size) // 1024 if size.isdecimal() else None
        level: Level | None = as_number(value)
        return level

    def _running(self, output: Output, asked: Mapping[str, str]) -> dict[str, str]:
        threads = json.loads(output.files.get(_STOP_FILE) or "{}")
        return log_lines.in_use(output.files.get(log_lines.SAID_FILE, ""), threads, asked)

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
        if rule_files.data_files(self._users_rules):
            variables["RULE_DATA"] = f"{site.files}/{self._data_folder}"
        summaries = (COUNTERS_FILE, _STOP_FILE, log_lines.SAID_FILE, offline_pass.ALERTS_FILE)
        return Job(
            argv,
            env=variables,
            cwd=site.scratch,
            ready=_READY,
            write={config: config_file.for_trial(self._config, site.interface, event_logs, site.real_port)},
            read=tuple(f"{site.scratch}/{name}" for name in summaries),
        )

    def sight_options(self) -> dict[str, Level]:
        keys = {key: value for key, value in self._overrides.items() if not offline_pass.SEES_ALIKE.fullmatch(key)}
        inputs = self.model_dump(mode="json", include={"rules", "builtin_rules", "rule_count", "rule_seed"})
        inputs |= self.model_dump(mode="json", include={"threshold", "config"})
        return {**keys, **{name: str(value) for name, value in inputs.items()}}

    def _offline_keys(self, site: Site) -> dict[str, str]:
        keys = dict(offline_pass.WITHOUT_CHANCE)
        if bpf := self._asked(site.real_port or site.interface).get("af-packet.0.bpf-filter"):
            keys["bpf-filter"] = bpf
        return keys

    def offline_job(self, site: Site, capture_file: str, packets: int) -> Job:
        keys = self._offline_keys(site) | self._pattern_cache(site)
        events = {"factorbench-seen.json": ["alert", "files", "flow"]}
        job = self._job(site, ("-r", capture_file, "--runmode", "single"), keys, events)
        argv = ("bash", f"{site.files}/{_upload_name(_READER)}", str(packets), *job.argv)
        return replace(job, argv=argv, ready="", read=(*job.read, f"{site.scratch}/{offline_pass.AMOUNTS_FILE}"))

    def sight_in(self, output: Output) -> Sight:
        with reading(output) as stats:
            return offline_pass.sight(stats, output.files)

    def has_less_room_than(self, baseline: Workload) -> bool:
        theirs = baseline._asked("") if isinstance(baseline, Suricata) else {}
        for key, value in self._overrides.items():
            if key.endswith(("memcap", "default-packet-size")):
                own, other = (as_number(log_lines.as_read(size)) for size in (value, theirs.get(key, "")))
                if not (is_number(own) and is_number(other) and 0 < other <= own):
                    return True
        return False

    def share_taken(self, metrics: Mapping[str, float]) -> float:
        return 1 - metrics["starved_pct"] / 100

    def alerts(self, output: Output) -> Mapping[str, float]:
        return offline_pass.alert_counts(output.files.get(offline_pass.ALERTS_FILE, ""))

    def rules_loaded(self, output: Output) -> int:
        """Raises `TrialFailed` for a job that did not end well."""
        with reading(output) as stats:
            return int(stats["detect"]["engines"][0]["rules_loaded"])

    def remarks(self, output: Output) -> Iterable[str]:
        with reading(output) as stats:
            engine, said = stats["detect"]["engines"][0], output.files.get(log_lines.SAID_FILE, "")
            return list(log_lines.remarks(said, engine["rules_loaded"], engine["rules_failed"]))

    def observer(self, site: Site) -> Job | None:
        return self.pipeline.watcher(site) if self.pipeline else None

    def observed(self, output: Output) -> dict[str, float]:
        assert self.pipeline
        return self.pipeline.metrics(output)

    def tally(self, site: Site) -> Tally:
        log = f"{site.scratch}/{config_file.STATS_LOG}"
        return Tally(file=log, processed='"decoder":[{]"pkts":([0-9]+)', dropped='"kernel_drops":([0-9]+)')

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        with reading(output) as stats:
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
            metrics["starved_pct"] = round(100 * offline_pass.starved_share(stats, metrics), 3)
        said, overrides = output.files.get(log_lines.SAID_FILE, ""), self._overrides
        for refusal in log_lines.not_taken(said, overrides, self._running(output, self._asked(""))):
            raise TrialFailed(Fault.SETTING, refusal)
        if not metrics["rules_loaded"]:
            raise TrialFailed(Fault.WORKLOAD, "Suricata loaded no rule. Check the rule files with suricata -T.")
        if stop.get("peak_kib"):
            metrics["peak_memory_mb"] = round(stop["peak_kib"] / 1024, 1)
            if len(output.files[COUNTERS_FILE].splitlines()) == 1:
                metrics["load_s"] = stop["load_cs"] / 100
        if "reload_kib" in stop:
            metrics |= of_reload(stop)
            metrics["rules_loaded"] -= 1  # The runner adds one, as an update would.
        busy = sent.get("drain_s", 0) > _STILL_BUSY * self.drain
        metrics["maybe_queued"] = min(metrics["processed"], self._queue_capacity(stop["capture_threads"]) * busy)
        metrics["processed"] -= metrics["maybe_queued"]
        if "alerts_sent" in sent and OWN_RULES in self._rule_files:
            metrics["missed_alerts"] = max(0, sent["alerts_sent"] - self.alerts(output).get(_MARKER_SID, 0))
        return metrics

    def _queue_capacity(self, capture_threads: int) -> int:
        """Under autofp a packet is counted before it is queued for a worker, and exit works the queues off."""
        pending = (self._config | self._overrides).get("max-pending-packets") or DEFAULT_PENDING
        return int(pending) * capture_threads


def _upload_name(path: Path) -> str:
    """Two levels of a factor may be files of the same name."""
    return f"{hashlib.sha256(bytes(path.resolve())).hexdigest()[:8]}-{path.resolve().name}"

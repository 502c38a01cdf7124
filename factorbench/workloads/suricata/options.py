"""Suricata's section of an experiment: its keys, and the configuration and rules that they come to."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from factorbench.analysis.study import Level, as_text
from factorbench.fields import AnyLevel, Count, LocalFile, Positive, Whole, is_stored
from factorbench.workloads.base import Device, Workload
from factorbench.workloads.suricata import config_edits, config_file, log_lines, rule_files, units
from factorbench.workloads.suricata.alert_pipeline import Pipeline
from factorbench.workloads.suricata.units import Installed

_DATA = Path(__file__).parent.with_name("data")
OWN_RULES, _OWN_CONFIG = _DATA / "factorbench.rules", _DATA / "suricata.yaml"
_KEY = re.compile(r"[\w-]+(\.[\w-]+)*")
KEY_OF_OPTION = {
    "runmode": "runmode",
    "max_pending_packets": "max-pending-packets",
    "detect_profile": "detect.profile",
    "threads": "af-packet.0.threads",
    "ring_size": "af-packet.0.ring-size",
    "flow_memcap_kib": "flow.memcap",
}
DEFAULT_PENDING = 1024
_MOST_RULES = 400_000


class Options(Workload):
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

    INSTALLED_CONFIG = units.STOCK_CONFIG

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
            config_file.read(config)
        return config

    @model_validator(mode="after")
    def _each_key_once(self) -> Self:
        if self.service and self.config:
            raise ValueError("a service is measured with its own configuration. Remove 'config' or 'service'.")
        for option, key in KEY_OF_OPTION.items():
            if getattr(self, option) is not None and key in self.set:
                raise ValueError(f"both '{option}' and 'set' give {key}. Keep one of them.")
        return self

    @property
    def is_filtered(self) -> bool:
        return "bpf-filter" in str((self._config.get("af-packet"), self._config.keys(), self.set))

    @property
    def unit(self) -> str | None:
        return self.service

    def as_installed(self, device: Device, interface: str) -> Self:
        if not self.service:
            return self
        installed = units.read(self.service, device, interface, with_rules=not self.rules)
        return self.model_copy(update={"installed": installed})

    def installed_like(self, other: Workload) -> Self:
        if not (isinstance(other, Options) and other.installed):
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
        yield from (file.read_text(errors="replace") for file in rule_files.files_in(self._rule_files))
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
        files = rule_files.files_in(self._rule_files)
        held = min(_MOST_RULES, sum(len(rule_files.rules_in(file)) for file in files))
        return min(self.rule_count or held, held) if self._users_rules else self.rule_count or held

    def with_rules(self, count: int, seed: int) -> Self:
        seed = seed if self.rule_seed is None else self.rule_seed
        chosen = {"rule_count": count, "rule_seed": seed, "memory_limit_mb": self.memory_limit_mb or "available"}
        return self.model_copy(update=chosen | {"reload": "if_tight" if self.reload is None else self.reload})

    def is_read_on_sensor(self, option: str) -> bool:
        return option in KEY_OF_OPTION or option.startswith("set.")

    def means_same(self, option: str, one: Level, other: Level) -> bool:
        if not self.is_read_on_sensor(option):
            return super().means_same(option, one, other)
        return log_lines.as_read(as_text(one)) == log_lines.as_read(as_text(other))

    def _asked(self, interface: str) -> dict[str, str]:
        # No line of its log shows this default.
        default = {"max-pending-packets": str(DEFAULT_PENDING)}
        return default | config_file.values(self._config, interface) | self._overrides

    @property
    def own_config(self) -> Path | None:
        return self.config

    def config_with_options(self, text: str, interface: str) -> str:
        if self.installed:
            interface = self.installed.port
            for key in self._overrides.keys() & self.installed.arguments.keys():
                raise ValueError(f"the arguments of {self.service} set {key}, whatever the file says")
        return config_edits.edited(text, self._overrides, interface)

    @property
    def _users_rules(self) -> tuple[Path, ...]:
        return self.rules or ((self.installed.rules,) if self.installed else ())

    @property
    def _rule_files(self) -> tuple[Path, ...]:
        return (OWN_RULES, *self._users_rules) if self.builtin_rules or not self._users_rules else self._users_rules

    @property
    def _overrides(self) -> dict[str, str]:
        levels = {key: getattr(self, option) for option, key in KEY_OF_OPTION.items()}
        if self.flow_memcap_kib:
            levels["flow.memcap"] = self.flow_memcap_kib * 1024
        return {key: as_text(level) for key, level in (levels | self.set).items() if level is not None}

    @property
    def _config(self) -> dict[str, Any]:
        return config_file.read(self.installed.config if self.installed else self.config or _OWN_CONFIG)


def _flattened(keys: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat

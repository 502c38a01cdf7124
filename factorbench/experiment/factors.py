"""Factors and controls, and the targets that they set."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from factorbench.analysis.study import Level, as_text
from factorbench.fields import AnyLevel, LocalFile, Real, Section, as_number, as_quantity, as_switch, is_number

Device = Literal["sensor", "generator", "router"]
KINDS = ("option", "traffic", "sysctl", "file", "ethtool", "promisc", "swap", "nvpmodel", "tasks")
_FLAG_KINDS = ("promisc", "swap", "nvpmodel")
_ETHTOOL_KEY = re.compile(r"(features|channels|ring|pause|coalesce)\.[a-z0-9][a-z0-9_-]*")
_MAX_LEVELS = 100


@dataclass(frozen=True)
class Setting:
    """One value to put on a device, as its agent takes it."""

    kind: str
    key: str
    value: str


class TaskFiles(Section):
    read: LocalFile
    """Ansible tasks that set `current` to the device's value."""
    apply: LocalFile
    """Ansible tasks that put `level` on the device. They also restore it."""


class Target(Section):
    option: str | None = Field(None, min_length=1)
    """A key of the workload."""
    traffic: str | None = Field(None, min_length=1)
    """A key of the traffic."""
    sysctl: str | None = Field(None, pattern=r"^[\w-]+([./][\w:@-][\w:@.-]*)+$")
    """A kernel parameter, such as `net.core.netdev_max_backlog`."""
    file: str | None = Field(None, pattern=r"^/")
    """The absolute path of an existing file on the device. The level becomes its content."""
    ethtool: str | None = None
    """`features.NAME`, `channels.NAME`, `ring.NAME`, `pause.NAME` or `coalesce.NAME` of the test interface."""
    promisc: bool | None = None
    """Promiscuous mode of the test interface."""
    swap: bool | None = None
    """Whether the device's swap is in use."""
    nvpmodel: bool | None = None
    """A Jetson's power mode, by name or number."""
    tasks: TaskFiles | None = None
    """Your own task files, for anything else."""

    @field_validator("ethtool")
    @classmethod
    def _known_to_ethtool(cls, key: str | None) -> str | None:
        if key is not None and not _ETHTOOL_KEY.fullmatch(key):
            raise ValueError(f"'{key}' is not of the form features.gro, channels.rx, ring.rx or pause.rx.")
        return key

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(kinds) > 1:
            raise ValueError(f"it sets both {kinds[0]} and {kinds[1]}. List them under 'targets'.")
        if kinds and getattr(self, kinds[0]) is False:
            raise ValueError(f"'{kinds[0]}' only names the target. Write {kinds[0]}: true, and the levels apart.")
        return self

    @property
    def kind(self) -> str | None:
        return next((kind for kind in KINDS if getattr(self, kind) is not None), None)

    @property
    def key(self) -> str:
        """What it sets among those of its kind."""
        if self.tasks:
            return str(self.tasks.apply)
        return "" if self.kind is None or self.kind in _FLAG_KINDS else str(getattr(self, self.kind))

    @property
    def set_by_agent(self) -> bool:
        return self.kind not in (None, "option", "traffic", "tasks")

    def setting(self, level: Level) -> Setting:
        """Raises ValueError for a level that this target cannot take."""
        if self.kind in ("promisc", "swap") or (self.ethtool or "").startswith(("features.", "pause.")):
            value = "on" if as_switch(level) else "off"
        elif self.sysctl and as_text(level) in ("true", "false", "on", "off", "yes", "no"):
            value = str(int(as_switch(level)))
        else:
            value = as_text(level)
        return Setting(self.kind or "", self.key, value)


class Change(Target):
    """What factors and controls share."""

    targets: tuple[Target, ...] = ()
    """Several targets that take the same level."""
    hosts: str | None = None
    """An Ansible host pattern: only these sensors have it."""
    device: Device = "sensor"
    """The device that it is set on."""
    reboot: bool = False
    """Reboot the sensor between applying it and reading it back."""

    @model_validator(mode="after")
    def _placed_sensibly(self) -> Self:
        if self.targets and self.kind:
            raise ValueError(f"it has both '{self.kind}' and 'targets'. Move the first into the list.")
        if any(target.kind is None for target in self.targets):
            raise ValueError("an entry of 'targets' is empty. Give it a sysctl, file, option or the like.")
        if self.reboot and self.device != "sensor":
            raise ValueError("only a sensor can be rebooted. Remove 'reboot' or 'device'.")
        return self

    @property
    def all_targets(self) -> tuple[Target, ...]:
        return self.targets or ((self,) if self.kind else ())

    def _check_levels(self, levels: tuple[Level, ...]) -> None:
        for target in self.all_targets:
            if len({target.setting(level) for level in levels}) < len(levels):
                raise ValueError("two of its levels mean the same. Give levels that differ.")


class Control(Change):
    name: str | None = None
    """A name for messages. A command gets a named control's value as `FACTOR_<NAME>`."""
    value: AnyLevel
    """What it is set to in every trial."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, data: Any) -> Any:
        """`{swap: false}` stands for `{swap: true, value: false}`."""
        if isinstance(data, Mapping) and "value" not in data:
            for kind in _FLAG_KINDS:
                if kind in data:
                    return {**data, kind: True, "value": data[kind]}
        return data

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not (self.all_targets or self.name):
            raise ValueError("it sets nothing. Give it a target, such as sysctl, or a name.")
        self._check_levels((self.value,))
        return self

    @property
    def label(self) -> str:
        return self.name or self.all_targets[0].key or str(self.all_targets[0].kind)


class Factor(Change):
    name: str = Field(pattern=r"^[^\x00-\x1f]{1,64}$")
    """Its column in `trials.csv` and its key in the verdict."""
    low: AnyLevel | None = None
    """The baseline level."""
    high: AnyLevel | None = None
    """The other level of round 1."""
    levels: tuple[AnyLevel, ...] = Field((), max_length=_MAX_LEVELS)
    """Two or more levels, baseline first, in place of `low` and `high`."""
    min: Real | None = None
    """The lowest level that later rounds may try."""
    max: Real | None = None
    """The highest level that later rounds may try. With neither `min` nor `max` it keeps its levels."""
    condition: bool = False
    """It is not yours to choose: there is one verdict for each of its levels. A traffic factor always is one."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.levels and (self.low is not None or self.high is not None):
            raise ValueError("give either low and high, or levels, not both.")
        levels = self.screened
        if len(levels) < 2:
            raise ValueError("it needs two levels. Give low and high, or a list of levels.")
        if len(set(levels)) < len(levels) or len({as_text(level) for level in levels}) < len(levels):
            twice = "its levels repeat" if self.levels else f"low and high are both {as_text(levels[0])}"
            raise ValueError(f"{twice}. Give levels that differ, or make it a control.")
        self._check_levels(levels)
        if self.min is not None or self.max is not None:
            self._check_span(levels)
        return self

    def _check_span(self, levels: tuple[Level, ...]) -> None:
        if self.is_condition:
            raise ValueError("a condition keeps its levels. Remove min and max, and list the levels.")
        for level in levels:
            if not is_number(level):
                raise ValueError(f"min and max need numeric levels, and {level!r} is not one. Remove min and max.")
            if self.max is not None and float(level) > self.max:
                raise ValueError(f"level {level} is above max, {self.max:g}. Raise max or lower the level.")
            if self.min is not None and float(level) < self.min:
                raise ValueError(f"level {level} is below min, {self.min:g}. Lower min or raise the level.")

    @property
    def screened(self) -> tuple[Level, ...]:
        """Its levels in round 1. Texts that all spell numbers are numbers, except in a file: "10" may be a mask."""
        given = self.levels or tuple(level for level in (self.low, self.high) if level is not None)
        movable = self.min is not None or self.max is not None
        numbers = tuple((as_quantity if movable else as_number)(level) for level in given)
        verbatim = any(target.file for target in self.all_targets) and not movable
        return numbers if all(map(is_number, numbers)) and not verbatim else given

    @property
    def span(self) -> tuple[float, float] | None:
        if self.min is None and self.max is None:
            return None
        levels = [float(level) for level in self.screened]
        ends = (min(levels) if self.min is None else self.min, max(levels) if self.max is None else self.max)
        if all(isinstance(level, int) for level in self.screened):
            return -int(-ends[0] // 1), int(ends[1] // 1)
        return ends

    @property
    def is_condition(self) -> bool:
        return self.condition or any(target.traffic for target in self.all_targets)

    @property
    def label(self) -> str:
        return self.name

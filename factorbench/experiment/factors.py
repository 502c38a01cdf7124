"""Factors and controls."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from factorbench.analysis.steps import is_multiple, multiples_within
from factorbench.analysis.study import Level, as_text
from factorbench.experiment.knobs import UNMEASURED, knob_named
from factorbench.experiment.targets import Target, is_one_to_a_device
from factorbench.fields import AnyLevel, Real, as_number, as_quantity, is_number, is_stored
from factorbench.settings import SETTINGS

Device = Literal["sensor", "generator", "router"]
_MAX_LEVELS = 100


class Change(Target):
    """What factors and controls share."""

    knob: str | None = None
    """A name from the catalogue of knobs, which gives its name, targets and range. Its own keys win."""
    targets: tuple[Target, ...] = ()
    """Several targets that take the same level."""
    hosts: str | None = None
    """An Ansible host pattern: only these sensors have it."""
    device: Device = "sensor"
    """The device that it is set on."""
    reboot: bool = False
    """Reboot the sensor between applying it and reading it back."""

    @classmethod
    def _in_full(cls, data: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        # A stored run has all its keys, and the catalogue may have changed since.
        if data.get("knob") is not None and not is_stored(info):
            knob = knob_named(data["knob"])
            if not any(key in SETTINGS or key in (*Target.model_fields, "targets") for key in data):
                data |= knob.targets[0] if len(knob.targets) == 1 else {"targets": knob.targets}
            measured = (info.context or {}).get("measured", UNMEASURED)
            if "high" in cls.model_fields:
                data = knob.levels(data, measured) | data
            else:
                data.setdefault("value", knob.level("high", measured))
            data.setdefault("name", data["knob"])
        return super()._in_full(data, info)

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
            if target.parameter and target.parameter.template:
                continue  # It needs the other factors' levels too.
            if len({target.setting(level) for level in levels}) < len(levels):
                raise ValueError("two of its levels mean the same. Give levels that differ.")


class Control(Change):
    name: str | None = None
    """A name for messages. A command gets a named control's value as `FACTOR_<NAME>`."""
    value: AnyLevel
    """What it is set to in every trial. With a `knob`, by default the level that the knob tries."""

    @classmethod
    def _in_full(cls, data: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """`{swap: false}` stands for `{swap: true, value: false}`. A template needs no value."""
        if "value" not in data:
            if kind := next(filter(is_one_to_a_device, data), None):
                data |= {kind: True, "value": data[kind]}
            elif any(isinstance(written, Mapping) and "template" in written for written in data.values()):
                data["value"] = True
        return super()._in_full(data, info)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not (self.all_targets or self.name):
            raise ValueError("it sets nothing. Give it a target, such as sysctl, or a name.")
        self._check_levels((self.value,))
        return self

    @property
    def known_levels(self) -> tuple[Level, ...]:
        return (self.value,)

    @property
    def label(self) -> str:
        return self.name or self.all_targets[0].key or str(self.all_targets[0].kind)


class Factor(Change):
    name: str = Field(pattern=r"^[^\x00-\x1f]{1,64}$")
    """Its column in `trials.csv` and its key in the verdict."""
    low: AnyLevel | None = None
    """The baseline level. By default what the sensor or the workload has when the run first reaches it."""
    high: AnyLevel | None = None
    """The other level of round 1."""
    levels: tuple[AnyLevel, ...] = Field((), max_length=_MAX_LEVELS)
    """Two or more levels, baseline first, in place of `low` and `high`."""
    min: Real | None = None
    """The lowest level that later rounds may try."""
    max: Real | None = None
    """The highest level that later rounds may try. With neither `min` nor `max` it keeps its levels."""
    step: Real | None = Field(None, gt=0)
    """Its levels are multiples of this, for a program or driver that takes no others. Only the baseline need not be."""
    condition: bool = False
    """It is not yours to choose: there is one verdict for each of its levels. A traffic factor always is one."""

    found: AnyLevel | None = None
    """The level that the sensor had. The run reads it, and keeps it here in the results."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.levels and (self.low is not None or self.high is not None):
            raise ValueError("give either low and high, or levels, not both.")
        if len(self.screened) < 2:
            raise ValueError("it needs two levels. Give low and high, or a list of levels.")
        levels = self.screened[self.lacks_baseline :]
        if len(set(levels)) < len(levels) or len({as_text(level) for level in levels}) < len(levels):
            twice = "its levels repeat" if self.levels else f"low and high are both {as_text(levels[0])}"
            raise ValueError(f"{twice}. Give levels that differ, or make it a control.")
        self._check_levels(levels)
        if self.min is not None or self.max is not None:
            self._check_span(levels)
        if self.step is not None:
            for level in map(as_quantity, self.screened[1:]):
                if not (is_number(level) and is_multiple(float(level), self.step)):
                    raise ValueError(f"level {level} is no multiple of step, {self.step:.10g}. Change one of the two.")
        return self

    def _check_span(self, levels: tuple[Level, ...]) -> None:
        if self.is_condition:
            raise ValueError("a condition keeps its levels. Remove min and max, and list the levels.")
        if any(
            target.option == "cpus" or (target.written is True and target.takes_text) for target in self.all_targets
        ):
            raise ValueError("its levels are not amounts, so none lies between two. Remove min and max.")
        for level in levels:
            if not is_number(level):
                raise ValueError(f"min and max need numeric levels, and {level!r} is not one. Remove min and max.")
            if self.max is not None and float(level) > self.max:
                raise ValueError(f"level {level} is above max, {self.max:g}. Raise max or lower the level.")
            if self.min is not None and float(level) < self.min:
                raise ValueError(f"level {level} is below min, {self.min:g}. Lower min or raise the level.")

    @property
    def lacks_baseline(self) -> bool:
        """Its `low` is still to be read. Until then `screened` begins with a stand-in, which is only to plan with."""
        return self.low is None and self.high is not None

    def is_as_found(self, level: Level) -> bool:
        """At that level its options are not given to the workload, which then runs as it does by itself."""
        return level == (self._stand_in if self.lacks_baseline else self.found)

    @property
    def _stand_in(self) -> Level:
        high = as_quantity(self.high)
        if (self.min is None and self.max is None) or not is_number(high):
            return "as found"
        below = high // 2 if isinstance(high, int) else high / 2
        ends = (below if self.min is None else self.min, high + 1 if self.max is None else self.max)
        other = next((end for end in ends if end != high), high + 1)
        return int(other) if isinstance(high, int) else other

    @property
    def known_levels(self) -> tuple[Level, ...]:
        """Those that are certain before the first trial: the levels of round 1, and the ends of its range."""
        if self.lacks_baseline:
            return self.screened[1:]
        return (*self.screened, *(self.span or ()))

    @property
    def screened(self) -> tuple[Level, ...]:
        """Its levels in round 1. Texts that all spell numbers are numbers, except in a file: "10" may be a mask."""
        low = self._stand_in if self.lacks_baseline else self.low
        given = self.levels or tuple(level for level in (low, self.high) if level is not None)
        movable = self.min is not None or self.max is not None
        numbers = tuple((as_quantity if movable else as_number)(level) for level in given)
        verbatim = any(target.takes_text for target in self.all_targets) and not movable
        return numbers if all(map(is_number, numbers)) and not verbatim else given

    @property
    def span(self) -> tuple[float, float] | None:
        if self.min is None and self.max is None:
            return None
        levels = [float(level) for level in self.screened]
        ends = (min(levels) if self.min is None else self.min, max(levels) if self.max is None else self.max)
        if self.step:
            least, most = multiples_within(ends, self.step)
            ends = min(least, *levels), max(most, *levels)
        if all(isinstance(level, int) for level in self.screened):
            return -int(-ends[0] // 1), int(ends[1] // 1)
        return ends

    @property
    def is_condition(self) -> bool:
        return self.condition or any(target.traffic for target in self.all_targets)

    @property
    def label(self) -> str:
        return self.name

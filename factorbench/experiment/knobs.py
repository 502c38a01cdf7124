"""The catalogue of knobs: settings that are known to matter, each with its targets and a range worth trying."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import yaml

from factorbench.analysis.steps import is_multiple, multiples_within
from factorbench.fields import AnyLevel, Section, as_cpu_list, as_number, as_quantity, is_number, suggestion

UNMEASURED: Mapping[str, int] = {"free_memory_kib": 64 * 2**20, "cpu_count": 4}
"""The variables that are measured on each sensor, with the values that stand in until it has been reached."""


def cpu_lists(measured: Mapping[str, int]) -> dict[str, str]:
    """The sensor's CPUs, which need not be the first `cpu_count`: a TX2 may have 0 and 3-5 online."""
    mask = measured.get("cpu_mask") or 2 ** measured["cpu_count"] - 1
    cpus = [cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1]

    def spelt(some: Sequence[int]) -> str:
        is_a_run = some[-1] - some[0] == len(some) - 1
        return f"{some[0]}-{some[-1]}" if is_a_run else as_cpu_list(",".join(map(str, some)))

    return {"all_cpus": spelt(cpus), "other_cpus": spelt(cpus[1:] or cpus), "last_cpu": str(cpus[-1])}


class Knob(Section):
    targets: tuple[dict[str, Any], ...]
    high: AnyLevel
    """The level to try against the device's own."""
    otherwise: AnyLevel | None = None
    """The level to try where a device has `high` already."""
    min: AnyLevel | None = None
    max: AnyLevel | None = None
    step: int | None = None
    """What the program or driver needs its levels to be multiples of."""
    workloads: tuple[str, ...] = ()
    """The only workloads that have it."""
    suits: tuple[str, ...] = ()
    """The only workloads that it can help, though others may set it."""
    overridden_by: tuple[str, ...] = ()
    """The workloads that set it themselves."""
    common: bool = False
    """It matters so often that it is worth a try whatever the bottleneck seems to be."""
    sees_less: bool = False
    """It gains by looking at less, so it is never suggested."""
    rival: str = ""
    """A knob that it would disturb, and that is to be tried first."""
    needless_at: Mapping[str, AnyLevel] = {}
    """It is not suggested to a sensor that has one of these knobs at this level."""
    helps: str
    relieves: tuple[str, ...]
    """The bottlenecks, as the report names them."""
    danger: str = ""
    source: str

    def level(self, key: str, measured: Mapping[str, int]) -> Any:
        level = getattr(self, key)
        if "{{" not in str(level):
            return level
        return as_number(jinja2.Template(level).render({**measured, **cpu_lists(measured)}))

    def levels(self, own: Mapping[str, Any], measured: Mapping[str, int]) -> dict[str, Any]:
        """`high`, `min`, `max` and `step` for a factor, bent to fit the keys that it has itself."""
        if "levels" in own:
            return {}
        given = {key: as_quantity(own[key]) for key in ("low", "high", "min", "max") if own.get(key) is not None}
        high = self.level("high", measured)
        if own.get("condition") or not all(map(is_number, [high, *given.values()])):
            return {"high": high}
        high = max(min(high, given.get("max", high)), given.get("min", min(high, given.get("max", high))))
        ends = {"min": min, "max": max}
        bounds = {key: self.level(key, measured) for key in ends if getattr(self, key) is not None}
        levels = {"high": high} | {key: ends[key]([bound, *given.values()]) for key, bound in bounds.items()}
        step = as_quantity(own.get("step", self.step))
        if not is_number(step) or step <= 0:
            return levels
        if "high" not in given and not is_multiple(high, step):
            least, most = multiples_within((given.get("min", step), high), step)
            levels["high"] = max(least, most)
        # The user's own level shows that their device takes others.
        return levels | ({"step": step} if is_multiple(given.get("high", step), step) else {})


@functools.cache
def catalogue() -> dict[str, Knob]:
    entries = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text(encoding="utf-8"))
    return {name: Knob.model_validate(entry) for name, entry in entries.items()}


def _suited(workload: str) -> dict[str, Knob]:
    return {
        name: knob
        for name, knob in catalogue().items()
        if workload in (knob.workloads or knob.suits or (workload,)) and workload not in knob.overridden_by
    }


def seeing_less(workload: str) -> list[str]:
    return [name for name, knob in _suited(workload).items() if knob.sees_less]


def likeliest(workload: str, bottlenecks: Sequence[str]) -> dict[str, Knob]:
    """The knobs that can help it see as much, in the order of the bottlenecks that they relieve. The rest come last."""

    def rank(knob: Knob) -> tuple[int, bool, bool]:
        relieved = (place for place, name in enumerate(bottlenecks) if name in knob.relieves)
        return next(relieved, len(bottlenecks)), not knob.common, not knob.workloads

    ranked = sorted(_suited(workload).items(), key=lambda entry: rank(entry[1]))
    return {name: knob for name, knob in ranked if not knob.sees_less}


def knob_named(name: object) -> Knob:
    if str(name) not in catalogue():
        raise ValueError(f"unknown knob '{name}'. {suggestion(str(name), catalogue())}")
    return catalogue()[str(name)]

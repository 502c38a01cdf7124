"""The baseline of a factor that has no `low`: what the workload, the traffic or the sensor has already."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from factorbench.analysis.study import Level, as_text
from factorbench.experiment.factors import Factor, Target
from factorbench.experiment.knobs import knob_named
from factorbench.experiment.schema import Experiment
from factorbench.fields import as_cpu_list, as_quantity, as_switch, is_number
from factorbench.settings import Setting

Found = Mapping[str, Sequence[str]]
"""By factor name, what the sensor showed for each target that its agent sets."""


def to_read(factors: Iterable[Factor]) -> Iterator[tuple[str, Setting]]:
    """The factor's name with each setting whose present value `Found` must hold, in order."""
    for factor in factors:
        if factor.lacks_baseline:
            targets = (target for target in factor.all_targets if target.set_by_agent)
            yield from ((factor.name, target.setting(factor.known_levels[0])) for target in targets)


def with_baselines(
    experiment: Experiment, found: Found, measured: Mapping[str, int]
) -> tuple[Experiment, dict[str, str]]:
    """The experiment with each `low` that can be known by now, and by name why a factor has nothing to compare."""
    factors, left_out = [], {}
    for factor in experiment.factors:
        waits = factor.name not in found and any(target.set_by_agent for target in factor.all_targets)
        try:
            known = waits or not factor.lacks_baseline
            factors.append(factor if known else _completed(factor, experiment, found.get(factor.name, ()), measured))
        except ValueError as error:
            factors.append(factor)
            left_out[factor.name] = str(error)
    return experiment.model_copy(update={"factors": tuple(factors)}) if factors else experiment, left_out


def present_level(factor: Factor, target: Target, experiment: Experiment, measured: Mapping[str, int]) -> Level | None:
    """Of a key of the workload or the traffic. None where that is left to the program itself."""
    values = (experiment.workload if target.option else experiment.traffic).model_dump(mode="json")
    section, _, inner = target.key.partition(".")
    level = values[section].get(inner) if isinstance(values.get(section), dict) else values.get(target.key)
    if level is None and target.option == "cpus":
        return as_cpu_list(f"0-{measured['cpu_count'] - 1}")
    if level is None and target.option:
        level = experiment.workload.configured(target.key)
    if level is None and factor.knob:
        level = knob_named(factor.knob).level("usual", measured)
    if isinstance(level, float) and level.is_integer():
        return int(level)
    return level if isinstance(level, Level) else None


def _completed(factor: Factor, experiment: Experiment, shown: Sequence[str], measured: Mapping[str, int]) -> Factor:
    on_device = list(zip((target for target in factor.all_targets if target.parameter), shown, strict=True))
    levels = [target.parameter.level(held) for target, held in on_device if target.parameter]
    in_sections = (present_level(factor, t, experiment, measured) for t in factor.all_targets if not t.set_by_agent)
    levels += (level for level in in_sections if level is not None)
    if len(set(map(as_text, levels))) != 1:
        raise ValueError("its targets have different values, so it needs a 'low'")
    low = levels[0]
    for target, _ in on_device:
        target.setting(low)  # Refuses what is no level, such as the empty answer of a device that lacks it.

    def differs(level: Level) -> bool:
        if not on_device:
            spelt = as_cpu_list if factor.option == "cpus" else as_text
            return spelt(level) != spelt(low)
        return not all(t.parameter and t.parameter.holds(t.setting(level).value, held) for t, held in on_device)

    high = next(filter(differs, _other_levels(factor, low, measured)), None)
    if high is None:
        raise ValueError(f"it is at {as_text(low)} already")
    update = {"low": low, "high": high}
    if factor.span:
        number = as_quantity(low)
        if not is_number(number):
            raise ValueError(f"it is at {low!r}, which is no number between its min and max")
        ends = (("min", min), ("max", max))
        update |= {key: end(getattr(factor, key), number) for key, end in ends if getattr(factor, key) is not None}
    return factor.model_copy(update=update)


def _other_levels(factor: Factor, low: Level, measured: Mapping[str, int]) -> Iterator[Level]:
    """`high`, then what to try where the baseline is `high` already."""
    assert factor.high is not None
    yield factor.high
    if isinstance(low, bool):
        with suppress(ValueError):
            yield not as_switch(factor.high)
    if factor.span:
        ends = zip((factor.min, factor.max), factor.span, strict=True)
        yield from reversed([end for given, end in ends if given is not None])
    elif factor.knob and (usual := knob_named(factor.knob).level("usual", measured)) is not None:
        yield usual

"""What the sensor has already for each factor. That is the baseline of one with no `low`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from factorbench.analysis.study import Level, as_text
from factorbench.experiment.factors import Factor
from factorbench.experiment.knobs import cpu_lists, knob_named
from factorbench.experiment.schema import Experiment
from factorbench.experiment.targets import Target
from factorbench.fields import as_cpu_list, as_number, as_quantity, as_switch, is_number

Found = Mapping[str, Sequence[str]]
"""By factor name, what the sensor showed for each of the factor's `read_on_sensor`."""

UNSET = "default"
"""Shown for an option that is not set, where the program does not say what it takes instead."""


def read_on_sensor(factor: Factor, experiment: Experiment) -> list[Target]:
    """Those of its targets whose present value only the sensor can tell."""
    is_programs = experiment.workload.is_read_on_sensor
    return [
        target for target in factor.all_targets if target.set_by_agent or (target.option and is_programs(target.key))
    ]


def is_readable(factor: Factor, experiment: Experiment, measured: Mapping[str, int]) -> bool:
    """Whether its present level can be known."""
    on_sensor = read_on_sensor(factor, experiment)
    for target in factor.all_targets:
        if target.tasks or (target.parameter and (factor.device != "sensor" or target.parameter.template)):
            return False
        if target not in on_sensor and _in_section(target, experiment, measured) is None:
            return False
    return bool(factor.all_targets)


def with_baselines(
    experiment: Experiment, found: Found, measured: Mapping[str, int]
) -> tuple[Experiment, dict[str, str]]:
    """The experiment with each `low` and `found` that can be known by now, and why a factor has nothing to compare."""
    factors, left_out = [], {}
    for factor in experiment.factors:
        shown = found.get(factor.name)
        try:
            if factor.lacks_baseline and (shown is not None or not read_on_sensor(factor, experiment)):
                factor = _completed(factor, experiment, shown or (), measured)
        except ValueError as error:
            left_out[factor.name] = str(error)
        else:
            if shown is not None:
                factor = factor.model_copy(update={"found": _found(factor, experiment, shown, measured)})
        factors.append(factor)
    return experiment.model_copy(update={"factors": tuple(factors)}) if factors else experiment, left_out


def _in_section(target: Target, experiment: Experiment, measured: Mapping[str, int]) -> Level | None:
    """Of a key of the workload or the traffic. None where that is left to the program itself."""
    values = (experiment.workload if target.option else experiment.traffic).model_dump(mode="json")
    section, _, inner = target.key.partition(".")
    level = values[section].get(inner) if isinstance(values.get(section), dict) else values.get(target.key)
    if level is None and target.option == "cpus":
        return as_cpu_list(cpu_lists(measured)["all_cpus"])
    if isinstance(level, float) and level.is_integer():
        return int(level)
    return level if isinstance(level, Level) else None


def _present(
    factor: Factor, experiment: Experiment, shown: Sequence[str], measured: Mapping[str, int]
) -> list[tuple[Target, str]]:
    """Each target with what it holds."""
    on_sensor = read_on_sensor(factor, experiment)
    others = (target for target in factor.all_targets if target not in on_sensor)
    in_sections = [(target, as_text(_in_section(target, experiment, measured))) for target in others]
    return [*zip(on_sensor, shown, strict=True), *in_sections]


def _is_at(level: Level, present: Sequence[tuple[Target, str]], experiment: Experiment) -> bool:
    def holds(target: Target, held: str) -> bool:
        if target.parameter:
            return target.parameter.holds(target.setting(level).value, held)
        if target.option == "cpus":
            return as_cpu_list(level) == as_cpu_list(held)
        return as_text(level) == held or bool(target.option and experiment.workload.means_same(target.key, level, held))

    return all(holds(target, held) for target, held in present)


def _found(factor: Factor, experiment: Experiment, shown: Sequence[str], measured: Mapping[str, int]) -> Level | None:
    """The level that the sensor has, spelt as the factor spells it if it is one of its own."""
    present = _present(factor, experiment, shown, measured)
    for level in factor.screened:
        if _is_at(level, present, experiment):
            return level
    # A device that lacks the setting shows nothing.
    return as_number(", ".join(dict.fromkeys(held for _, held in present))) if all(shown) else None


def _completed(factor: Factor, experiment: Experiment, shown: Sequence[str], measured: Mapping[str, int]) -> Factor:
    present = _present(factor, experiment, shown, measured)
    on_sensor = read_on_sensor(factor, experiment)
    levels: list[Level | None] = [
        target.parameter.level(held) if target.parameter else as_number(held)
        for target, held in zip(on_sensor, shown, strict=True)
    ]
    levels += (_in_section(target, experiment, measured) for target in factor.all_targets if target not in on_sensor)
    if len(set(map(as_text, levels))) != 1 or (low := levels[0]) is None:
        raise ValueError("its targets have different values, so it needs a 'low'")
    for target in on_sensor:
        target.setting(low)  # Refuses what is no level, such as the empty answer of a device that lacks it.

    others = _other_levels(factor, low, measured)
    high = next((level for level in others if not _is_at(level, present, experiment)), None)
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
    elif factor.knob and (other := knob_named(factor.knob).level("otherwise", measured)) is not None:
        yield other

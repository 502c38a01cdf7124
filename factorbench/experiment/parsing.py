"""Check an experiment as a whole, and reduce it to the planner's study."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from factorbench import metrics
from factorbench.analysis import study
from factorbench.analysis.optimiser import planner
from factorbench.analysis.study import BASELINE_CODE, LETTERS, SEEN_METRIC, Levels, Study, as_text
from factorbench.errors import FactorbenchError
from factorbench.experiment import checks
from factorbench.experiment.baselines import with_baselines
from factorbench.experiment.factors import Control
from factorbench.experiment.knobs import UNMEASURED
from factorbench.experiment.mistakes import explain, refusal
from factorbench.experiment.schema import Bounds, Experiment
from factorbench.experiment.wiring import Wiring
from factorbench.fields import as_number

_OF_TRIALS = (checks.section_levels, checks.measurable, checks.workload_files, checks.templates, checks.readers)
_LEAST_SEEN_PCT = 99
_CODE_PART = re.compile(r"([A-Z])(\d*)")


def parse(
    values: Mapping[str, Any],
    source: str,
    folder: Path,
    *,
    any_metric: bool = False,
    measured: Mapping[str, int] = UNMEASURED,
) -> Experiment:
    """Raises FactorbenchError with a line for each mistake. `any_metric` is for trials measured by the caller."""
    try:
        experiment = Experiment.model_validate(values, context={"folder": folder, "measured": measured})
    except ValidationError as error:
        raise refusal(source, explain(error, values)) from None
    columns = () if any_metric else (checks.columns,)
    for check in (checks.names, *columns, checks.targets, checks.baselines, checks.limits):
        try:
            mistakes = list(check(experiment))
        except FactorbenchError as error:  # A template that two changes share.
            mistakes = [str(error)]
        if mistakes:
            raise refusal(source, mistakes)
    experiment, left_out = with_baselines(experiment, {}, measured)
    if mistakes := [*checks.choices(experiment, left_out), *_design(experiment)]:
        raise refusal(source, mistakes)
    try:
        # First, because it refuses a design too large to enumerate.
        planner.check(study_of(experiment))
        of_trials = () if any_metric else _OF_TRIALS
        mistakes = next(filter(None, (list(check(experiment)) for check in of_trials)), [])
    except FactorbenchError as error:
        mistakes = [str(error)]
    if mistakes:
        raise refusal(source, mistakes)
    return experiment


def parse_wiring(values: Mapping[str, Any], host: str) -> Wiring:
    try:
        return Wiring.model_validate(values)
    except ValidationError as error:
        raise refusal(f"inventory: {host}", explain(error, values)) from None


def parse_controls(values: object, source: str) -> tuple[Control, ...]:
    try:
        return TypeAdapter(tuple[Control, ...]).validate_python(values)
    except ValidationError as error:
        raise refusal(source, explain(error, values)) from None


def study_of(experiment: Experiment, left_out: Collection[str] = ()) -> Study:
    """The factors in `left_out` do not exist on this sensor. The others keep their letters."""
    factors = tuple(
        study.Factor(factor.name, letter, factor.screened, factor.span, factor.is_condition, factor.step)
        for factor, letter in zip(experiment.factors, LETTERS, strict=False)
        if factor.name not in left_out
    )
    absent = {letter for factor, letter in zip(experiment.factors, LETTERS, strict=False) if factor.name in left_out}
    treatments = (
        _CODE_PART.sub(lambda part: "" if part[1] in absent else part[0], code.strip().upper()) or BASELINE_CODE
        for code in experiment.design.treatments
    )
    exclusions = (_combination(experiment, entry) for entry in experiment.design.exclude)
    response, limits = experiment.response, dict(experiment.limits)
    limits.setdefault(SEEN_METRIC, Bounds(min=_LEAST_SEEN_PCT))
    return Study(
        factors=factors,
        response=response.column,
        goal=response.goal,
        bound=metrics.BEST_POSSIBLE.get(response.column) if response.goal == "minimize" else None,
        replicates=experiment.replicates,
        repeats=experiment.repeats,
        alpha=experiment.alpha,
        max_rounds=experiment.max_rounds,
        max_trials=experiment.max_trials,
        min_gain=experiment.min_gain,
        seed=experiment.seed,
        optimiser=experiment.optimiser,
        resolution=experiment.design.resolution,
        treatments=tuple(dict.fromkeys(treatments)),
        exclude=tuple(levels for levels in exclusions if not levels.keys() & set(left_out)),
        limits=tuple(study.Limit(name, bounds.min, bounds.max) for name, bounds in limits.items()),
    )


def _combination(experiment: Experiment, entry: Mapping[str, study.Level] | str) -> Levels:
    """An entry of `design.exclude` as levels by factor name. Raises LookupError for what the experiment lacks."""
    if isinstance(entry, str):
        lettered = dict(zip(LETTERS, experiment.factors, strict=False))
        code = entry.strip().upper()
        if not code or _CODE_PART.sub("", code):
            raise LookupError(entry)
        parts = _CODE_PART.findall(code)
        return {lettered[letter].name: lettered[letter].screened[int(index or 1)] for letter, index in parts}
    named = {factor.name: factor for factor in experiment.factors}
    spelt = {name: {as_text(level): level for level in named[name].screened} for name in entry}
    return {
        name: as_number(level) if named[name].span else spelt[name][as_text(level)] for name, level in entry.items()
    }


def _design(experiment: Experiment) -> Iterator[str]:
    for index, entry in enumerate(experiment.design.exclude):
        try:
            _combination(experiment, entry)
        except LookupError:
            yield (
                f"design.exclude[{index}]: {entry!r} names a factor or a level that the experiment does not have. "
                f"Give a code such as AB, or levels of {', '.join(factor.name for factor in experiment.factors)}."
            )

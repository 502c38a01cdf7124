"""What can be wrong with an experiment whose sections are each right. A check yields a line for each mistake."""

import difflib
import re
from collections.abc import Iterator, Mapping
from itertools import combinations

from pydantic import ValidationError

from factorbench import metrics, samples
from factorbench.analysis.recorded import LEADING_COLUMNS, TRAILING_COLUMNS
from factorbench.analysis.study import MAX_FACTORS, Levels
from factorbench.backlog import SHORTEST_TRIAL_S
from factorbench.experiment.baselines import is_readable
from factorbench.experiment.factors import Control, Factor
from factorbench.experiment.knobs import UNMEASURED, knob_named
from factorbench.experiment.metrics import known_metrics
from factorbench.experiment.mistakes import explain
from factorbench.experiment.schema import Experiment
from factorbench.experiment.targets import Target
from factorbench.fields import suggestion
from factorbench.workloads.base import Workload
from factorbench.workloads.command import factor_variable

_COMMAND_KEYS = ("run", "collect", "before_stop")
_SEARCHED_BYTES = 2**20


def _placed(experiment: Experiment) -> Iterator[tuple[str, Control | Factor]]:
    yield from ((f"controls[{i}] ({c.label})", c) for i, c in enumerate(experiment.controls))
    yield from ((f"factors[{i}] ({f.label})", f) for i, f in enumerate(experiment.factors))


def names(experiment: Experiment) -> Iterator[str]:
    if len(experiment.factors) > MAX_FACTORS:
        yield f"factors: there are {len(experiment.factors)}, and the limit is {MAX_FACTORS}. Make some controls."
        return
    taken: dict[str, str] = {}
    for place, change in _placed(experiment):
        if change.name is None:
            continue
        first = taken.setdefault(factor_variable(change.name), place)
        if first != place:
            yield f"{place}: duplicate name; {first} has it too, letter case and punctuation aside. Rename one."


def columns(experiment: Experiment) -> Iterator[str]:
    columns = {*LEADING_COLUMNS, *TRAILING_COLUMNS, experiment.response.column, *experiment.limits}
    columns |= {*samples.METRICS, *((*metrics.LEDGER, *metrics.ROUTER) if experiment.has_traffic else ())}
    columns |= {*experiment.workload.METRICS, *experiment.traffic.METRICS}
    for place, change in _placed(experiment):
        if isinstance(change, Factor) and change.name.lower() in map(str.lower, columns):
            yield f"{place}: '{change.name}' is the name of a column in trials.csv. Choose another name."


def targets(experiment: Experiment) -> Iterator[str]:
    placed = [(place, change, target) for place, change in _placed(experiment) for target in change.all_targets]
    for (first, one, ours), (place, other, theirs) in combinations(placed, 2):
        if first != place and (one.device, one.hosts) == (other.device, other.hosts) and ours.overlaps(theirs):
            yield f"{place}: {first} sets the same {theirs.kind}. Keep one of them."
    for place, change in _placed(experiment):
        workloads = knob_named(change.knob).workloads if change.knob else ()
        if workloads and experiment.workload.type not in workloads:
            yield f"{place}: the knob '{change.knob}' belongs to the workload {' or '.join(workloads)}. Remove it."


def baselines(experiment: Experiment) -> Iterator[str]:
    for place, change in _placed(experiment):
        if isinstance(change, Factor) and change.lacks_baseline and not is_readable(change, experiment, UNMEASURED):
            yield f"{place}: it needs two levels, and its present one cannot be read. Give low and high, or levels."


def choices(experiment: Experiment, left_out: Mapping[str, str]) -> Iterator[str]:
    """A factor with nothing to compare is a mistake, unless that depends on the sensor or the catalogue."""
    for place, change in _placed(experiment):
        if change.name in left_out and not change.knob and all(t.option != "cpus" for t in change.all_targets):
            yield f"{place}: {left_out[change.label]}. Give low and high."


def templates(experiment: Experiment) -> Iterator[str]:
    """Each must render at the baseline, and with each other level in turn."""
    others = ({factor.name: level} for factor in experiment.factors for level in factor.known_levels)
    mixes = [experiment.named(levels) for levels in ({}, *others)]
    for place, change in _placed(experiment):
        for target in change.all_targets:
            for named in mixes if target.parameter and target.parameter.template else ():
                try:
                    target.setting(change.value if isinstance(change, Control) else named[change.name], named)
                except ValueError as error:
                    yield f"{place}: {error}"
                    return


def workload_files(experiment: Experiment) -> Iterator[str]:
    for place, change in _placed(experiment):
        for name in filter(None, (target.parameter.workload_file for target in change.all_targets if target.parameter)):
            top, _, rest = name.partition("/")
            uploads = experiment.workload_at({}).uploads() if change.device == "sensor" else ()
            if not any(upload.name == top and (upload.source / rest).is_file() for upload in uploads):
                yield f"{place}: {name} is not among the workload's 'files' on the sensor. List it there."


def limits(experiment: Experiment) -> Iterator[str]:
    for name, bounds in experiment.limits.items():
        if bounds.min is None and bounds.max is None:
            yield f"limits.{name}: it limits nothing. Give min or max."
        elif bounds.min is not None and bounds.max is not None and bounds.min > bounds.max:
            yield f"limits.{name}: min is above max. Swap them."


def section_levels(experiment: Experiment) -> Iterator[str]:
    """Every level that goes into the workload or the traffic must be one that it takes."""
    for place, change in _placed(experiment):
        if not experiment.has_traffic and (change.device != "sensor" or any(t.traffic for t in change.all_targets)):
            yield f"{place}: it needs traffic, and the experiment has none. Add a 'traffic' section."
            continue
        if not any(target.option or target.traffic for target in change.all_targets):
            continue
        if isinstance(change, Control):
            alone = experiment.model_copy(update={"controls": (change,)})
            tries: list[Levels] = [{}]
        else:
            alone = experiment.model_copy(update={"controls": ()})
            tries = [{change.name: level} for level in change.known_levels]
        for levels in tries:
            try:
                alone.workload_at(levels)
                alone.traffic_at(levels)
            except ValidationError as error:
                yield from (f"{place}: {line}" for line in explain(error))


def measurable(experiment: Experiment) -> Iterator[str]:
    try:
        experiment.workload_variants()
        traffics = experiment.traffic_variants()
    except ValidationError as error:
        yield from (f"factors: together their levels do not fit: {line}" for line in explain(error))
        return
    if not experiment.has_traffic:
        if experiment.workload.CAPTURES or experiment.workload.type == "none":
            yield f"traffic: workload '{experiment.workload.type}' needs some. Add traffic: {{type: tcpreplay, ...}}."
        if experiment.rate_search:
            yield "rate_search: it needs traffic. Add a 'traffic' section."
    for traffic in traffics:
        if lack := traffic.lacks(experiment.response_is_searched):
            yield f"traffic: {lack}"
    if experiment.each_trial_is_a_search and experiment.response.goal != "maximize":
        yield f"response.goal: a higher {experiment.response.metric} is better. Write maximize."
    if experiment.searches_rules:
        yield from _rule_search(experiment)
    if _commands(experiment):
        return
    known = known_metrics(experiment)
    response = experiment.response
    used = {"response.metric": response.metric, "response.per": None if response.per_value else response.per}
    for place, name in (used | {f"limits.{name}": name for name in experiment.limits}).items():
        if name is not None and name not in known and not (experiment.meter and name.endswith(("_mean", "_max"))):
            variable = ", and the inventory gives this sensor no such variable" * (place == "response.per")
            yield f"{place}: unknown metric '{name}'{variable}. {suggestion(name, known)}"


def _rule_search(experiment: Experiment) -> Iterator[str]:
    place = "response.metric" if experiment.response_is_rule_count else "rule_search"
    if not all(workload.most_rules for workload in experiment.workload_variants()):
        yield f"{place}: there are no rules to count. Use the workload suricata, with rule files that hold some."
    if experiment.rate_search or experiment.response_is_searched:
        yield f"{place}: an experiment searches for the rate or for the rules. Find the rate first, and inherit it."
    if any(target.option == "rule_count" for factor in experiment.factors for target in factor.all_targets):
        yield f"{place}: the search sets rule_count, which is also a factor. Remove that factor."


def _commands(experiment: Experiment) -> list[str]:
    """The user's own shell commands. Each gets the named levels, and may add metrics."""
    sections = (*experiment.workload_variants(), *experiment.traffic_variants())
    return [str(command) for section in sections for key in _COMMAND_KEYS if (command := getattr(section, key, None))]


def _takes_its_level(target: Target) -> bool:
    return not (target.parameter and target.parameter.template) or "level" in target.parameter.reads()


def _without_target(experiment: Experiment) -> list[tuple[str, str]]:
    """The place and name of each change that has an effect only if a command reads it."""
    parameters = (target.parameter for change in experiment.changes for target in change.all_targets)
    read = {name for parameter in parameters if parameter for name in parameter.reads()}
    # Another package's workload may read `Site.levels`.
    if "levels" in read or not type(experiment.workload).__module__.startswith("factorbench."):
        return []
    return [
        (place, change.label)
        for place, change in _placed(experiment)
        if change.name not in read and not (isinstance(change, Control) and change.all_targets)
        if not any(map(_takes_its_level, change.all_targets))
    ]


def readers(experiment: Experiment) -> Iterator[str]:
    if _commands(experiment):
        return
    options = [key for key in type(experiment.workload).model_fields if key not in Workload.model_fields]
    for place, name in _without_target(experiment):
        near = difflib.get_close_matches(name.lower(), options, n=1)
        example = f"'option: {near[0]}'" if near else "option, sysctl or file"
        yield f"{place}: it sets nothing, and no command or template reads it. Give it a target, such as {example}."


def doubts(experiment: Experiment) -> Iterator[str]:
    """What looks like a mistake, and need not be one."""
    if experiment.lengthens_trials:
        yield f"traffic.seconds: it is too short to tell a sustained loss, so each trial lasts {SHORTEST_TRIAL_S:g} s."
    for place, change in _placed(experiment):
        keys = {target.key for target in change.all_targets if target.kind == "ethtool"}
        if isinstance(change, Factor) and change.device == "sensor" and keys & set(experiment.workload.TURNS_OFF):
            yield f"{place}: {experiment.workload.type} turns that offload off, so its levels will measure alike."
    if not (unplaced := _without_target(experiment)):
        return
    sources = [upload.source for workload in experiment.workload_variants() for upload in workload.uploads()]
    sources += getattr(experiment.traffic, "files", ())
    files = [file for source in sources for file in (source, *source.rglob("*")) if file.is_file()]
    texts = [file.read_text(errors="replace") for file in files if file.stat().st_size < _SEARCHED_BYTES]
    words = set(re.findall(r"FACTOR_\w*", " ".join([*_commands(experiment), *texts])))
    # A program that names no level, or only the bare prefix, has its own way to read them.
    if "FACTOR_" in words or (experiment.workload.type == "command" and not words):
        return
    for place, name in unplaced:
        if (variable := factor_variable(name)) not in words:
            yield (
                f"{place}: it has no target, and no command or copied file names {variable}. "
                "Unless a program on the sensor reads that variable, it changes nothing."
            )

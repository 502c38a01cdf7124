"""Every key, option and metric, from the schema. `make reference` writes it to docs/reference.md."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from factorbench import metrics, samples
from factorbench.analysis.optimiser.base import OPTIMISERS
from factorbench.analysis.study import as_text
from factorbench.experiment.factors import Change, Control, Factor
from factorbench.experiment.knobs import UNMEASURED, catalogue
from factorbench.experiment.schema import Bounds, Design, Experiment, Meter, RateSearch, Recovery, Response, RuleSearch
from factorbench.experiment.targets import Target, TaskFiles
from factorbench.experiment.wiring import Wiring
from factorbench.fields import Section
from factorbench.settings import SETTINGS, offered
from factorbench.traffic import TRAFFIC
from factorbench.traffic.base import Traffic
from factorbench.workloads import WORKLOADS
from factorbench.workloads.base import Workload
from factorbench.workloads.suricata.alert_pipeline import Pipeline

_INTRODUCTION = """# Reference

Every key of the experiment file, every inventory variable and every metric. [The experiment file](experiment.md)
shows how they fit together, and `factorbench plan --list` prints them in a terminal.

`make reference` generates this page from the code."""


@dataclass(frozen=True)
class _Table:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def markdown() -> str:
    parts = [_INTRODUCTION]
    for table in _tables():
        rows = [table.header, ("---",) * len(table.header), *((f"`{name}`", *rest) for name, *rest in table.rows)]
        lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)
        parts += [f"## {table.title}", "\n".join(lines)]
    return "\n\n".join(parts)


def plain_text() -> str:
    lines = []
    for table in _tables():
        width = max(len(row[0]) for row in table.rows)
        lines += ["", table.title]
        for name, *default, meaning in table.rows:
            lines.append(f"  {name:<{width}}  {meaning}" + "".join(f"  [{text}]" for text in default if text))
    return "\n".join(lines[1:]).replace("`", "")


def broken_kinds() -> list[str]:
    """A message for each kind that is left out because it does not load."""
    return [message for registry in (WORKLOADS, TRAFFIC, SETTINGS, OPTIMISERS) for message in registry.survey()[1]]


def _tables() -> Iterator[_Table]:
    workloads, traffic = WORKLOADS.survey()[0], TRAFFIC.survey()[0]
    tables = [
        _keys("Top-level keys", Experiment),
        _keys("`response`", Response),
        _keys("`factors`", Factor, Change.model_fields),
        _keys("`controls`", Control, Change.model_fields),
        _targets(),
        _keys("More keys of factors and controls", Change, Target.model_fields),
        _keys("`tasks`", TaskFiles),
        *(_keys(f"`{name}`", kind.WRITTEN) for name, kind in offered().items() if _is_section(kind.WRITTEN)),
        _knobs(),
        _keys("`design`", Design),
        _keys("`limits`, for each metric", Bounds),
        _keys("`rate_search`", RateSearch),
        _keys("`meter`", Meter),
        _keys("`rule_search`", RuleSearch),
        _keys("`recovery`", Recovery),
        *_kinds("workload", Workload, workloads),
        _keys("`pipeline` of `suricata`", Pipeline),
        *_kinds("traffic", Traffic, traffic),
        _keys("Inventory variables", Wiring),
        _metrics("Metrics of the sampler", samples.METRICS),
        _metrics("Metrics of trials with traffic", metrics.LEDGER),
        _metrics("Metrics of the router", metrics.ROUTER),
        *(_metrics(f"Metrics of workload `{name}`", kind.METRICS) for name, kind in workloads.items()),
        *(_metrics(f"Metrics of traffic `{name}`", kind.METRICS) for name, kind in traffic.items()),
    ]
    return (table for table in tables if table.rows)


def _targets() -> _Table:
    own = _keys("Targets of factors and controls", Target)
    kinds = [(name, "", " ".join((kind.__doc__ or "").split())) for name, kind in offered().items()]
    return _Table(own.title, own.header, [*kinds, *own.rows])


def _is_section(written: object) -> bool:
    return isinstance(written, type) and issubclass(written, Section)


def _knobs() -> _Table:
    rows: list[tuple[str, ...]] = []
    for name, knob in catalogue().items():
        sets = (f"`{kind}`" if key is True else f"`{kind}: {key}`" for t in knob.targets for kind, key in t.items())
        words = {"high": "tries", "min": "down to", "max": "up to", "step": "in steps of"}
        tried = (
            f"{word} {as_text(knob.level(key, UNMEASURED))}"
            for key, word in words.items()
            if getattr(knob, key) is not None
        )
        only = f" of {' or '.join(knob.workloads)}" if knob.workloads else ""
        told = (
            knob.helps,
            f"Relieves: {', '.join(knob.relieves).lower()}.",
            "It sees less." if knob.sees_less else "",
            knob.danger and f"Danger: {knob.danger}",
            f"({knob.source})",
        )
        rows.append((name, f"{' and '.join(sets)}{only}; {', '.join(tried)}", " ".join(filter(None, told))))
    return _Table(
        "Knobs, with their levels on a device with four cores and memory to spare",
        ("knob", "sets", "when it helps"),
        rows,
    )


def _kinds(section: str, base: type[Section], kinds: Mapping[str, type[Section]]) -> Iterator[_Table]:
    shared = _keys(f"`{section}`, of any type", base, ["type"])
    choice = ("type", "required", f"One of {', '.join(f'`{name}`' for name in kinds)}.")
    yield _Table(shared.title, shared.header, [choice, *shared.rows])
    for name, kind in kinds.items():
        own = _keys(f"`{section}` of type `{name}`", kind, ["type"])
        yield _Table(own.title, own.header, [row for row in own.rows if row not in shared.rows])


def _keys(title: str, section: type[Section], but: Collection[str] = ()) -> _Table:
    fields = {name: field for name, field in section.model_fields.items() if name not in but}
    return _Table(title, ("key", "default", "meaning"), [(n, _default(f), _meaning(f)) for n, f in fields.items()])


def _metrics(title: str, described: Mapping[str, str]) -> _Table:
    return _Table(title, ("metric", "meaning"), list(described.items()))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, str):
        return f"`{field.default}`"
    return (
        f"`{json.dumps(field.default)}`"
        if isinstance(field.default, int | float | tuple) and field.default != ()
        else ""
    )


def _meaning(field: FieldInfo) -> str:
    forms = (field.annotation, *get_args(field.annotation))
    choices = [f"`{choice}`" for form in forms if get_origin(form) is Literal for choice in get_args(form)]
    text = " ".join((field.description or "").split())
    return f"{text} One of {', '.join(choices)}." if choices else text


if __name__ == "__main__":
    print(markdown())

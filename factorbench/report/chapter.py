"""One sensor's part of a run's report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from factorbench.analysis.effects import sweep
from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.advice import folder_name
from factorbench.fields import is_number
from factorbench.report import (
    cautions,
    evidence,
    figures,
    history,
    loss_curve,
    rates,
    seeing,
    settings_files,
    summary,
    sweep_tables,
    wording,
)
from factorbench.report.anova_blocks import anova_blocks
from factorbench.report.document import Beside, Block, Chapter, Fold, Gallery, Line, Listing, Points
from factorbench.report.figures import Easel
from factorbench.report.summary import State
from factorbench.report.wording import Table, number
from factorbench.results.record import Record
from factorbench.results.store import HostFolder
from factorbench.text import printable

_MOST_PROGRESS_PLOTS = 4
_OPEN_FAILURES = 5
_MOST_FAILURES = 200


def chapter(folder: HostFolder, formats: Sequence[str]) -> Chapter:
    """Writes the sensor's plots. Whatever goes wrong becomes a warning, and costs no other sensor its report."""
    try:
        return _chapter(Record.read(folder), Easel(folder.path / "plots", formats))
    except Exception as error:
        told = [("", ["This sensor's files cannot be read."])]
        return Chapter(folder.name, "", [Line(State.UNREADABLE)], told, [wording.trouble(error)])


def _chapter(record: Record, easel: Easel) -> Chapter:
    compared, warnings = evidence.sides(record), cautions.warnings(record)
    makers: dict[str, Callable[[], list[Block]]] = {
        "Results": lambda: _sweep(record, easel),
        "Loss against load": lambda: loss_curve.blocks(record, easel),
        "Soak": lambda: evidence.soak(record, easel),
        "Alerts": lambda: list(seeing.alert_tables(record)),
        "Progress by round": lambda: _progress(record, easel),
        rates.name(record): lambda: evidence.rate_searches(record),
        "Rules carried": lambda: evidence.rule_searches(record),
        "Analysis of variance" + ", round 1" * (not record.is_sweep): lambda: _anova(record, easel),
        "Where the packets went": lambda: evidence.packets(record, compared, easel),
        "Inside a trial": lambda: evidence.time_series(record, compared, easel),
        "Likely bottleneck": lambda: evidence.bottlenecks(record, compared),
        "Failed trials": lambda: _failures(record),
        "Keeping the settings": lambda: _keeping(record),
        "Provenance": lambda: _provenance(record),
    }
    parts = []
    for title, make in makers.items():
        try:
            with easel.drawing():
                parts.append((title, make()))
        except Exception as error:
            warnings.append(f"The part '{title}' is left out: {wording.trouble(error)}")
    if summary.has_advice(record):
        lines = [_line(record, verdict) for verdict in record.verdicts]
        told = [(wording.settings(each.condition), summary.advice(record, each)) for each in record.verdicts]
    else:
        extremes = sweep_tables.extremes(record)
        lines = [Line(summary.state_of(record), detail=" ".join(extremes) or counted(len(record.rows), "trial"))]
        told = [("", [summary.situation(record), *extremes])]
    device = f"virtual ({record.virtual})" if record.virtual else str(record.facts.get("model") or "")
    return Chapter(record.name, device, lines, told, warnings, parts, bool(record.virtual))


def _line(record: Record, verdict: Verdict) -> Line:
    rate = rates.of_advice(record, verdict.condition)
    baseline, score = summary.scores(verdict)
    return Line(
        summary.state_under(record, verdict),
        wording.settings(verdict.condition),
        [wording.settings({name: level}) for name, level in summary.changes(verdict, verdict.best).items()],
        baseline,
        score,
        number(verdict.gain) if verdict.gain_confirmed else "",
        summary.gain_interval(verdict) if verdict.gain_confirmed else "",
        rates.to_plan_on(rate) if rate and not rates.is_refuted(record, verdict) else "",
    )


def _progress(record: Record, easel: Easel) -> list[Block]:
    if record.is_sweep or not record.trials:
        return []
    advised = [(each.condition, each.best if each.gain_confirmed else None) for each in record.verdicts]
    plots: list[Block] = [
        Gallery([easel.keep(f"progress_{place}" if place > 1 else "progress", figures.progress(record, *subject))])
        for place, subject in enumerate((advised or [({}, None)])[:_MOST_PROGRESS_PLOTS], 1)
        if record.at(subject[0]).any()
    ]
    return [*plots, *([history.levels_tried(record)] if record.study.factors else []), Points(history.stories(record))]


def _sweep(record: Record, easel: Easel) -> list[Block]:
    metrics = sweep_tables.shown_metrics(record)
    if not metrics:
        return []
    study = record.study
    size, line_rates = sweep_tables.line_rates(record) or ("", {})
    across = max(reversed(study.factors), key=lambda f: (f.name == size, all(map(is_number, f.levels)), len(f.levels)))
    pictures = []
    for place, metric in enumerate(metrics):
        cells = sweep.cells(study, record.trials, metric)
        if not place or len({cell.mean for cell in cells}) > 1:
            name = "sweep_" + "".join(c if c.isalnum() and c.isascii() else "_" for c in metric)[:60]
            pictures.append(easel.keep(name, figures.curves(cells, across, metric, {} if place else line_rates)))
    bars = "Points are means, and bars one standard deviation between set-ups."
    blocks: list[Block] = [bars, Beside([Gallery(pictures[:1]), sweep_tables.response_table(record)])]
    return [*blocks, Gallery(pictures[1:]), sweep_tables.companions_table(record)] if metrics[1:] else blocks


def _anova(record: Record, easel: Easel) -> list[Block]:
    if (anova := history.screening(record)) is None:
        return []
    names = {factor.letter: factor.name for factor in record.study.factors}
    blocks = anova_blocks(anova, wording.labelled(record.study.response), names, easel)
    if record.verdict is None and record.trials[-1].round == 1:
        return ["Round 1 may be incomplete, so this can still change.", *blocks]
    return [Fold("Which factors matter, and which interact", blocks)] if record.is_sweep else blocks


def _failures(record: Record) -> list[Block]:
    failed = record.failed
    rows = [
        [str(n), str(trial.round), wording.settings(trial.levels), printable(trial.reason)]
        for n, trial in zip(record.rows["trial"], record.trials, strict=True)
        if trial.response is None
    ][:_MOST_FAILURES]
    table = Table("", ("trial", "round", "levels", "reason"), rows, 4)
    if len(failed) > _OPEN_FAILURES:
        which = f"The first {len(rows)} of" if len(failed) > len(rows) else "All"
        return [Fold(f"{which} {len(failed)} failed trials", [table])]
    return [table] if rows else []


def _keeping(record: Record) -> list[Block]:
    blocks: list[Block] = []
    for place, verdict in enumerate(record.verdicts):
        steps: list[Block] = [Listing(*step) for step in settings_files.instructions(record, verdict, place)]
        files = settings_files.kept_files(record, verdict, place).items()
        listings = [Listing(f"{folder_name(place)}/{name}", text) for name, text in files]
        steps += [Fold("The files", listings)] if listings else []
        blocks += [Fold(f"With {wording.settings(verdict.condition)}", steps)] if verdict.condition else steps
    return blocks


def _provenance(record: Record) -> list[Block]:
    blocks: list[Block] = []
    if facts := [(name, [value]) for name, value in _flattened(record.facts)]:
        brief = [fact for fact in facts if " / " not in fact[0] or fact[0].startswith("versions")]
        rest = [fact for fact in facts if fact not in brief]
        blocks += [Points(brief), *([Fold("The other facts", [Points(rest)])] if rest else [])]
    if record.experiment:
        values = record.experiment.model_dump(mode="json", exclude_unset=True)
        text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)
        blocks.append(Fold("The experiment, with this sensor's values", [Listing("", text)]))
    return blocks


def _flattened(facts: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{within}{name} / ")
        elif value not in (None, "", []):
            text = ", ".join(map(str, value)) if isinstance(value, list) else wording.level(value)
            yield f"{within}{name}", printable(text)

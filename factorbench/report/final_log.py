"""A sensor's final.log, anova.csv and settings."""

from collections.abc import Iterator
from contextlib import suppress

from factorbench.analysis.anova import write_csv
from factorbench.report import (
    cautions,
    history,
    rates,
    rule_counts,
    seeing,
    settings_files,
    summary,
    sweep_tables,
    wording,
)
from factorbench.results.files import write_text
from factorbench.results.record import Record
from factorbench.text import paragraph, printable


def write_files(record: Record) -> str:
    """Returns the headline."""
    folder = record.folder
    folder.path.mkdir(parents=True, exist_ok=True)
    settings_files.write_settings(record)
    # The report says why there is no analysis. The verdict is still told.
    with suppress(ArithmeticError, ValueError):
        if anova := history.screening(record):
            write_csv(anova, folder.path / "anova.csv")
    write_text(folder.path / "final.log", final_log(record))
    first, *rest = summary.headline(record)
    title = f"{printable(record.name)}{' (virtual)' * bool(record.virtual)}"
    return "\n".join([f"{title}: {first}", *(f"  {line}" for line in rest)])


def final_log(record: Record) -> str:
    experiment = f", experiment {record.experiment.experiment}" if record.experiment else ""
    sections = {
        f"Verdict for {record.name}{experiment}": _verdict(record),
        "Alerts": [table.as_text() for table in seeing.alert_tables(record)],
        "Levels tried": [history.levels_tried(record).as_text()] if record.trials and record.study.factors else [],
        "Rounds": _rounds(record),
        "Warnings": ["\n".join(paragraph(warning, "- ") for warning in cautions.warnings(record))],
        "How to apply": _how_to_apply(record),
    }
    texts = {printable(title): "\n\n".join(blocks) for title, blocks in sections.items()}
    return "\n".join(f"{title}\n{'=' * len(title)}\n{text}\n" for title, text in texts.items() if text)


def _verdict(record: Record) -> Iterator[str]:
    if summary.has_advice(record):
        for verdict in record.verdicts:
            opening = [paragraph(f"With {wording.settings(verdict.condition)}:")] if verdict.condition else []
            lines = (paragraph(line, "  " * len(opening)) for line in summary.advice(record, verdict))
            yield "\n".join([*opening, *lines])
    else:
        yield paragraph(summary.situation(record))
    if record.virtual:
        yield paragraph(summary.virtual_notice(record))
    yield from sweep_tables.as_texts(record)
    if searches := [*rates.explanations(record), *rule_counts.explanations(record)]:
        yield "\n".join(paragraph(f"{subject}: {told}") for subject, told in searches)


def _rounds(record: Record) -> Iterator[str]:
    for heading, lines in history.stories(record):
        yield "\n".join([heading, *(paragraph(line, "  ") for line in lines)])


def _how_to_apply(record: Record) -> Iterator[str]:
    for place, verdict in enumerate(record.verdicts):
        if steps := settings_files.instructions(record, verdict, place):
            opening = [paragraph(f"With {wording.settings(verdict.condition)}:")] if verdict.condition else []
            yield "\n".join([*opening, *(f"{paragraph(what)}\n  {printable(how)}" for what, how in steps)])

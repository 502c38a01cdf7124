"""An analysis of variance as part of a page: its findings, its table and its plots."""

from collections.abc import Mapping
from dataclasses import replace

from factorbench.analysis.effects import effect_plots
from factorbench.analysis.effects.anova_table import Anova, Term, probability
from factorbench.report import wording
from factorbench.report.document import Block, Fold, Gallery, Picture
from factorbench.report.figures import Easel
from factorbench.report.wording import Table, number
from factorbench.text import some

_OPEN_TERMS = 10
_MOST_TERMS = 256
_OPEN_PLOTS = ("pareto", "main_effects")


def anova_blocks(anova: Anova, response: str, names: Mapping[str, str], easel: Easel) -> list[Block]:
    """`names` holds the factors' names by letter."""
    paths = effect_plots.write_plots(anova, easel.folder, response, names, easel.formats)
    pictures = {path.stem: Picture.of(path) for path in paths if path.suffix == ".svg"}
    leading = [pictures.pop(name) for name in _OPEN_PLOTS if name in pictures]
    blocks: list[Block] = [*anova.warnings]
    if anova.method != "none":
        ranked = sorted(anova.terms, key=lambda term: (not term.significant, -term.ms))
        blocks = [_findings(anova, names), *blocks, _table(anova, ranked[:_OPEN_TERMS], names)]
        if rest := ranked[_OPEN_TERMS:_MOST_TERMS]:
            table = _table(anova, rest, names)
            blocks.append(Fold(f"{len(rest)} smaller terms", [replace(table, rows=table.rows[: len(rest)], notes=())]))
    blocks.append(Gallery(leading))
    return [
        *blocks,
        Fold(f"More plots ({len(pictures)})", [Gallery([*pictures.values()])]),
    ]


def _name(term: Term, names: Mapping[str, str]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(names[letter] for letter in term.name) if names else term.name


def _findings(anova: Anova, names: Mapping[str, str]) -> str:
    test = f"at {anova.alpha:g} for the whole table, by {anova.method_name}"
    if not anova.significant:
        return f"No effect stands out from the noise ({test})."
    return f"Significant: {some(_name(term, names) for term in anova.significant)} ({test})."


def _table(anova: Anova, terms: list[Term], names: Mapping[str, str]) -> Table:
    header = [
        "term",
        "effect",
        f"{wording.percent(1 - anova.alpha)} interval",
        "SS",
        "df",
        "MS",
        "F",
        "p",
        "adjusted p",
    ]
    rows = [
        [
            " = ".join([term.name, *term.aliases[:2]]) + (f" ({_name(term, names)})" if names else ""),
            number(term.effect) if term.effect is not None else "",
            wording.interval(term.interval) if term.interval else "",
            *(_square(term.ss), str(term.df), _square(term.ms), number(term.f, 4)),
            *(probability(term.p), probability(term.p_adjusted)),
        ]
        for term in terms
    ]
    for name, source in anova.sources.items():
        f = "" if source.f is None else number(source.f, 4)
        rows.append(
            [name, "", "", _square(source.ss), str(source.df), _square(source.ms), f, probability(source.p), ""]
        )
    notes = ["An effect is the mean at the high level less the mean at the low one. Significant terms are marked."]
    if any(term.aliases for term in terms):
        notes.append("Terms joined by = are aliases: the design cannot tell them apart, so they are one finding.")
    marked = frozenset(row for row, term in enumerate(terms) if term.significant)
    return Table("", header, rows, notes=notes, marked=marked)


def _square(value: float | None) -> str:
    return "" if value is None else f"{value:.3e}" if value >= 1e7 else number(value)

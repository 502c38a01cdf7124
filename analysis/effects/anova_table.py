"""The result of an analysis of variance, and its forms as CSV, JSON and text."""

import csv
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from factorbench.analysis.effects.checks import Check
from factorbench.analysis.effects.observations import Floats, Observations
from factorbench.spreadsheet import as_cell
from factorbench.text import aligned, paragraph, some

Method = Literal["f", "permutation", "lenth", "none"]

_METHOD_NAMES: dict[Method, str] = {
    "f": "F tests with Holm's adjustment",
    "permutation": "a permutation test",
    "lenth": "Lenth's simultaneous margin",
    "none": "no test",
}


@dataclass(frozen=True)
class Term:
    name: str
    effect: float | None
    """The mean where the term's sign is + less the mean where it is -. None when a factor has over two levels."""
    interval: tuple[float, float] | None
    """At 1 - alpha, for this term alone."""
    ss: float
    df: int
    ms: float
    f: float
    """Infinite for an effect on a response with no noise."""
    threshold: float
    """The F at which `p` equals alpha."""
    p: float
    p_holm: float
    p_adjusted: float
    """The p that decides: for the whole table, by the analysis's method."""
    significant: bool
    aliases: tuple[str, ...] = ()
    level_effects: tuple[float, ...] = ()
    """For a factor of more than two levels: each later level's mean less the first's."""


@dataclass(frozen=True)
class Source:
    """A row of the table that is not a finding: blocks, curvature, error or the total."""

    ss: float
    df: int
    ms: float | None = None
    f: float | None = None
    p: float | None = None


@dataclass(frozen=True, eq=False)
class Anova:
    observations: Observations
    alpha: float
    method: Method
    terms: tuple[Term, ...]
    blocks: Source | None
    error: Source
    total: Source
    residuals: Floats
    """In run order. All zero when there is no replication."""
    checks: tuple[Check, ...] = ()
    warnings: tuple[str, ...] = ()
    pse: float | None = None
    """Lenth's pseudo standard error of an effect, when the error has at most two degrees of freedom."""
    margin: float | None = None
    """Lenth's simultaneous margin for an effect."""
    curvature: Source | None = None
    """How far centre points lie off the straight lines between low and high. Its p is for this test alone."""

    @property
    def significant(self) -> tuple[Term, ...]:
        """The findings, strongest first."""
        return tuple(sorted((term for term in self.terms if term.significant), key=lambda term: (term.p, -term.f)))

    @property
    def method_name(self) -> str:
        name = _METHOD_NAMES[self.method]
        return f"{name} or {_METHOD_NAMES['lenth']}, each at half the risk" if self.method == "f" and self.pse else name

    @property
    def sources(self) -> dict[str, Source]:
        rows = {"Blocks": self.blocks, "Curvature": self.curvature, "Error": self.error, "Total": self.total}
        return {name: row for name, row in rows.items() if row}


def write_csv(anova: Anova, path: Path) -> None:
    columns = "term effect effect_low effect_high ss df ms f threshold p p_holm p_adjusted significant aliases method"
    rows: list[dict[str, Any]] = []
    for term in anova.terms:
        low, high = term.interval or (None, None)
        own = {"term": term.name, "effect_low": low, "effect_high": high, "aliases": " ".join(term.aliases)}
        rows.append(asdict(term) | own | {"method": anova.method})
    rows += [asdict(source) | {"term": name} for name, source in anova.sources.items()]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns.split())
        writer.writerows([as_cell(row.get(column)) for column in columns.split()] for row in rows)


def as_json(anova: Anova) -> dict[str, Any]:
    """Plain values that strict JSON can hold: an infinite F is null."""
    return {
        "method": anova.method,
        "alpha": anova.alpha,
        "observations": len(anova.residuals),
        "terms": {term.name: vars(term) | {"f": term.f if math.isfinite(term.f) else None} for term in anova.terms},
        "blocks": anova.blocks and asdict(anova.blocks),
        "curvature": anova.curvature and asdict(anova.curvature),
        "error": asdict(anova.error),
        "total": asdict(anova.total),
        "pse": anova.pse,
        "margin": anova.margin,
        "checks": [asdict(check) | {"passed": check.passed} for check in anova.checks],
        "warnings": list(anova.warnings),
    }


def as_text(anova: Anova) -> str:
    decider = ["perm. p"] if anova.method == "permutation" else ["simult. p"] if anova.pse else []
    interval = f"{100 * (1 - anova.alpha):g}% interval"
    rows = [["term", "effect", interval, "SS", "df", "MS", "F", "F thr.", "p", "Holm p", *decider, ""]]
    for term in anova.terms:
        rows.append(
            [
                term.name,
                figure(term.effect),
                " to ".join(map(figure, term.interval or ())),
                *map(figure, (term.ss, term.df, term.ms, term.f)),
                f"{term.threshold:.4g}",
                *map(probability, [term.p, term.p_holm, *([term.p_adjusted] if decider else [])]),
                "*" if term.significant else "",
            ]
        )
    for name, row in anova.sources.items():
        rows.append([name, "", "", *map(figure, (row.ss, row.df, row.ms, row.f)), "", probability(row.p)])

    notes = []
    for term in anova.terms:
        if term.aliases:
            notes.append(f"{term.name} is aliased with {some(term.aliases)}: they are one finding.")
        if term.level_effects:
            notes.append(f"{term.name}, later levels less the first: {'; '.join(map(figure, term.level_effects))}.")
    if anova.pse:
        notes.append(f"Lenth's PSE is {figure(anova.pse)}, and the simultaneous margin {figure(anova.margin)}.")
    for check in anova.checks:
        outcome = "passed" if check.passed else "FAILED"
        notes.append(f"Check of {check.name}: {outcome} ({check.test}, p {probability(check.p)}).")
    if anova.method != "none":
        alone = sum(term.p <= anova.alpha for term in anova.terms)
        notes.append(
            f"* Significant at {anova.alpha:g} for the whole table, by {anova.method_name}: "
            f"{len(anova.significant)} of {len(anova.terms)} terms. Taken one at a time, {alone} would be."
        )
    return "\n".join([aligned(rows), "", *(paragraph(note, indent=2) for note in notes)]).rstrip()


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value + 0:.6g}"


def probability(p: float | None) -> str:
    if p is None:
        return ""
    return "<1e-16" if p < 1e-16 else f"{p:.3g}"

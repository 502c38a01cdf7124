"""Sets two runs side by side, and says whether the data support a regression. Two boards are ranked instead."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from factorbench.analysis.effects import sweep
from factorbench.analysis.ranges import possible_change
from factorbench.analysis.rate_search import Rate
from factorbench.analysis.study import Goal, Levels
from factorbench.analysis.verdict import Verdict
from factorbench.analysis.worsening import Worsening, welch_half_width
from factorbench.errors import FactorbenchError
from factorbench.metrics import RULES_METRIC, SEARCHED_METRIC
from factorbench.report import holding, rates, summary, wording
from factorbench.report.wording import UNKNOWN, Table, number
from factorbench.results.record import Record

_BLIND = {"load_too_light": "the load is too light", "nothing_processed": "nothing was processed"}


@dataclass(frozen=True)
class Tolerance:
    """How much worse the second run may be."""

    amount: float = 0.0
    """In the response's units."""
    share: float = 0.0
    """Of the first run's value. It alone applies to rates."""


class Finding(StrEnum):
    REGRESSION = "REGRESSION"
    TOLERATED = "worse, within tolerance"
    MAYBE_TOLERATED = "worse, maybe within tolerance"
    BETTER = "better"
    SAME = "no difference shown"
    CANNOT_TELL = "cannot tell"


class Reading(NamedTuple):
    finding: Finding
    why: str = ""

    def __str__(self) -> str:
        return f"{self.finding}: {self.why}" if self.why else self.finding


_REGRESSION = Reading(Finding.REGRESSION)
_TOO_FEW = Reading(Finding.CANNOT_TELL, "too few set-ups")
_B_INCONCLUSIVE = Reading(Finding.CANNOT_TELL, "B was inconclusive")


class Row(NamedTuple):
    subject: str
    first: str
    second: str
    difference: str
    interval: str
    reading: Reading


@dataclass(frozen=True)
class Comparison:
    tables: tuple[Table, ...]
    regressions: int
    judged: int
    """The rows with enough trials to compare."""
    undecided: int
    """The rows that read "cannot tell"."""
    rankings: tuple[str, ...] = ()
    """A sentence for each pair of boards."""


@dataclass(frozen=True)
class _Contrast:
    subject: str
    first: pd.DataFrame
    second: pd.DataFrame
    rival: pd.DataFrame | None = None
    """Where B was inconclusive and so advises its baseline: its trials at the levels that it could not confirm."""
    blind: str = ""
    """Why neither run could have shown a difference."""


def compare(pairs: Sequence[tuple[Record, Record]], tolerance: Tolerance) -> Comparison:
    """The intervals hold together: with no change anywhere, at most alpha of comparisons show a difference."""
    for first, second in pairs:
        _refuse_other_response(first, second)
    contrasts = [list(_contrasts(*pair)) for pair in pairs]
    count = max(1, sum(map(len, contrasts)))
    tables = []
    readings: list[Reading] = []
    rankings: list[str] = []
    for (first, second), own in zip(pairs, contrasts, strict=True):
        alpha = first.study.alpha / count
        rows = [*(_row(first, each, alpha, tolerance) for each in own), *_rate_rows(first, second, tolerance)]
        if _are_two_boards(first, second):
            cells = [(*row[:-1], _ranked(row.reading, first, second)) for row in rows]
            cells += _undivided_rows(first, own)
            rankings += _rankings(first, second, rows[: len(own)])
            # That one board is behind another is no regression.
            readings += [Reading(Finding.SAME) if row.reading == _REGRESSION else row.reading for row in rows]
        else:
            cells = [(*row[:-1], str(row.reading)) for row in rows]
            readings += [row.reading for row in rows]
        name = first.name if first.name == second.name else f"{first.name} (A) and {second.name} (B)"
        better = "lower" if first.study.goal == "minimize" else "higher"
        header = ("", "A", "B", "B - A", f"{wording.percent(1 - alpha)} interval", "")
        title = f"{name}: {wording.labelled(first.study.response)}, {better} is better"
        tables.append(Table(title, header, cells, notes=list(_notes(first, second, own))))
    undecided = sum(reading.finding is Finding.CANNOT_TELL for reading in readings)
    judged = len(readings) - readings.count(_TOO_FEW)
    return Comparison(tuple(tables), readings.count(_REGRESSION), judged, undecided, tuple(rankings))


def _are_two_boards(first: Record, second: Record) -> bool:
    """Otherwise the second may be the first under a new name, and must be no worse."""
    is_one_run = first.folder.path.parent.resolve() == second.folder.path.parent.resolve()
    return first.name != second.name and (is_one_run or bool(first.experiment and first.experiment.response.per))


def _ranked(reading: Reading, first: Record, second: Record) -> str:
    if reading.finding in (Finding.SAME, Finding.CANNOT_TELL):
        return str(reading)
    return f"{second.name if reading.finding is Finding.BETTER else first.name} is ahead"


def _rankings(first: Record, second: Record, rows: Sequence[Row]) -> Iterator[str]:
    """Each board counts at its best, which is its baseline where no gain was confirmed."""
    best = {row.subject.removeprefix("baseline").removeprefix("advice"): row for row in rows}
    for where, row in best.items():
        where = f", {where}" if first.is_sweep else where
        ranking = _ranked(row.reading, first, second)
        yield f"{first.name} against {second.name}, by {first.study.response}{where}: {ranking}."


def _undivided_rows(record: Record, contrasts: Sequence[_Contrast]) -> Iterator[tuple[str, str, str, str, str, str]]:
    """What the response is made of, since the board that is ahead per watt or dollar may be the slower."""
    response = record.experiment.response if record.experiment else None
    for metric in (response.metric, response.per) if response and response.per else ():
        for each in contrasts:
            ours, theirs = (record.by_setup(rows, metric).mean() for rows in (each.first, each.second))
            yield f"{each.subject}: {metric}", number(ours), number(theirs), number(theirs - ours), "", ""


def _refuse_other_response(first: Record, second: Record) -> None:
    one, other = (f"{record.study.goal}s {record.study.response}" for record in (first, second))
    if one != other:
        raise FactorbenchError(
            f"{first.folder.path} {one}, and {second.folder.path} {other}. Compare runs with the same response."
        )
    if first.is_sweep != second.is_sweep:
        raise FactorbenchError(
            f"Of {first.folder.path} and {second.folder.path}, only one is a sweep. Compare runs of the same kind."
        )


def _contrasts(first: Record, second: Record) -> Iterator[_Contrast]:
    if first.is_sweep:
        theirs = [cell.levels for cell in sweep.cells(second.study, second.trials, second.study.response)]
        for cell in sweep.cells(first.study, first.trials, first.study.response):
            if cell.levels in theirs:
                at = cell.levels
                yield _Contrast(wording.settings(at), first.measured_at(at), second.measured_at(at))
    for one in first.verdicts:
        for other in (each for each in second.verdicts if each.condition == one.condition):
            yield from _verdict_contrasts(first, one, second, other)


def _verdict_contrasts(first: Record, one: Verdict, second: Record, other: Verdict) -> Iterator[_Contrast]:
    def at(record: Record, levels: Levels) -> pd.DataFrame:
        return record.measured_at({**one.condition, **levels})

    where = wording.where(one.condition)
    blind = _BLIND.get(one.outcome, "") if one.outcome == other.outcome else ""
    yield _Contrast(f"baseline{where}", at(first, one.baseline_levels), at(second, other.baseline_levels), None, blind)
    if one.gain_confirmed or other.gain_confirmed:
        unconfirmed = other.candidate or {name: one.best.get(name, level) for name, level in other.best.items()}
        rival = at(second, unconfirmed) if other.outcome == "inconclusive" else None
        yield _Contrast(f"advice{where}", at(first, one.best), at(second, other.best), rival)


def _row(record: Record, contrast: _Contrast, alpha: float, tolerance: Tolerance) -> Row:
    response = record.study.response
    ours, theirs = (record.by_setup(rows, response) for rows in (contrast.first, contrast.second))
    difference = theirs.mean() - ours.mean()
    digits = min(6, wording.digits_for([ours.mean(), theirs.mean()], difference)) if len(ours) and len(theirs) else 3
    first, second = (f"{number(values.mean(), digits)} (n={len(values)})" for values in (ours, theirs))
    if min(len(ours), len(theirs)) < 2:
        return Row(contrast.subject, first, second, number(difference), UNKNOWN, _TOO_FEW)

    def worsening(values: "pd.Series[float]", goal: Goal) -> Worsening:
        half_width = welch_half_width(ours.tolist(), values.tolist(), alpha / 2)
        return Worsening.between(ours.mean(), values.mean(), goal, half_width)

    def read(values: "pd.Series[float]") -> Reading:
        if len(values) < 2:
            return _TOO_FEW
        return _reading(worsening(values, record.study.goal), tolerance.amount + tolerance.share * abs(ours.mean()))

    reading = Reading(Finding.CANNOT_TELL, contrast.blind) if contrast.blind else read(theirs)
    if (
        reading == _REGRESSION
        and contrast.rival is not None
        and read(record.by_setup(contrast.rival, response)) != reading
    ):
        reading = _B_INCONCLUSIVE
    if reading == _REGRESSION and response in (SEARCHED_METRIC, RULES_METRIC):
        # Each value is a lower bound. B is worse only if the rates that it lost lie lower too.
        lost = record.by_setup(contrast.second, f"{response}_upper")
        if len(lost) < len(theirs) or read(lost) != reading:
            reading = Reading(Finding.CANNOT_TELL, "B's searches left too wide a gap")
    # The table gives B - A, whatever the goal.
    rise = worsening(theirs, "minimize")
    span = wording.interval(possible_change(response, (rise.low, rise.high), [*ours, *theirs]))
    return Row(contrast.subject, first, second, number(difference), span, reading)


def _reading(worsening: Worsening, allowed: float) -> Reading:
    if worsening.exceeds(allowed):
        return _REGRESSION
    if worsening.exceeds(0):
        return Reading(Finding.TOLERATED if worsening.is_within(allowed) else Finding.MAYBE_TOLERATED)
    if allowed > 0 and not worsening.is_within(allowed):
        return Reading(Finding.CANNOT_TELL, "too imprecise for the tolerance")
    return Reading(Finding.BETTER if worsening.high < 0 else Finding.SAME)


def _rate_rows(first: Record, second: Record, tolerance: Tolerance) -> Iterator[Row]:
    if rates.name(first) != rates.name(second):
        return
    for verdict in first.verdicts:
        condition = verdict.condition
        subjects = {"baseline": [rates.under(record, condition).get("baseline") for record in (first, second)]}
        if any("winner" in rates.under(record, condition) for record in (first, second)):
            subjects["advice"] = [rates.of_advice(record, condition) for record in (first, second)]
        undecided = any(each.condition == condition and each.outcome == "inconclusive" for each in second.verdicts)
        for name, (one, other) in subjects.items():
            if one and other:
                row = _rate_row(f"rate of the {name}{wording.where(condition)}", one, other, tolerance)
                unfair = name == "advice" and verdict.gain_confirmed and undecided and row.reading == _REGRESSION
                yield row._replace(reading=_B_INCONCLUSIVE) if unfair else row


def _rate_row(subject: str, first: Rate, second: Rate, tolerance: Tolerance) -> Row:
    """A search gives bounds, not a sample, so the difference has bounds too.

    Only a validated rate counts as held, and only the upper bound of a search that came to its end counts as lost.
    """
    held = [(each.lower_pps or 0) * each.validated for each in (first, second)]
    lost = [(each.upper_pps or math.inf) if each.settled else math.inf for each in (first, second)]
    low, high = held[1] - lost[0], lost[1] - held[0]
    span = f"{low:,.0f} to {high:,.0f}"
    if math.isinf(low) or math.isinf(high):
        span = f"at least {low:,.0f}" if math.isfinite(low) else f"at most {high:,.0f}" if math.isfinite(high) else ""
    reading = _reading(Worsening(-high, -low), tolerance.share * held[0])
    if low <= 0 <= high and math.isinf(high - low):
        short = " and ".join(side for side, each in zip("AB", (first, second), strict=True) if not each.settled)
        why = f"the search in {short} stopped short" if short else "the generator or the line was the limit"
        reading = Reading(Finding.CANNOT_TELL, why)
    return Row(subject, rates.bounds(first), rates.bounds(second), "", span, reading)


def _notes(first: Record, second: Record, contrasts: Sequence[_Contrast]) -> Iterator[str]:
    if not contrasts:
        yield "The two have no condition in common."
    for side, record in zip("AB", (first, second), strict=True):
        for verdict in record.verdicts:
            advised = wording.settings(summary.changes(verdict, verdict.best)) or "the baseline"
            yield f"Advice in {side}{wording.where(verdict.condition)}: {advised}."
        own = [each.first if side == "A" else each.second for each in contrasts]
        if record.baseline and any((rows["phase"] != "confirm").any() for rows in own):
            yield f"Where {side} had no confirmation, its baseline's trials from the other rounds stand in."
        if any(verdict.outliers for verdict in record.verdicts):
            yield f"Every set-up counts here, also those that the verdict in {side} left out."
        if record.soak:
            yield f"In {side}: {holding.soak(record)[0]}"
    if first.baseline != second.baseline:
        yield f"Baselines: {wording.settings(first.baseline)} in A; {wording.settings(second.baseline)} in B."
    if first.experiment and second.experiment:
        for key in ("workload", "traffic", "controls"):
            if getattr(first.experiment, key) != getattr(second.experiment, key):
                yield f"The experiments differ in '{key}'."
    if first.rates and second.rates and rates.name(first) != rates.name(second):
        yield "The rates were searched with different loss allowances, and are not compared."
    ours, theirs = ({**record.facts, **(record.facts.get("versions") or {})} for record in (first, second))
    for fact in ("model", "kernel", "os", "driver", "virtual", *(first.facts.get("versions") or ())):
        if ours.get(fact) != theirs.get(fact):
            yield f"{fact}: {ours.get(fact) or 'none'} in A; {theirs.get(fact) or 'none'} in B."

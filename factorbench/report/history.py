"""What each round tried and what came of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from factorbench.analysis.anova import Anova, Observations, analyse
from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.study import LARGEST_RESPONSE, Factor, Level
from factorbench.errors import FactorbenchError
from factorbench.fields import is_number
from factorbench.report import wording
from factorbench.report.wording import Table
from factorbench.results.record import Record

PHASES = {"screen": "screening", "move": "moving levels", "confirm": "confirmation"}
_LISTED_LEVELS = 6


def by_round(record: Record) -> dict[int, pd.DataFrame]:
    return {int(rows["round"].iloc[0]): rows for _, rows in record.rows.groupby("round")}


def screening(record: Record) -> Anova | None:
    """The analysis of round 1, which alone is a factorial design."""
    if not record.study.factors:
        return None
    observations = Observations.from_trials([trial for trial in record.trials if trial.round == 1])
    if np.any(np.abs(observations.response) > LARGEST_RESPONSE):
        raise FactorbenchError(f"a response above {LARGEST_RESPONSE:g} is too large to analyse. Use a larger unit.")
    return analyse(observations, record.study.alpha, record.study.response) if len(observations.response) > 1 else None


def stories(record: Record) -> list[tuple[str, Sequence[str]]]:
    """Each round's heading, and its explanation under each condition. Before the verdict, only what it tried."""
    found: list[tuple[str, Sequence[str]]] = []
    for number, rows in by_round(record).items():
        phase = "sweep" if record.is_sweep else PHASES.get(rows["phase"].iloc[0], "trials")
        size = counted(len(rows), "trial")
        explanations = tuple(
            (f"With {wording.settings(verdict.condition)}: " if verdict.condition else "") + told.explanation
            for verdict in record.verdicts
            for told in verdict.rounds
            if told.number == number and told.explanation
        )
        found.append(
            (
                f"Round {number}, {phase} ({size})",
                explanations or (f"Tried {levels_of(record, rows) or 'the device as it is'}.",),
            )
        )
    return found


def levels_of(record: Record, rows: pd.DataFrame) -> str:
    return "; ".join(f"{factor.name} {_listed(tried(record, factor, rows))}" for factor in record.study.factors)


def levels_tried(record: Record) -> Table:
    rows = [
        (
            f"{factor.letter} {factor.name}",
            _target(record, factor),
            "(a condition)" if factor.condition else wording.level(factor.levels[0]),
            _listed(tried(record, factor, record.rows)),
        )
        for factor in record.study.factors
    ]
    return Table("", ("factor", "sets", "baseline", "tried"), rows, text_columns=4)


def _target(record: Record, factor: Factor) -> str:
    defined = [each for each in (record.experiment.factors if record.experiment else ()) if each.name == factor.name]
    targets = [f"{target.kind} {target.key}".strip() for each in defined for target in each.all_targets]
    return ", ".join(targets) or "the command's environment"


def tried(record: Record, factor: Factor, rows: pd.DataFrame) -> list[Level]:
    seen = record.planned.loc[rows.index, factor.name].unique().tolist()
    return sorted(seen, key=float) if all(map(is_number, seen)) else [at for at in factor.levels if at in seen]


def _listed(levels: Sequence[Level]) -> str:
    if len(levels) > _LISTED_LEVELS and all(map(is_number, levels)):
        return f"{wording.level(levels[0])} to {wording.level(levels[-1])} ({len(levels)} levels)"
    return ", ".join(map(wording.level, levels))

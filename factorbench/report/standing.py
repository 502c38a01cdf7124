"""How far a sensor has got, from its files alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from factorbench.analysis.optimiser.planner import next_step
from factorbench.analysis.study import Batch, Level
from factorbench.errors import FactorbenchError
from factorbench.report import history, rule_costs, summary
from factorbench.results.record import Record
from factorbench.results.rule_costs import CostsFolder
from factorbench.results.store import HostFolder

_PACE_TRIALS = 20


@dataclass(frozen=True)
class Standing:
    phase: str
    trials: int = 0
    failures: int = 0
    best: dict[str, Level] | None = None
    """The verdict's advice. Before that, the levels with the best mean, which flatters them."""
    score: float | None = None
    trials_left: int | None = None
    seconds_left: float | None = None
    """At the pace of the last trials. It leaves out a closing rate search and a soak."""
    detail: str = ""
    """The verdict in two or three words, or why there is none."""


def standing(folder: HostFolder) -> Standing:
    try:
        if (costed := CostsFolder(folder)).stage:
            return _of_rule_costs(costed)
        record = Record.read(folder)
        step = next_step(record.study, record.trials) if record.experiment and not record.verdict else None
    except FactorbenchError as error:
        return Standing("unreadable", detail=str(error))
    counts = len(record.rows), len(record.failed)
    if verdict := record.verdict:
        best, score = (verdict.best, verdict.score) if record.verdicts else (None, None)
        return Standing("finished", *counts, best, score, 0, 0, summary.state_of(record))
    phase, left, seconds = "starting" if step is None else "rate search or soak", None, None
    if isinstance(step, Batch):
        phase, left = "sweep" if record.is_sweep else history.PHASES[step.setups[0].phase], step.trials_left
        pace = record.rows["wall_s"].tail(_PACE_TRIALS).dropna() if "wall_s" in record.rows else pd.Series()
        seconds = round(left * pace.mean()) if len(pace) else None
    return Standing(
        "set aside" if record.set_aside else phase, *counts, *_best(record), left, seconds, record.set_aside or ""
    )


def _of_rule_costs(folder: CostsFolder) -> Standing:
    live = folder.live_table.rows()
    counts = len(folder.heats()) + len(live), sum(row["status"] != "ok" for row in live)
    if costs := rule_costs.finished_costs(folder):
        return Standing("finished", *counts, None, None, 0, 0, rule_costs.sentences(costs)[0])
    return Standing("rule costs", *counts, detail=rule_costs.situation(folder))


def _best(record: Record) -> tuple[dict[str, Level] | None, float | None]:
    """Among the levels that kept the limits, under the first condition."""
    study = record.study
    condition = {factor.name: factor.levels[0] for factor in study.factors if factor.condition}
    good = record.rows[record.at(condition) & (record.rows["status"] == "ok")]
    groups: Sequence[pd.DataFrame] = [rows for _, rows in good.groupby("planned")] if record.baseline else []
    means = {
        rows.index[0]: float(record.by_setup(rows, study.response).mean())
        for rows in groups
        if not any(limit.breach(rows[limit.metric].dropna().tolist()) for limit in study.limits if limit.metric in rows)
    }
    if not means:
        return None, None
    first = (min if study.goal == "minimize" else max)(means, key=means.__getitem__)
    return dict(record.trials[first].levels), means[first]

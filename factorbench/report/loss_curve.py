"""Loss against load, at the baseline and at the advice."""

import pandas as pd

from factorbench.analysis.bit_rate import frame_bytes, in_mbps
from factorbench.report import figures, rates, wording
from factorbench.report.document import Block, Gallery
from factorbench.report.figures import Easel
from factorbench.results.record import Record, frame_of

_BEFORE, _AFTER = "before: the baseline", "after: the advice"
_LOAD_KEYS = ("pps", "mbps")
_OTHER_LOAD = 1.1
"""Trials of one load differ by less than this ratio."""


def blocks(record: Record, easel: Easel) -> list[Block]:
    """None where all trials had the same load, or their bytes were not counted."""
    if not (record.experiment and record.verdicts) or record.experiment.searches_rules:
        return []
    sides = {name: points for name, rows in _trials(record).items() if len(points := _points(rows))}
    if not any(each["mbps"].max() > _OTHER_LOAD * each["mbps"].min() for each in sides.values()):
        return []
    first = record.verdicts[0]
    found = {} if rates.is_refuted(record, first) else rates.under(record, first.condition)
    safe = {
        name: mbps
        for name, of in ((_BEFORE, "baseline"), (_AFTER, "winner"))
        if name in sides and of in found and (mbps := in_mbps(found[of].safe_pps, found[of].frame_bytes))
    }
    where = "" if _only_load_varies(record) else wording.where(first.condition)
    told = f"Each point is a trial{where}. The loss is what that load would give if it never stopped."
    if safe:
        told += " A dotted line marks the rate to plan on."
    return [told, Gallery([easel.keep("loss_against_load", figures.loss_against_load(sides, safe))])]


def _only_load_varies(record: Record) -> bool:
    assert record.experiment
    conditions = (factor for factor in record.experiment.factors if factor.is_condition)
    return all(target.traffic in _LOAD_KEYS for factor in conditions for target in factor.all_targets)


def _trials(record: Record) -> dict[str, pd.DataFrame]:
    """The planner's trials and those of the closing searches. The advice has its own only if it differs."""
    assert record.experiment
    probes = frame_of(record.folder.search_table)
    verdicts = record.verdicts if _only_load_varies(record) else record.verdicts[:1]
    is_advised = any(verdict.best != verdict.baseline_levels for verdict in verdicts)
    tables: dict[str, list[pd.DataFrame]] = {_BEFORE: [], _AFTER: []} if is_advised else {_BEFORE: []}
    for number, verdict in enumerate(verdicts, start=1):
        for name, levels in zip(tables, (verdict.baseline_levels, verdict.best), strict=False):
            if not record.experiment.response_is_searched:
                tables[name].append(record.measured_at(verdict.condition | levels))
            if len(probes):
                of = "baseline" if levels == verdict.baseline_levels else "winner"
                tables[name].append(_last_search(probes, f"{of} {number}" if verdict.condition else of))
    return {name: pd.concat(parts) for name, parts in tables.items() if parts}


def _last_search(probes: pd.DataFrame, label: str) -> pd.DataFrame:
    """Each extension of a run searches again, and adds its number to the label."""
    own = probes[(probes["search"].str.partition(",")[0] == label) & (probes["status"] == "ok")]
    return own[own["search"].isin(own["search"].tail(1))]


def _points(rows: pd.DataFrame) -> pd.DataFrame:
    points = []
    for _, row in rows.select_dtypes("number").iterrows():
        metrics = {str(name): value for name, value in row.dropna().items()}
        mbps = in_mbps(metrics.get("offered_pps"), frame_bytes(metrics))
        points.append((mbps or None, metrics.get("sustained_loss_pct", metrics.get("loss_pct"))))
    return pd.DataFrame(points, columns=["mbps", "loss_pct"], dtype=float).dropna().sort_values("mbps")

"""Everything that a sensor's folder holds, read once. A run under way, or a sensor set aside, lacks some of it."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import pandas as pd

from factorbench.analysis.rate_search import Rate
from factorbench.analysis.recorded import LEADING_COLUMNS, TRAILING_COLUMNS
from factorbench.analysis.rule_search import RuleCount
from factorbench.analysis.study import Level, Levels, Study, Trial
from factorbench.analysis.tables.run_tables import Row
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import study_of
from factorbench.experiment.schema import Experiment
from factorbench.fields import as_number
from factorbench.results import older
from factorbench.results.files import read_json
from factorbench.results.store import HostFolder
from factorbench.results.table import Table, as_stored

_TEXT_COLUMNS = ("search", "code", "status", "reason", "symptom", "phase", "fault", "planned", "sensor")


@dataclass(frozen=True)
class SearchedRate:
    of: str
    """`baseline` or `winner`."""
    condition: Levels
    rate: Rate

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        entry = {"settled": older.is_settled(entry), **entry}
        rate = Rate(**{field.name: entry[field.name] for field in fields(Rate) if field.name in entry})
        return cls(entry["of"], entry.get("condition") or {}, rate)


@dataclass(frozen=True)
class SearchedCount:
    of: str
    condition: Levels
    count: RuleCount

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        return cls(entry["of"], entry["condition"], RuleCount(*(entry[field.name] for field in fields(RuleCount))))


@dataclass(frozen=True)
class Soak:
    """`sustained` in verdict.json."""

    seconds: float
    score: float | None
    held: bool | None
    promised: float | None
    metric: str
    reason: str
    at_s: float | None
    cause: str
    detail: str
    pps: float | None = None
    """Its rate, where that was searched for."""
    frame_bytes: float | None = None

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        way = entry.get("gave_way") or {}
        return cls(
            *(entry["seconds"], entry["score"], entry["held"], entry.get("promised"), entry.get("metric") or "score"),
            *(entry.get("reason") or "", way.get("at_s"), way.get("cause") or "unknown", way.get("detail") or ""),
            entry.get("pps"),
            entry.get("frame_bytes"),
        )


@dataclass(frozen=True, eq=False)
class Record:
    folder: HostFolder
    experiment: Experiment | None
    """None for a sensor that was never reached."""
    trials: Sequence[Trial]
    rows: pd.DataFrame
    """trials.csv, a row for each of `trials`. A factor's column holds what the device made of the level."""
    verdict: Verdict | None
    rates: tuple[SearchedRate, ...]
    soak: Soak | None
    facts: Mapping[str, Any]
    left_out: Mapping[str, str]
    left_out_controls: Mapping[str, str]
    set_aside: str | None
    notes: tuple[str, ...]
    virtual: str
    """`namespace`, `qemu` or the like. Empty for a real sensor."""
    rule_counts: tuple[SearchedCount, ...] = ()

    @classmethod
    def read(cls, folder: HostFolder) -> Self:
        try:
            # The verdict first: in a run under way, the trials that it rests on are then all there.
            stored = read_json(folder.verdict_file)
            frozen, status, facts = map(read_json, (folder.frozen_file, folder.status_file, folder.facts_file))
            experiment = folder.experiment()
            cells = folder.trials_table.rows() if experiment else []
            trials = folder.trials(experiment, cells) if experiment else []
            return cls(
                folder,
                experiment,
                trials,
                _trial_rows(cells, trials, experiment),
                Verdict.from_json(stored) if stored else None,
                tuple(map(SearchedRate.from_json, stored.get("rates") or ())),
                Soak.from_json(stored["sustained"]) if stored.get("sustained") else None,
                facts,
                frozen.get("left_out") or {},
                frozen.get("left_out_controls") or {},
                status.get("set_aside"),
                tuple(status.get("notes") or ()),
                str(facts.get("virtual") or stored.get("virtual") or ""),
                tuple(map(SearchedCount.from_json, stored.get("rule_counts") or ())),
            )
        except FactorbenchError:
            raise
        except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
            raise FactorbenchError(
                f"{folder.path}: a file is not as factorbench wrote it ({error}). Put it back as it was."
            ) from None

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def study(self) -> Study:
        study = study_of(self.experiment, self.left_out) if self.experiment else Study((), "", "minimize")
        return self.folder.completed(study)

    @property
    def is_sweep(self) -> bool:
        return bool(self.study.factors) and all(factor.condition for factor in self.study.factors)

    @property
    def baseline(self) -> dict[str, Level]:
        """Of the factors that are the user's to choose."""
        return {factor.name: factor.levels[0] for factor in self.study.factors if not factor.condition}

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        """One for each condition. A sweep advises nothing, and has none."""
        if self.verdict is None or self.is_sweep:
            return ()
        return self.verdict.conditions or (self.verdict,)

    @cached_property
    def planned(self) -> pd.DataFrame:
        """The levels of each of `rows`, by factor name."""
        names = [factor.name for factor in self.study.factors]
        return pd.DataFrame([trial.levels for trial in self.trials], self.rows.index, names, dtype=object)

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for trial in self.trials for name in trial.metrics))

    @property
    def failed(self) -> pd.DataFrame:
        return self.rows[self.rows["status"] != "ok"]

    def at(self, levels: Levels) -> "pd.Series[bool]":
        """Which of `rows` had these levels."""
        return (self.planned[list(levels)] == pd.Series(dict(levels), dtype=object)).all(axis="columns")

    def measured_at(self, levels: Levels) -> pd.DataFrame:
        """The good trials at these levels: those of the confirmation where it has any, for they chose nothing."""
        good = self.rows[self.at(levels) & (self.rows["status"] == "ok")]
        # In an extended run, a confirmation that a search followed has helped to choose.
        fresh = good[good.index > max(self.rows.index[self.rows["phase"] != "confirm"], default=-1)]
        return good if fresh.empty else fresh

    def by_setup(self, rows: pd.DataFrame, metric: str) -> "pd.Series[float]":
        """A value for each set-up that reported the metric, since repeats on one set-up are not independent."""
        return rows.reindex(columns=["setup", metric]).groupby("setup")[metric].mean().dropna()

    def means(self, rows: pd.DataFrame) -> dict[str, float]:
        """Over set-ups, of each metric that these rows have."""
        means = rows.groupby("setup")[self.metrics].mean().mean().dropna()
        return dict(zip(means.index, means.tolist(), strict=True))

    def samples(self, trial: int) -> pd.DataFrame:
        """A column for each of the sampler's, and none where the trial left no samples."""
        path = self.folder.samples_file(trial)
        try:
            whole_lines = path.read_bytes().rpartition(b"\n")[0]
            return _with_numbers(pd.read_csv(io.BytesIO(whole_lines), dtype=str, index_col=False))
        except (FileNotFoundError, pd.errors.EmptyDataError):
            return pd.DataFrame()
        except ValueError as error:
            raise FactorbenchError(f"{path}: not as the sampler wrote it ({str(error).strip()}).") from None


def frame_of(table: Table) -> pd.DataFrame:
    return _with_numbers(pd.DataFrame(table.rows()))


def _with_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """What is no number becomes NaN, but in the columns that hold words or a time."""
    words = {*_TEXT_COLUMNS, "started"}
    return pd.DataFrame({c: cells[c] if c in words else pd.to_numeric(cells[c], errors="coerce") for c in cells})


def _trial_rows(cells: Sequence[Row], trials: Sequence[Trial], experiment: Experiment | None) -> pd.DataFrame:
    factors = [factor.name for factor in experiment.factors] if experiment else []
    typed = [
        {name: cell for name, cell in row.items() if name in _TEXT_COLUMNS}
        | {name: int(row[name]) for name in ("trial", "round", "block", "setup")}
        | {name: _level(row[name], trial.levels.get(name)) for name in factors if row.get(name)}
        | {"started": row.get("started"), "wall_s": float(row.get("wall_s") or "nan"), **trial.metrics}
        for row, trial in zip(cells, trials, strict=True)
    ]
    rows = pd.DataFrame(typed, columns=list(cells[0]) if cells else [*LEADING_COLUMNS, *TRAILING_COLUMNS])
    if "started" in rows:
        rows["started"] = pd.to_datetime(rows["started"], errors="coerce", format="ISO8601", utc=True)
    return rows


def _level(cell: str, planned: Level | None) -> Any:
    """With the type that it was planned in, so that the mask "010" stays a text."""
    return planned if cell == as_stored(planned) else {"true": True, "false": False}.get(cell, as_number(cell))

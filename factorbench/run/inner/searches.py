"""What the searches for a rate and for a count of rules share. Their state is `search.csv`, so they resume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

from factorbench.analysis.allowance import FREE_PER_SETUP
from factorbench.analysis.rate_search import Rate
from factorbench.analysis.recorded import BLAMELESS_FAULTS, TRAILING_COLUMNS
from factorbench.analysis.rule_search import RuleCount
from factorbench.analysis.tables.run_tables import Row
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError
from factorbench.jobs import Fault, TrialFailed
from factorbench.run.inner.recording import columns_of, record_trial, status_of
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, Result, SensorRun, unplanned

Answer = Rate | RuleCount

_LATER_LOSSES = ("alerts_lost_pct", "disk_loss_pct")
_OWN_COLUMNS = ("search", "trial", "pps", "rule_count", "seconds", "status", "reason", "symptom", *TRAILING_COLUMNS)


class Try(NamedTuple):
    """A search's next trial."""

    amount: float
    """Of what is searched for."""
    seconds: float


def number_in(row: dict[str, str], name: str) -> float | None:
    return float(row[name]) if row.get(name) else None


def loss_of(row: dict[str, str]) -> float | None:
    """A sensor that holds its packets and loses its alerts, or outruns its disk, has not held the load."""
    loss = number_in(row, "loss_pct")
    later = (number_in(row, name) or 0 for name in _LATER_LOSSES)
    return None if loss is None else max(loss, *later)


def metrics_of(row: dict[str, str]) -> dict[str, float]:
    return {name: float(cell) for name, cell in row.items() if cell and name not in _OWN_COLUMNS}


class Searching(Purpose):
    """A search has two sides: what it searches for, and whether it is one of the planner's trials or a final one."""

    NAME: ClassVar[str]
    KEY: ClassVar[str]
    """Of the answers in `verdict.json`."""
    COLUMN: ClassVar[str]
    """Of the amount that a trial tried."""
    METRICS: ClassVar[tuple[str, str, str]]
    """The names of an answer's `bounds`."""
    UNBOUNDED: ClassVar[str]
    """The note for an answer with no upper bound."""
    FINDS_SAFE: ClassVar[bool]
    """It spends further trials on the amount to plan on."""

    @classmethod
    def follows(cls, verdict: Verdict, sensor: Sensor) -> bool:
        """Whether the verdict is to have final searches. A sweep has searched at each of its levels already."""
        raise NotImplementedError

    def decide(self, sensor: Sensor, rows: Sequence[Row]) -> Try | Answer:
        raise NotImplementedError

    def in_words(self, amount: float, metrics: Mapping[str, float]) -> str:
        raise NotImplementedError

    def label(self, run: SensorRun) -> str:
        raise NotImplementedError

    def conclude(self, run: SensorRun, answer: Answer) -> None:
        raise NotImplementedError

    def most_trials(self, sensor: Sensor) -> int:
        return self.setup.trials * sensor.experiment.search_options.max_trials

    def rows(self, run: SensorRun) -> list[Row]:
        """This search's trials so far."""
        own = (str(self.setup.number), self.label(run))
        return [row for row in run.sensor.folder.search_table.rows() if (row["setup"], row["search"]) == own]

    def next_step(self, run: SensorRun) -> Try | Answer:
        counted, blameless_in_a_row = [], 0
        for row in self.rows(run):
            blameless_in_a_row = blameless_in_a_row + 1 if row.get("fault") in BLAMELESS_FAULTS else 0
            # Each probe has the allowance of a set-up.
            if not 0 < blameless_in_a_row <= FREE_PER_SETUP:
                counted.append(row)
        return self.decide(run.sensor, counted)

    def probe(self, run: SensorRun) -> Try | None:
        """Concludes a search that has its answer, as one may that was killed just after its last trial."""
        step = self.next_step(run)
        if isinstance(step, Try):
            return step
        self.conclude(run, step)
        return None

    def record(self, run: SensorRun, result: Result) -> None:
        sensor, label = run.sensor, self.label(run)
        if (probe := self.probe(run)) is None:
            return
        if not isinstance(result, TrialFailed) and "loss_pct" not in result:
            raise FactorbenchError(f"a {self.NAME} needs loss_pct. Use UDP, and let a command print 'processed'.")
        metrics = {} if isinstance(result, TrialFailed) else columns_of(sensor, result)
        fault, symptom = (result.fault, result.symptom) if isinstance(result, TrialFailed) else ("", "")
        row = {"search": label, "trial": len(self.rows(run)) + 1, self.COLUMN: probe.amount}
        row |= {"seconds": probe.seconds, **status_of(sensor, result), "symptom": symptom}
        row |= {name: value for name, value in metrics.items() if name not in row}
        sensor.folder.search_table.append(
            row | {"setup": self.setup.number, "fault": fault, **run.progress.pace.timing()}
        )
        found = f"failed: {row['reason']}" if row["reason"] else f"loss_pct {metrics['loss_pct']:.4g}"
        backlog = f", busy {metrics['drain_s']:g} s after" if metrics.get("drain_s") else ""
        later = "".join(f", {name} {metrics[name]:.4g}" for name in _LATER_LOSSES if metrics.get(name))
        tried = f"{self.in_words(probe.amount, metrics)} for {probe.seconds:g} s"
        run.journal.say(f"{self.NAME}, {label}  probe {row['trial']}  {tried}  {found}{backlog}{later}")
        self.probe(run)


class SearchedTrials(Searching):
    """A set-up of the planner's whose response is searched for: each of its trials is a whole search."""

    FINDS_SAFE = False

    def label(self, run: SensorRun) -> str:
        if not run.sensor.wiring.pool:
            return f"trial {run.progress.trials + 1}"
        # A pool's trial gets its number only as it ends.
        return f"trial {len(self._ended(run)) + 1} of set-up {self.setup.number} on {run.sensor.name}"

    def _ended(self, run: SensorRun) -> list[int]:
        """The numbers of this set-up's trials so far."""
        rows = run.sensor.folder.trials_table.rows()
        return [int(row["trial"]) for row in rows if row["setup"] == str(self.setup.number)]

    def rows(self, run: SensorRun) -> list[Row]:
        if run.sensor.wiring.pool:
            return super().rows(run)
        # Other set-ups may have ended while this search was cut short, so its rows can have earlier numbers too.
        last = max(self._ended(run), default=0)
        rows = (row for row in run.sensor.folder.search_table.rows() if row["setup"] == str(self.setup.number))
        return [row for row in rows if int(row["search"].removeprefix("trial ")) > last]

    def conclude(self, run: SensorRun, answer: Answer) -> None:
        rows = self.rows(run)
        run.progress.pace.began = datetime.fromisoformat(rows[0]["started"]).timestamp()
        lower, upper, _ = answer.bounds
        if lower is None:
            reasons = [row["reason"] for row in rows if row["reason"]]
            fault = Fault(rows[-1].get("fault") or Fault.WORKLOAD)
            record_trial(run, TrialFailed(fault, " ".join([answer.explanation, *reasons[-1:]])))
            return
        if upper is None:
            run.journal.note(self.UNBOUNDED.format(limit=answer.limit))
        distances = {abs(float(row[self.COLUMN]) - lower): row for row in rows if not row["reason"]}
        nearest = distances[min(distances)] if distances else {}
        bounds = {name: bound for name, bound in zip(self.METRICS, answer.bounds, strict=True) if bound is not None}
        record_trial(run, bounds | metrics_of(nearest))


@dataclass(frozen=True)
class FinalSearch(Searching):
    """The search for the baseline or the winner, after the confirmation."""

    name: str

    FINDS_SAFE = True

    def label(self, run: SensorRun) -> str:
        return self.name

    def conclude(self, run: SensorRun, answer: Answer) -> None:
        run.journal.say(f"{self.NAME}, {self.name}  {answer.explanation}")
        run.end_setup()


def final_answers(
    run: SensorRun, verdict: Verdict, kind: type[FinalSearch]
) -> tuple[list[dict[str, Any]], list[Purpose]]:
    """The verdict's `rates` or `rule_counts`, and the searches that are still open."""
    if not kind.follows(verdict, run.sensor) or verdict.baseline is None:
        return [], []
    answers: list[dict[str, Any]] = []
    unfinished: dict[str, Purpose] = {}
    extensions = len(run.sensor.folder.extensions())
    for number, part in enumerate(verdict.conditions or (verdict,), start=1):
        for of, chosen in (("baseline", part.baseline_levels), ("winner", part.best)):
            # The winner shares the baseline's search where they are the same.
            label = "baseline" if chosen == part.baseline_levels else of
            if verdict.conditions:
                label += f" {number}"
            if extensions:
                label += f", extension {extensions}"
            levels = {**chosen, **part.condition}
            search = kind(unplanned(levels), label)
            if isinstance(step := search.next_step(run), Try):
                unfinished[label] = search
            else:
                answers.append({"of": of, "condition": part.condition, "levels": levels, **step.to_json()})
    return answers, list(unfinished.values())

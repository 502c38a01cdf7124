"""Searches for the most rules with which a sensor holds the traffic's rate."""

from collections.abc import Mapping, Sequence

from factorbench.analysis.rule_search import Barrier, CountSearch, RuleCount, RuleProbe, RuleTrial, next_count
from factorbench.analysis.tables.run_tables import Row
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.schema import RuleSearch
from factorbench.jobs import Fault, Symptom
from factorbench.metrics import RULES_METRIC
from factorbench.results import older
from factorbench.run.inner.searches import FinalSearch, SearchedTrials, Searching, Try, loss_of, number_in
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Workload

_BARRIERS: dict[Symptom, Barrier] = {Symptom.NOT_READY: "load_time", Symptom.OUT_OF_MEMORY: "memory"}


def barrier_in(row: Row) -> Barrier | None:
    """What failed a trial, where that may be the number of its rules."""
    # A generator or an index may run out of memory too, and that is no bound on the rules.
    if not row.get("fault") or Fault(row["fault"]).blameless:
        return None
    if row["fault"] == Fault.SENSOR:
        return "sensor"
    return _BARRIERS.get(Symptom(row["symptom"]) if row.get("symptom") else older.symptom_in(row["reason"]))


def _trial(row: Row) -> RuleTrial:
    return RuleTrial(
        int(row["rule_count"]),
        float(row["seconds"]),
        loss_of(row),
        number_in(row, "drain_s"),
        number_in(row, "peak_memory_mb"),
        number_in(row, "load_s"),
        int(number_in(row, "rules_failed") or 0),
        barrier_in(row),
    )


class _SearchingRules(Searching):
    NAME = "rule search"
    KEY = "rule_counts"
    COLUMN = "rule_count"
    METRICS = (RULES_METRIC, "max_rules_upper", "safe_rules")
    UNBOUNDED = "Some counts are only 'at least', with no max_rules_upper: all the {limit} were held."

    @classmethod
    def follows(cls, verdict: Verdict, sensor: Sensor) -> bool:
        return not (sensor.experiment.response_is_rule_count and verdict.sweep and sensor.factors)

    def decide(self, sensor: Sensor, rows: Sequence[Row]) -> Try | RuleCount:
        experiment, levels = sensor.effective, self.setup.levels
        given, most = experiment.rule_search or RuleSearch(), experiment.workload_at(levels).most_rules
        seconds = given.trial_s(experiment.traffic_at(levels))
        search = CountSearch(
            given.min_rules, most, given.loss_pct, given.width_pct, seconds, given.max_trials, self.FINDS_SAFE
        )
        step = next_count(search, [_trial(row) for row in rows])
        return Try(step.rules, step.seconds) if isinstance(step, RuleProbe) else step

    def in_words(self, amount: float, metrics: Mapping[str, float]) -> str:
        return f"{amount:,.0f} rules"

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic | None:
        probe = self.probe(run)
        return planned.lasting(probe.seconds) if probe else None

    def workload(self, run: SensorRun, planned: Workload) -> Workload:
        probe = self.probe(run)
        assert probe, "the traffic is asked for first"
        return planned.with_rules(int(probe.amount), run.sensor.experiment.seed)


class SearchedRules(_SearchingRules, SearchedTrials):
    """A set-up of the planner's where the response is `max_rules`."""


class FinalRuleSearch(_SearchingRules, FinalSearch):
    """The count of the baseline or the winner, after the confirmation."""

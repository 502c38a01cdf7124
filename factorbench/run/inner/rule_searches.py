"""Searches for the most rules that hold the traffic's rate. They go as rate searches do, in the same `search.csv`."""

import re

from factorbench.analysis.rate_search import Probe, Search
from factorbench.analysis.recorded import BLAMELESS_FAULTS
from factorbench.analysis.rule_search import Barrier, RuleCount, RuleTrial, next_count
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.schema import RuleSearch
from factorbench.metrics import RULES_METRIC
from factorbench.run.inner.searches import FinalSearch, SearchedTrials, Searching, loss_of, number_in
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Workload

# In a failed trial's reason. Suricata words a failed allocation in many ways.
_BARRIERS: dict[Barrier, re.Pattern[str]] = {
    "sensor": re.compile("^the sensor was lost"),
    "load_time": re.compile("^the workload did not get ready"),
    "memory": re.compile(r"(?i)out of memory|(cannot|unable to|failed to) alloc|alloc\w* (of .* )?failed|bad_alloc"),
}


def _trial(row: dict[str, str]) -> RuleTrial:
    # A generator or an index may run out of memory too, and that is no bound on the rules.
    reason = row["reason"] if row.get("fault") not in BLAMELESS_FAULTS else ""
    return RuleTrial(
        int(row["rule_count"]),
        float(row["seconds"]),
        loss_of(row),
        number_in(row, "drain_s"),
        number_in(row, "peak_memory_mb"),
        number_in(row, "load_s"),
        int(number_in(row, "rules_failed") or 0),
        next((barrier for barrier, words in _BARRIERS.items() if words.search(reason)), None),
    )


class _SearchingRules(Searching):
    MAY_FALL_SHORT = False
    NAME, KEY, COLUMN, UNIT = "rule search", "rule_counts", "rule_count", "rules"
    METRICS = (RULES_METRIC, "max_rules_upper", "safe_rules")
    UNBOUNDED = "Some counts are only 'at least', with no max_rules_upper: all the {limit} were held."

    @classmethod
    def follows(cls, verdict: Verdict, sensor: Sensor) -> bool:
        return not (sensor.experiment.response_is_rule_count and verdict.sweep and sensor.factors)

    @classmethod
    def search(cls, sensor: Sensor, levels: Levels) -> Search:
        experiment = sensor.effective
        given, most = experiment.rule_search or RuleSearch(), experiment.workload_at(levels).most_rules
        seconds = given.trial_s(experiment.traffic_at(levels))
        return Search(given.min_rules, most, given.loss_pct, given.width_pct, seconds, given.max_trials)

    @classmethod
    def decide(cls, search: Search, rows: list[dict[str, str]]) -> Probe | RuleCount:
        return next_count(search, list(map(_trial, rows)))

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic | None:
        probe = self.probe(run)
        return planned.lasting(probe.seconds) if probe else None

    def workload(self, run: SensorRun, planned: Workload) -> Workload:
        probe = self.probe(run)
        assert probe, "the traffic is asked for first"
        return planned.with_rules(int(probe.pps), run.sensor.experiment.seed)


class SearchedRules(_SearchingRules, SearchedTrials):
    """A set-up of the planner's where the response is `max_rules`."""


class FinalRuleSearch(_SearchingRules, FinalSearch):
    """The count of the baseline or the winner, after the confirmation."""

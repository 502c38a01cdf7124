"""Searches for the highest rate that a sensor holds."""

from collections.abc import Mapping, Sequence

from factorbench.analysis.bit_rate import both_ways, frame_bytes
from factorbench.analysis.rate_search import Outcome, Probe, Rate, Search, next_probe
from factorbench.analysis.tables.run_tables import Row
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.schema import RateSearch
from factorbench.metrics import SEARCHED_METRIC
from factorbench.run.inner.searches import FinalSearch, SearchedTrials, Searching, Try, loss_of, metrics_of, number_in
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.traffic.base import Traffic


def _outcome(row: Row) -> Outcome:
    loss, offered, drain = loss_of(row), number_in(row, "offered_pps"), number_in(row, "drain_s")
    processed = None if loss is None or offered is None else offered * (1 - loss / 100)
    frame = frame_bytes(metrics_of(row))
    return Outcome(float(row["pps"]), float(row["seconds"]), loss, offered, processed, drain, frame)


class _SearchingRate(Searching):
    MAY_FALL_SHORT = True
    NAME = "rate search"
    KEY = "rates"
    COLUMN = "pps"
    METRICS = (SEARCHED_METRIC, "max_pps_upper", "safe_pps")
    UNBOUNDED = "Some rates are only 'at least', with no max_pps_upper: the {limit} was the limit."

    @classmethod
    def follows(cls, verdict: Verdict, sensor: Sensor) -> bool:
        experiment = sensor.experiment
        return not verdict.sweep if experiment.response_is_searched else experiment.rate_search is not None

    def decide(self, sensor: Sensor, rows: Sequence[Row]) -> Try | Rate:
        given = sensor.experiment.rate_search or RateSearch()
        ceiling = min(filter(None, (given.max_pps, sensor.wiring.line_pps_limit)))
        seconds = given.trial_s(sensor.effective.traffic_at(self.setup.levels))
        search = Search(
            given.min_pps, ceiling, given.loss_pct, given.width_pct, seconds, given.max_trials, self.FINDS_SAFE
        )
        step = next_probe(search, [_outcome(row) for row in rows])
        return Try(step.pps, step.seconds) if isinstance(step, Probe) else step

    def in_words(self, amount: float, metrics: Mapping[str, float]) -> str:
        return both_ways(amount, frame_bytes(metrics))

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic | None:
        probe = self.probe(run)
        return planned.at_rate(probe.amount, probe.seconds) if probe else None


class SearchedRates(_SearchingRate, SearchedTrials):
    """A set-up of the planner's where the response is `max_pps`."""


class FinalRateSearch(_SearchingRate, FinalSearch):
    """The rate of the baseline or the winner, after the confirmation."""

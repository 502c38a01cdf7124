"""`traffic.overload`: before round 1, a few trials find what the baseline gets through, and so the load."""

from dataclasses import dataclass, replace

from factorbench.analysis.bit_rate import both_ways, frame_bytes
from factorbench.analysis.overload import MOST_TRIALS, Found, next_load
from factorbench.analysis.rate_search import Outcome
from factorbench.errors import FactorbenchError
from factorbench.experiment.wiring import GIGABIT_PPS
from factorbench.results.files import read_json, write_json
from factorbench.run.inner.rate_searches import FinalRateSearch
from factorbench.run.inner.searches import Try, loss_of, metrics_of, number_in
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

_LABEL = "load"


@dataclass(frozen=True)
class LoadSearch(FinalRateSearch):
    name: str = _LABEL

    NAME = "search"

    def most_trials(self, sensor: Sensor) -> int:
        return MOST_TRIALS

    def probe(self, run: SensorRun) -> Try | None:
        if isinstance(step := _next_step(run.sensor), Found):
            run.end_setup()
            return None
        assert run.sensor.experiment.traffic.seconds
        return Try(step, run.sensor.experiment.traffic.seconds)


def _rows(sensor: Sensor) -> list[dict[str, str]]:
    return [row for row in sensor.folder.search_table.rows() if row["search"] == _LABEL]


def _outcome(row: dict[str, str]) -> Outcome:
    if (loss := loss_of(row)) is not None:
        loss = max(loss, number_in(row, "sustained_loss_pct") or 0)
    return Outcome(float(row["pps"]), float(row["seconds"]), loss, number_in(row, "offered_pps"))


def _next_step(sensor: Sensor) -> float | Found:
    overload = sensor.experiment.traffic.overload
    assert overload
    return next_load(list(map(_outcome, _rows(sensor))), sensor.wiring.line_pps_limit or GIGABIT_PPS, overload)


def settle(run: SensorRun) -> bool:
    """Give the sensor's traffic the rate that the search found. False while that is still to be found.

    The rate follows from `search.csv`, so a resumed run, and each board of a pool, comes to the same one.
    """
    sensor = run.sensor
    if not sensor.experiment.traffic.overload:
        return True
    if not isinstance(found := _next_step(sensor), Found):
        return False
    last = _rows(sensor)[-1]
    if found.load_pps is None:
        raise FactorbenchError(f"traffic.overload: no load was found, since its trials failed: {last['reason']}")
    keys = {"pps": found.load_pps, "overload": None}
    traffic = sensor.experiment.traffic.model_copy(update=keys)
    run.sensor = replace(sensor, experiment=sensor.experiment.model_copy(update={"traffic": traffic}))
    with sensor.writing():
        frozen = read_json(sensor.folder.frozen_file)
        frozen["experiment"]["traffic"] |= keys
        write_json(sensor.folder.frozen_file, frozen)
    frame = frame_bytes(metrics_of(last))
    holds = f"gets through {both_ways(found.capacity_pps, frame)}" if found.capacity_pps else "holds all that was sent"
    run.journal.say(f"load: {both_ways(found.load_pps, frame)}, since the baseline {holds}")
    return True

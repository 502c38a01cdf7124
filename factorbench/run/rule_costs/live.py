"""The live trials of `rule-costs`: a reload, and what the sensor inspects with and without the proposal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from factorbench.analysis.bit_rate import both_ways, frame_bytes, in_mbps
from factorbench.analysis.rule_costs import capacity
from factorbench.analysis.rule_costs.findings import Capacity, Reload
from factorbench.analysis.rule_costs.heats import ALL, KEPT
from factorbench.analysis.tables.run_tables import Row
from factorbench.backlog import DRAIN_SLACK_S
from factorbench.jobs import TrialFailed
from factorbench.results.files import read_json
from factorbench.results.rule_costs import CostsFolder
from factorbench.run.inner.recording import columns_of, status_of
from factorbench.run.inner.rule_searches import barrier_in
from factorbench.run.inner.searches import number_in
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, Result, SensorRun
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Workload
from factorbench.workloads.suricata.rule_choice import ChosenRules

RELOAD, PILOT = "reload", "pilot"
_RING_SHARE = 0.1
"""Of the free memory, for the rings that hold a burst."""
_FRAME_KIB = 2
_SMALLEST_RING = 4096


@dataclass(frozen=True)
class LiveTrial(Purpose):
    name: str
    pps: float
    packets: int
    choice: str = ""

    MAY_FALL_SHORT = True
    SHARES_A_START = False

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic:
        return planned.at_rate(self.pps, self.packets / self.pps)

    def workload(self, run: SensorRun, planned: Workload) -> Workload:
        if self.name == RELOAD:
            return ChosenRules.of(planned, reload=True)
        if self.name == PILOT:
            return ChosenRules.of(planned, self.choice)
        # A lost packet makes the rest of its stream cheaper to inspect, so the burst waits in the ring instead.
        keys = {key: value for key, value in getattr(planned, "set", {}).items() if key != "af-packet.0.ring-size"}
        return ChosenRules.of(planned, self.choice, ring_size=max(self.packets, _SMALLEST_RING), set=keys)

    def record(self, run: SensorRun, result: Result) -> None:
        sensor, table = run.sensor, CostsFolder(run.sensor.folder).live_table
        row = {"trial": len(table.rows()) + 1, "name": self.name, **status_of(sensor, result)}
        if isinstance(result, TrialFailed):
            row |= {"fault": result.fault, "symptom": result.symptom}
            found = f"failed: {row['reason']}"
        else:
            pps = _capacity_pps(result)
            row |= {"capacity_pps": pps, "frame_bytes": frame_bytes(result), **columns_of(sensor, result)}
            is_reload = self.name == RELOAD
            found = f"peak {result['reload_peak_mb']:,.0f} MiB" if is_reload else both_ways(pps, frame_bytes(result))
        table.append(row | run.progress.pace.timing())
        run.journal.say(f"live trial {row['trial']}  {self.name}  {found}")
        run.end_setup()


def _capacity_pps(metrics: Mapping[str, float]) -> float:
    """A buffer is not capacity, so the time runs until the last packet has been inspected."""
    return round(metrics["processed"] / (metrics["sent"] / metrics["offered_pps"] + metrics.get("drain_s", 0)), 1)


def most_packets(sensor: Sensor) -> int:
    """In one burst. Each capture thread has a ring that holds them all."""
    measured = read_json(sensor.folder.frozen_file)["measured"]
    return int(_RING_SHARE * measured["free_memory_kib"] / _FRAME_KIB / measured["cpu_count"])


def reload_of(rows: Sequence[Row]) -> Reload | None:
    """None while it is still to be tried."""
    tries = [row for row in rows if row["name"] == RELOAD]
    for row in tries:
        if row["status"] == "ok":
            running_mb, peak_mb = float(row["peak_memory_mb"]), float(row["reload_peak_mb"])
            return Reload(True, running_mb, peak_mb, float(row["reload_spare_mb"]))
        if barrier_in(row) in ("memory", "sensor"):
            return Reload(False, reason=row["reason"])
    return Reload(None, reason=tries[-1]["reason"]) if len(tries) > 1 else None


def outcomes(rows: Sequence[Row]) -> list[capacity.Outcome]:
    return [(row["name"], number_in(row, "capacity_pps")) for row in rows if row["name"] in (ALL, KEPT)]


def capacity_of(rows: Sequence[Row], alpha: float) -> Capacity | None:
    """None where too many trials failed."""
    if (found := capacity.compared(outcomes(rows), alpha)) is None:
        return None
    good = [row for row in rows if row["name"] in (ALL, KEPT) and row["status"] == "ok"]

    def mbps(pps: float) -> float:
        return in_mbps(pps, number_in(good[0], "frame_bytes")) or 0

    return Capacity(
        mbps(found.baseline),
        round(found.baseline),
        mbps(found.candidate),
        round(found.candidate),
        mbps(found.gain),
        (mbps(found.interval[0]), mbps(found.interval[1])),
        found.pairs,
        confirmed=found.interval[0] > 0,
        saturated=all(float(row["drain_s"]) > DRAIN_SLACK_S or float(row["loss_pct"]) > 1 for row in good),
    )

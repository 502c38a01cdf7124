"""What a run of `rule-costs` does next: check the wiring, time the rules offline, then make the live trials."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from factorbench.analysis.rule_costs import capacity, costing
from factorbench.analysis.rule_costs.findings import Costs
from factorbench.analysis.rule_costs.heats import KEPT
from factorbench.analysis.tables.run_tables import Row
from factorbench.device.agent import Shell
from factorbench.experiment.wiring import GIGABIT_PPS
from factorbench.results.rule_costs import STAGE, CostsFolder
from factorbench.run import outer
from factorbench.run.rule_costs import live
from factorbench.run.rule_costs.live import PILOT, RELOAD, LiveTrial
from factorbench.run.rule_costs.timing import SensorTimer, capture_of
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, SensorRun, Status, unplanned
from factorbench.workloads.suricata.rule_choice import ChosenRules, choice_text

_SETUP = unplanned({})
_LIGHT_PPS = 500
_PILOT_TRIES = 3
_BURST_S = 3
"""About how long Suricata takes for a burst, with all rules."""
_LONGEST_LAP_S = 15
_OVERLOAD = 3
"""A burst's rate, in times the estimated capacity. That is rough, and a burst must outrun the sensor."""


def plan(run: SensorRun, shell: Shell, show_lines: Callable[[], None]) -> None:
    """Queue the next live trials, after the heats if those are still to be made."""
    sensor, folder = run.sensor, CostsFolder(run.sensor.folder)
    capture = capture_of(sensor)
    if outer.checks_wiring(run):
        run.journal.update_status(**{STAGE: "checking the wiring"})
        return
    for told in filter(None, (folder.heats_table.mend(), folder.live_table.mend())):
        run.journal.say(told)
    if (costs := folder.costs()) is None:
        catalogue = ChosenRules.of(sensor.effective.workload_at({})).catalogue()
        timer = SensorTimer(run, shell, catalogue.backdrop, show_lines)
        costs = costing.costs(catalogue.rule_set, timer, capture.packets, sensor.experiment.alpha)
        folder.keep(costs)
    run.journal.update_status(**{STAGE: "live trials"})
    rows = folder.live_table.rows()
    run.progress.queue = _live_trials(sensor, costs, rows)
    if not run.progress.queue:
        found = live.capacity_of(rows, sensor.experiment.alpha)
        folder.keep(replace(costs, capacity=found, reload=live.reload_of(rows)))
        run.progress.status = Status.DONE


def _live_trials(sensor: Sensor, costs: Costs, rows: Sequence[Row]) -> list[Purpose]:
    if live.reload_of(rows) is None:
        return [LiveTrial(_SETUP, RELOAD, _LIGHT_PPS, _LIGHT_PPS)]
    sides = capacity.next_sides(live.outcomes(rows), sensor.experiment.alpha, sensor.experiment.seed)
    if not (costs.proposal and sides):
        return []
    catalogue = ChosenRules.of(sensor.effective.workload_at({})).catalogue()
    highest_pps = sensor.wiring.line_pps_limit or GIGABIT_PPS
    pilots = [row for row in rows if row["name"] == PILOT]
    # The backdrop alone loads at once, and its share of the time tells what the full set will manage.
    backdrop_pct = max(1, 100 - costs.rules_pct + costs.shared_pct)
    if not (pilots and float(pilots[-1].get("capacity_pps") or 0)):
        if len(pilots) == _PILOT_TRIES:
            return []
        pps = min(highest_pps, _OVERLOAD * 1e8 / (costs.us_per_packet * backdrop_pct))
        return [LiveTrial(_SETUP, PILOT, pps, round(pps), choice_text([0], catalogue.backdrop))]
    full_pps = float(pilots[-1]["capacity_pps"]) * backdrop_pct / 100
    pps = min(highest_pps, _OVERLOAD * full_pps * 100 / max(backdrop_pct, 100 - costs.proposal.saves_pct))
    packets = min(_burst(full_pps, costs.packets), live.most_packets(sensor))
    kept = choice_text(catalogue.rule_set.without(costs.proposal.keys))
    return [LiveTrial(_SETUP, side, pps, packets, kept if side == KEPT else "") for side in sides]


def _burst(pps: float, lap: int) -> int:
    """Whole laps where there is time, since a rule may cost in one part of the capture only."""
    if lap > _LONGEST_LAP_S * pps:
        return round(_LONGEST_LAP_S * pps)
    return lap * max(1, round(_BURST_S * pps / lap))


def write_answers(runs: Sequence[SensorRun], file: Path) -> None:
    """For `--json`: the first sensor's costs, and under `sensors` each one's."""
    folders = {run.sensor.name: CostsFolder(run.sensor.folder) for run in runs if run.progress.done}
    answers = {
        name: {"sensor": name, "folder": str(folder.host.path), **asdict(costs)}
        for name, folder in folders.items()
        if (costs := folder.costs())
    }
    if answers:
        first = next(iter(answers.values()))
        file.write_text(json.dumps(first | {"sensors": answers}, indent=2) + "\n", encoding="utf-8")

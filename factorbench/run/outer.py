"""One pass per round: check the wiring, ask the planner what comes next, and write the verdict when it is in."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from factorbench.analysis.optimiser.planner import next_step
from factorbench.analysis.study import Batch, Trial
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.parsing import study_of
from factorbench.experiment.schema import Experiment
from factorbench.report.host import write_host
from factorbench.report.seeing import unmeasured_on_board
from factorbench.results.files import write_json
from factorbench.run.inner import overload, rate_searches, rule_searches, searches, soak
from factorbench.run.inner.recording import PlannedTrials
from factorbench.run.preflight.wiring import WiringCheck
from factorbench.run.state import Purpose, SensorRun, Status, unplanned

LONG_PAUSE_S = 1800
_FEWEST_SLOTS, _MOST_SLOTS = 64, 1024
"""Ansible loads middle.yml once for each slot before it runs the first, and each pass of outer.yml slows the next."""


def fill_queue(run: SensorRun, boards: int = 1) -> None:
    """Queue the set-ups of the next pass, for that many boards. None are left once the verdict is written."""
    if not overload.settle(run):
        run.progress.queue = [overload.LoadSearch(unplanned(run.sensor.baseline))]
        return
    sensor, progress = run.sensor, run.progress
    trials = sensor.folder.trials(sensor.experiment)
    progress.trials = len(trials)
    study = sensor.folder.completed(study_of(sensor.experiment, sensor.left_out))
    if not progress.round:
        # For best_mean.py --next.
        write_json(sensor.folder.path / "study.json", study.to_json())
    step = next_step(study, trials)
    if isinstance(step, Batch):
        slots = min(max(len(trials), _FEWEST_SLOTS), _MOST_SLOTS)
        # An even number, so that a confirmation's pair is not parted.
        progress.queue = _round(run, replace(step, setups=step.setups[: (slots - slots % 2) * boards]))
    else:
        progress.pace.trials_left = 0
        progress.queue = _conclude(run, step, trials)


def give_slots(run: SensorRun) -> int:
    """How many passes of the middle loop come next. A pass may also go to a recovery, or to a wait."""
    progress = run.progress
    if not run.active:
        return 0
    slots = max(progress.setups_left, 1)
    if not run.sensor.turn.at_own_pace:
        # It may have to sit any number of them out. Doubling keeps the outer loop shallow all the same.
        slots = max(slots, min(2 * progress.slots, _MOST_SLOTS))
    progress.slots = slots
    return slots


def needs_wiring_check(run: SensorRun) -> bool:
    experiment = run.sensor.experiment
    return experiment.has_traffic and experiment.preflight and not run.progress.wiring_checked


def checks_wiring(run: SensorRun) -> bool:
    """Queues the check, if it is still to be made."""
    if is_due := needs_wiring_check(run):
        run.progress.queue = [WiringCheck(unplanned(run.sensor.baseline))]
    return is_due


def trials_purpose(experiment: Experiment) -> type[Purpose]:
    if experiment.response_is_rule_count:
        return rule_searches.SearchedRules
    return rate_searches.SearchedRates if experiment.response_is_searched else PlannedTrials


def _round(run: SensorRun, batch: Batch) -> list[Purpose]:
    number = batch.setups[0].round
    shift = _pauses_in_round(run, number)
    run.progress.pace.trials_left = batch.trials_left
    if run.progress.round != (line := f"round {number}: {batch.purpose}"):
        run.progress.round = line
        run.journal.say(line)
    purpose = trials_purpose(run.sensor.experiment)
    return [purpose(replace(setup, block=setup.block + shift)) for setup in batch.setups]


def _pauses_in_round(run: SensorRun, number: int) -> int:
    """Each long pause moves the rest of its round up a block: the device may have changed meanwhile."""
    pauses: dict[str, int] = run.journal.status().get("pauses", {})
    rows = [] if run.progress.round else run.sensor.folder.trials_table.rows()
    if rows and int(rows[-1]["round"]) == number:
        last = rows[-1]
        ended = 0.0
        # A spreadsheet may have rewritten the date.
        with suppress(ValueError):
            ended = datetime.fromisoformat(last["started"]).timestamp() + float(last["wall_s"])
        if time.time() - ended > LONG_PAUSE_S:
            pauses[last["trial"]] = number
            run.journal.update_status(pauses=pauses)
            run.journal.note(f"After a long pause, a new block began with trial {len(rows) + 1}.")
    return list(pauses.values()).count(number)


def _conclude(run: SensorRun, verdict: Verdict, trials: Sequence[Trial]) -> list[Purpose]:
    """What is still to be measured at the verdict's levels. If nothing is, the sensor is done."""
    sensor = run.sensor
    search = rule_searches.FinalRuleSearch if sensor.experiment.searches_rules else rate_searches.FinalRateSearch
    answers, unfinished = searches.final_answers(run, verdict, search)
    if unfinished:
        return unfinished
    verdict = sensor.folder.seen.sightings().explaining(verdict)
    document = verdict.to_json() | {"virtual": sensor.host.virtual, "rates": [], search.KEY: answers, "sustained": None}
    if sensor.replays_on_board:
        document["unmeasured"] = unmeasured = unmeasured_on_board(sensor.host.generator_cpu)
        if verdict.sweep:
            run.journal.note(unmeasured)
    if not sensor.experiment.soak or verdict.score is None:
        write_json(sensor.folder.verdict_file, document)
    elif not sensor.folder.verdict_file.exists():
        planned = soak.planned(run, unplanned({**verdict.best, **verdict.condition}), document, trials)
        # A soak writes the verdict itself, so that nobody acts on one whose soak is still to come.
        if planned:
            planned.announce(run)
            return [planned]
    run.progress.status = Status.DONE
    # So that the log can be read while other sensors measure. The end of the run tries again, and names any trouble.
    with suppress(Exception):
        write_host(sensor.folder)
    return []

"""`seen_pct`: what a set-up's workload would see under no load, as a share of what the baseline's would."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from factorbench.analysis.study import Levels
from factorbench.jobs import Output
from factorbench.packets import heads, office
from factorbench.packets.capture import Capture
from factorbench.results.sightings import Sighting, Sightings
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.workloads.base import Workload

_SEARCHED_RULES = 1000
"""Where the number of rules is searched for, all of them may be more than the sensor can load."""


@dataclass(frozen=True)
class Comparison:
    """A set-up's workload beside the baseline's under the same conditions."""

    own: Workload
    baseline: Workload
    baseline_levels: Levels
    capture: Capture
    is_whole: bool
    """The capture is all that the trials send, over and over."""

    @property
    def differs(self) -> bool:
        return self.own.sight_options() != self.baseline.sight_options()

    def key(self, workload: Workload) -> Levels:
        return {**(workload.sight_options() or {}), "capture": self.capture.sha256}


def comparison(sensor: Sensor, levels: Levels) -> Comparison | None:
    """None for a workload that cannot tell what it sees."""
    experiment = sensor.effective
    conditions = {factor.name: levels[factor.name] for factor in sensor.factors if factor.is_condition}
    baseline_levels = {**sensor.baseline, **conditions}
    own, baseline = experiment.workload_at(levels), experiment.workload_at(baseline_levels)
    if own.sight_options() is None or baseline.sight_options() is None or not sensor.generator:
        return None
    if experiment.searches_rules:
        own, baseline = (w.with_rules(min(_SEARCHED_RULES, w.most_rules), experiment.seed) for w in (own, baseline))
    options = sensor.generator.options
    sent = experiment.traffic_at(levels).first_pass(options)
    # Where the control host cannot see the frames, some of its own stand in.
    capture = heads.head(sent or office.generate(options.cache, seed=1), options.cache)
    return Comparison(own, baseline, baseline_levels, capture, is_whole=capture == sent)


def remark(run: SensorRun, remarks: Iterable[str]) -> None:
    sensor = run.sensor
    for text in map(sensor.public, remarks):
        with sensor.writing():
            if text not in (sightings := sensor.folder.seen.sightings()).remarks:
                sightings.remarks.append(text)
                sensor.folder.seen.keep_sightings(sightings)
                run.journal.say(text)


def seen(run: SensorRun, output: Output, metrics: Mapping[str, float]) -> dict[str, float]:
    """The trial's `seen_pct`, if its workload has one. What it missed, and its alerts, are kept for the verdict."""
    sensor, levels = run.sensor, run.setup.levels
    if not (compared := comparison(sensor, levels)):
        return {}
    # The wiring check loads a few of the rules, and a rule search would have a new remark for each count.
    if run.setup.number and not sensor.experiment.searches_rules:
        remark(run, compared.own.remarks(output))
    baseline, own = (sensor.folder.seen.offline_pass(compared.key(w)) for w in (compared.baseline, compared.own))
    if compared.differs and not (own and baseline):
        return {}
    with sensor.writing():
        sightings = sensor.folder.seen.sightings()
        taken = compared.own.share_taken(metrics)
        shares, missed = [], []
        if compared.differs and own and baseline:
            shares, missed = list(own.shares(baseline).values()), list(own.missed(baseline))
        if compared.differs and (share := _share_under_load(compared, sightings, taken)) < 1:
            shares.append(share)
            missed.append(f"{100 * (1 - share):.3g}% of the traffic in a trial, which a filter or a limit turned away")
        # A command may have printed one of its own.
        shares += [metrics["seen_pct"] / 100] if "seen_pct" in metrics else []
        seen_pct = round(100 * min(shares, default=1), 2)
        # The wiring check, the last searches and the soak have loads of their own.
        if run.setup.number and (baseline or compared.differs or taken < 1):
            sighting = _sighting(sightings, levels, seen_pct, missed, taken)
            if baseline and compared.is_whole and metrics.get("sent") and not sensor.experiment.each_trial_is_a_search:
                _add_alerts(sighting, compared.own.alerts(output), baseline.expected_alerts(metrics["sent"]))
                sightings.messages |= {sid: signature.message for sid, signature in baseline.signatures.items()}
            sensor.folder.seen.keep_sightings(sightings)
    return {"seen_pct": seen_pct}


def _share_under_load(compared: Comparison, sightings: Sightings, taken: float) -> float:
    """What load keeps the baseline from seeing too is not charged to the levels."""
    baseline = sightings.at(compared.baseline_levels)
    if baseline and baseline.share_taken:
        return taken / baseline.share_taken
    return taken if compared.own.has_less_room_than(compared.baseline) else 1


def _sighting(sightings: Sightings, levels: Levels, seen_pct: float, missed: list[str], taken: float) -> Sighting:
    if (sighting := sightings.at(levels)) is None:
        sighting = Sighting(dict(levels))
        sightings.treatments.append(sighting)
    if sighting.seen_pct is None or seen_pct < sighting.seen_pct:
        sighting.seen_pct, sighting.missed = seen_pct, missed
    sighting.share_taken = taken if sighting.share_taken is None else min(taken, sighting.share_taken)
    return sighting


def _add_alerts(sighting: Sighting, raised: Mapping[str, float], expected: Mapping[str, float]) -> None:
    sighting.trials += 1
    sighting.alerts = dict(Counter(sighting.alerts) + Counter(raised))
    sighting.expected = dict(Counter(sighting.expected) + Counter(expected))

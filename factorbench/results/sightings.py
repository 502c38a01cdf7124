"""A sensor's `seen` folder: each offline pass, and what the trials of each treatment saw."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from factorbench.analysis.study import Level, Levels
from factorbench.analysis.verdict import SeesLess, Verdict
from factorbench.results.files import read_json, write_json
from factorbench.workloads.sight import Sight


@dataclass
class Sighting:
    """Of one treatment, over all its trials."""

    levels: dict[str, Level]
    seen_pct: float | None = None
    """The least."""
    missed: list[str] = field(default_factory=list)
    """In words, by the trial that saw the least."""
    share_taken: float | None = None
    """The least."""
    trials: int = 0
    """Those whose alerts are summed up below."""
    alerts: dict[str, float] = field(default_factory=dict)
    expected: dict[str, float] = field(default_factory=dict)
    """What the baseline would have raised on the same packets under no load."""


@dataclass
class Sightings:
    treatments: list[Sighting] = field(default_factory=list)
    messages: dict[str, str] = field(default_factory=dict)
    """By signature."""
    remarks: list[str] = field(default_factory=list)
    """What the workload said that the verdict must tell."""

    def at(self, levels: Levels) -> Sighting | None:
        return next((each for each in self.treatments if each.levels == levels), None)

    def explaining(self, verdict: Verdict) -> Verdict:
        """The verdict with the remarks, and with what each of the levels that it passed over would have missed."""

        def explained(blind: SeesLess, baseline: Levels) -> SeesLess:
            own = [each for each in self.treatments if each.missed and blind.levels.items() <= each.levels.items()]
            # The one that has the fewest other changes.
            own.sort(key=lambda each: len(each.levels.items() - {**baseline, **blind.levels}.items()))
            return replace(blind, missed=tuple(own[0].missed)) if own else blind

        def part(verdict: Verdict) -> Verdict:
            baseline = verdict.baseline_levels | verdict.condition
            return replace(verdict, sees_less=tuple(explained(blind, baseline) for blind in verdict.sees_less))

        conditions = tuple(map(part, verdict.conditions))
        return replace(part(verdict), conditions=conditions, warnings=(*verdict.warnings, *self.remarks))


_SIGHTINGS, _SIGHT = TypeAdapter(Sightings), TypeAdapter(Sight)


@dataclass(frozen=True)
class SeenFolder:
    path: Path

    def sightings(self) -> Sightings:
        return _SIGHTINGS.validate_python(read_json(self.path / "treatments.json"))

    def keep_sightings(self, sightings: Sightings) -> None:
        self.path.mkdir(exist_ok=True)
        write_json(self.path / "treatments.json", _SIGHTINGS.dump_python(sightings, mode="json"))

    def _pass_file(self, options: Levels) -> Path:
        return self.path / f"pass-{hashlib.sha256(json.dumps(options, sort_keys=True).encode()).hexdigest()[:16]}.json"

    def offline_pass(self, options: Levels) -> Sight | None:
        stored = read_json(self._pass_file(options))
        return _SIGHT.validate_python(stored) if stored else None

    def keep_pass(self, options: Levels, sight: Sight) -> None:
        self.path.mkdir(exist_ok=True)
        write_json(self._pass_file(options), _SIGHT.dump_python(sight, mode="json"))

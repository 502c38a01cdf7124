"""The answer of a study, as `verdict.json` holds it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from factorbench.analysis.study import Level, Phase, as_text

Outcome = Literal["gain", "no_gain", "inconclusive", "limits_unmet", "load_too_light", "nothing_processed", "measured"]
FAIR_SEARCH = 20
"""After this many set-ups, finding no candidate counts as finding no gain."""


@dataclass(frozen=True)
class Round:
    number: int
    phase: Phase
    trials: int
    levels: dict[str, list[Level]]
    """The levels tried, by factor name."""
    incumbent: dict[str, Level]
    """The best settings known when the round ended."""
    explanation: str


@dataclass(frozen=True)
class Unsafe:
    """A level, or a combination of two, at which trials kept failing."""

    levels: dict[str, Level]
    reach: dict[str, Literal["at", "above", "below"]]
    """By factor name: the level alone, or also every level above or below it."""
    failures: int
    trials: int
    reason: str
    """The commonest reason that the failed trials gave."""

    def __str__(self) -> str:
        signs = {"at": "=", "above": ">=", "below": "<="}
        where = " with ".join(f"{name} {signs[self.reach[name]]} {as_text(at)}" for name, at in self.levels.items())
        because = f" ({self.reason})" if self.reason else ""
        return f"{where} is unsafe: {self.failures} of {self.trials} trials failed{because}."


@dataclass(frozen=True)
class SeesLess:
    """Levels that were passed over because the workload saw too little under them."""

    levels: dict[str, Level]
    """The fewest to which the evidence ties it."""
    seen_pct: float
    missed: tuple[str, ...] = ()
    """What would have gone unseen, in words."""


@dataclass(frozen=True)
class Outliers:
    """The set-ups that the confirmation left out, and its result if they are counted after all."""

    count: int
    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    """What to set, and what that gains. A number that could not be measured is None."""

    best: dict[str, Level]
    """The advice: the candidate when its gain is confirmed, else the baseline."""
    candidate: dict[str, Level] | None
    gain_confirmed: bool
    gain: float | None
    """The candidate's, in response units; positive is better. 0 with no candidate."""
    gain_interval: tuple[float, float] | None
    baseline: float | None
    """The baseline's mean response."""
    score: float | None
    """The mean response of the advice."""
    trials: int
    baseline_levels: dict[str, Level] = field(default_factory=dict)
    rounds: tuple[Round, ...] = ()
    unsafe: tuple[Unsafe, ...] = ()
    warnings: tuple[str, ...] = ()
    sweep: bool = False
    confidence: float = 0.95
    """Of `gain_interval`. Above 1 - alpha where several conditions share alpha."""
    condition: dict[str, Level] = field(default_factory=dict)
    """The condition levels that this verdict is for."""
    conditions: tuple["Verdict", ...] = ()
    """One verdict per combination of condition levels. The fields above mirror the first, but `trials`,
    `unsafe`, `sees_less` and `warnings` cover the whole run."""
    outliers: Outliers | None = None
    outcome: Outcome = None  # type: ignore[assignment]
    """Where it is not given, as in a verdict of an earlier version, it is what the other fields show for certain."""
    seen_pct: float | None = None
    """The least that a trial of the advice saw."""
    sees_less: tuple[SeesLess, ...] = ()

    def __post_init__(self) -> None:
        if self.outcome is None:
            object.__setattr__(self, "outcome", self._evident_outcome())

    def _evident_outcome(self) -> Outcome:
        if self.gain_confirmed:
            return "gain"
        if self.baseline is None or self.gain_interval is None:
            return "inconclusive"
        if self.sweep:
            return "measured"
        if any("its limit of" in warning for warning in (self.conditions or (self,))[0].warnings):
            return "limits_unmet"
        history = " ".join(entry.explanation for entry in self.rounds)
        if self.baseline == 0 and "which cannot be bettered" in history:
            return "load_too_light"
        if self.baseline == 100 and self.candidate is None and "loss_pct 100 " in history:
            return "nothing_processed"
        if self.candidate is None and (self.trials < FAIR_SEARCH or self.baseline == 100):
            return "inconclusive"
        return "no_gain" if self.gain_interval[1] <= 0 else "inconclusive"

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(json.dumps(asdict(self), allow_nan=False))
        return document

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        """Keys that are not a verdict's own, such as a format version, are ignored."""
        own = {key: value for key, value in document.items() if key in cls.__dataclass_fields__}
        interval = own["gain_interval"]
        own.update(
            gain_interval=None if interval is None else tuple(interval),
            rounds=tuple(Round(**entry) for entry in own.get("rounds", ())),
            unsafe=tuple(Unsafe(**entry) for entry in own.get("unsafe", ())),
            sees_less=tuple(
                SeesLess(entry["levels"], entry["seen_pct"], tuple(entry.get("missed", ())))
                for entry in own.get("sees_less", ())
            ),
            warnings=tuple(own.get("warnings", ())),
            conditions=tuple(cls.from_json(entry) for entry in own.get("conditions", ())),
            outliers=Outliers(**own["outliers"]) if own.get("outliers") else None,
        )
        return cls(**own)

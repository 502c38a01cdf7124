"""What the planner is given and what it hands back: a study, its trials, and the set-ups to measure next."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

Level = bool | int | float | str
Levels = Mapping[str, Level]
Goal = Literal["minimize", "maximize"]
Phase = Literal["screen", "move", "confirm"]

BASELINE_CODE = "N"
SEEN_METRIC = "seen_pct"
"""What a treatment sees, as a share of what the baseline does. A limit on it binds only where trials report it."""
LETTERS = "ABCDEFGHIJKLMOP"
MAX_FACTORS = len(LETTERS)
LARGEST_RESPONSE = 1e150
"""Sums of squares overflow not far above it."""
MAX_PLANNED_TRIALS = 100_000


def as_text(level: object) -> str:
    """A level as YAML spells it, for people and for programs on the device."""
    return str(level).lower() if isinstance(level, bool) else str(level)


@dataclass(frozen=True)
class Factor:
    name: str
    letter: str
    levels: tuple[Level, ...]
    """The levels that screening uses, baseline first."""
    span: tuple[float, float] | None = None
    """The range that later rounds may move it in. Integers stay integers. None keeps it to `levels`."""
    condition: bool = False
    step: float | None = None
    """What every level that is moved to must be a multiple of."""


@dataclass(frozen=True)
class Limit:
    metric: str
    min: float | None = None
    max: float | None = None

    def breach(self, values: Collection[float]) -> str | None:
        """How the metric's values break the limit, if they do. Every trial must keep it: a mean would hide a peak."""
        if values and self.max is not None and max(values) > self.max:
            return f"{self.metric} reached {max(values):.6g}, above its limit of {self.max:g}"
        if values and self.min is not None and min(values) < self.min:
            return f"{self.metric} fell to {min(values):.6g}, below its limit of {self.min:g}"
        return None


@dataclass(frozen=True)
class Extension:
    """More trials for a run that had its verdict."""

    trials: int
    after: int
    """How many had been made."""
    round: int
    """The last one by then."""
    confirmed: bool
    """Whether that round was a confirmation."""


@dataclass(frozen=True)
class Study:
    """One sensor's experiment, reduced to what decides its trials. None leaves a choice to the planner."""

    factors: tuple[Factor, ...]
    response: str
    goal: Goal
    bound: float | None = None
    """The best value that the response can take, where it is known: 0 for loss."""
    replicates: int | None = None
    repeats: int = 1
    alpha: float = 0.05
    max_rounds: int | None = None
    max_trials: int | None = None
    min_gain: float = 0.0
    seed: int = 1
    resolution: int | None = None
    treatments: tuple[str, ...] = ()
    """Codes, such as "AB": the only treatments to run."""
    exclude: tuple[Levels, ...] = ()
    """Combinations that must never be run or advised, each as levels by factor name."""
    limits: tuple[Limit, ...] = ()
    optimiser: str = "model"
    """A name in `OPTIMISERS`."""
    extensions: tuple[Extension, ...] = ()
    """Oldest first."""
    boards: int = 1
    """How many identical sensors share the trials."""

    @property
    def most_trials(self) -> int | None:
        return self.extensions[-1].after + self.extensions[-1].trials if self.extensions else self.max_trials

    @property
    def earlier_confirmations(self) -> set[int]:
        """The rounds that an earlier verdict rested on."""
        return {extension.round for extension in self.extensions if extension.confirmed}

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return document

    @classmethod
    def from_json(cls, document: object) -> Self:
        """Raises ValueError for what is no study."""
        from pydantic import TypeAdapter  # Slow to import, and only `best_mean.py --next` needs it.

        return TypeAdapter(cls).validate_python(document)


@dataclass(frozen=True)
class Setup:
    """A treatment to put on a freshly reset device."""

    number: int
    """Unique in the run, from 1. A retry or a resumed set-up keeps its number."""
    round: int
    phase: Phase
    block: int
    code: str
    levels: Levels
    trials: int
    """How many trials are still to be made on it."""
    why: str = ""
    """What the optimiser wants with it."""


@dataclass(frozen=True)
class Trial:
    setup: int
    round: int
    block: int
    """As recorded. After a long pause it is higher than the planned block."""
    code: str
    levels: Levels
    """As planned. What the device made of them is in `trials.csv`."""
    response: float | None
    """None when the trial failed."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""
    blameless: bool = False
    """A failure that the levels cannot have caused, such as a generator off its rate."""
    sensor: str = ""
    """The board of a pool that made it."""
    lost_sensor: bool = False
    """A failure that took the sensor down, and so cost a reboot or a power cycle."""


@dataclass(frozen=True)
class Batch:
    """The set-ups still open in the current round, in the order to measure them."""

    setups: tuple[Setup, ...]
    purpose: str
    """One plain sentence for the log."""
    trials_left: int
    """An estimate for the whole run, this batch included."""

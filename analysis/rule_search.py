"""The search for the most rules with which a device holds a rate. It narrows its bounds as the rate search does."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from factorbench.analysis.rate_search import Outcome, Probe, Rate, Search, holds, next_probe, symptom

Barrier = Literal["memory", "load_time", "sensor"]
"""What can end a trial because it had too many rules."""

_SYMPTOMS: dict[Barrier, str] = {
    "memory": "it ran out of memory",
    "load_time": "it was still loading after ready_timeout",
    "sensor": "the sensor stopped answering",
}


@dataclass(frozen=True)
class CountSearch:
    min_rules: int
    max_rules: int
    loss_pct: float
    width_pct: float
    seconds: float
    max_trials: int
    repeats: bool = False
    """Once the bounds are found, spend more trials on `safe_rules`."""


@dataclass(frozen=True)
class RuleProbe:
    """The trial to make next."""

    rules: int
    seconds: float


@dataclass(frozen=True)
class RuleTrial:
    rules: int
    seconds: float
    loss_pct: float | None
    """None when the trial failed."""
    drain_s: float | None = None
    memory_mb: float | None = None
    load_s: float | None = None
    refused: int = 0
    barrier: Barrier | None = None

    @property
    def outcome(self) -> Outcome:
        """A barrier is no failure of the search: with so many rules, every packet is lost."""
        loss_pct = 100 if self.barrier else self.loss_pct
        # A guess at the count that would be held, were all the cost the rules'.
        share = None if loss_pct is None else self.rules * (1 - loss_pct / 100)
        return Outcome(self.rules, self.seconds, loss_pct, processed_pps=share, drain_s=self.drain_s)


@dataclass(frozen=True)
class RuleCount:
    lower_rules: int | None
    """The most rules held: 0 when not even the fewest were, None when the trials failed or ran out first."""
    upper_rules: int | None
    """The fewest rules not held. None makes the answer "at least"."""
    safe_rules: int | None
    """The count to plan on."""
    limit: Literal["loss", "rules"] | Barrier | None
    """What happened at `upper_rules`, or `rules` when all were held."""
    memory_mb: float | None
    """The highest peak of the trials that held `lower_rules`."""
    load_s: float | None
    """Their longest load time."""
    validated: bool
    settled: bool
    trials: int
    explanation: str

    @property
    def bounds(self) -> tuple[float | None, float | None, float | None]:
        return self.lower_rules, self.upper_rules, self.safe_rules

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def next_count(search: CountSearch, trials: Sequence[RuleTrial]) -> RuleProbe | RuleCount:
    """The next trial, or the answer."""
    # More rules cost a packet more, as a higher rate leaves it less time, so the same narrowing serves both.
    narrowing = Search(
        search.min_rules,
        search.max_rules,
        search.loss_pct,
        search.width_pct,
        search.seconds,
        search.max_trials,
        repeats=search.repeats,
        whole=True,
    )
    step = next_probe(narrowing, [trial.outcome for trial in trials])
    return RuleProbe(int(step.pps), step.seconds) if isinstance(step, Probe) else _count(narrowing, step, trials)


def _count(search: Search, found: Rate, trials: Sequence[RuleTrial]) -> RuleCount:
    lower, upper, safe = (None if bound is None else int(bound) for bound in found.bounds)
    measured = [trial for trial in trials if trial.outcome.loss_pct is not None]
    held = [trial for trial in measured if trial.rules == lower and holds(search, trial.outcome)]
    lost = [trial for trial in measured if trial.rules == upper and not holds(search, trial.outcome)]
    memory_mb = max((trial.memory_mb for trial in held if trial.memory_mb is not None), default=None)
    load_s = max((trial.load_s for trial in held if trial.load_s is not None), default=None)
    limit: Literal["loss", "rules"] | Barrier | None = "rules" if held else None
    beyond = "that is all that the search was given"
    if lost:
        barrier = lost[-1].barrier
        limit = barrier or "loss"
        beyond = f"with {upper:,} {_SYMPTOMS[barrier] if barrier else symptom(search, lost[-1].outcome)}"

    if held:
        allowance = f"at most {search.loss_pct:g}% loss" if search.loss_pct else "no loss"
        seconds = max(trial.seconds for trial in held)
        told = [f"Holds the rate with {lower:,} rules and {allowance} for {seconds:g} s; {beyond}."]
        if memory_mb is not None and load_s is not None:
            told.append(f"Those {lower:,} take {memory_mb:,.0f} MiB, and {load_s:.3g} s to load.")
        if refused := held[-1].refused:
            told.append(f"Suricata refused {refused:,} of them, which therefore cost nothing.")
    elif lower == 0:
        told = [f"No count holds the rate: even {beyond}."]
    elif not lost:
        told = [f"No count: {len(trials) - len(measured)} of {len(trials)} trials failed. search.csv says why."]
    else:
        told = ["No count was held."]
    if not found.settled and (held or lost):
        told.append(f"The {len(trials)} trials ran out first: raise rule_search.max_trials.")
    return RuleCount(
        lower, upper, safe, limit, memory_mb, load_s, found.validated, found.settled, found.trials, " ".join(told)
    )

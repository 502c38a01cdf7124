"""The search for the highest rate that a device holds, as a pure function of the trials so far.

Short trials bracket the rate. The upper bound must be lost twice, and the lower bound held in a long trial. The trials
that are left then show how much the limit moves, which gives the rate to plan on.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from factorbench.analysis.bit_rate import both_ways, in_mbps
from factorbench.analysis.safe_rate import SAFE_CHANCE, TELLING_CHANCE, rate_held

VALIDATION_FACTOR = 3
"""How many times as long as a search trial the trial is that validates the lower bound."""

_SHORTFALL = 0.05
_FAILURES_IN_A_ROW = 3
_CLOSING_TRIALS = 3
_MOST_REPEATS = 30
# A workload that keeps up can still be one CPU quota period (0.1 s) behind, and drain is measured to 0.05 s.
_DRAIN_SLACK_S = 0.15
_DRAIN_SHARE = 0.02


@dataclass(frozen=True)
class Search:
    min_pps: float
    max_pps: float
    loss_pct: float
    width_pct: float
    seconds: float
    max_trials: int
    repeats: bool = False
    """Once the bounds are found, spend more trials on `safe_pps`."""
    whole: bool = False
    """Only whole numbers can be tried, as when a count of rules stands for the rate."""


@dataclass(frozen=True)
class Probe:
    """The trial to make next."""

    pps: float
    seconds: float


@dataclass(frozen=True)
class Outcome:
    """A probe's `pps` and `seconds`, and what was measured."""

    pps: float
    seconds: float
    loss_pct: float | None
    """None when the trial failed."""
    offered_pps: float | None = None
    processed_pps: float | None = None
    """Processed packets, those of the backlog included, per second of traffic."""
    drain_s: float | None = None
    """How long the workload stayed busy after the last packet."""
    frame_bytes: float | None = None
    """The mean length of the frames that were sent."""


@dataclass(frozen=True)
class Rate:
    lower_pps: float | None
    """The highest rate held: 0 when not even the lowest was, None when the trials failed or ran out before one was."""
    upper_pps: float | None
    """The lowest rate not held. None makes the answer "at least"."""
    limit: Literal["device", "generator", "line"]
    validated: bool
    """The lower bound was held in a long trial."""
    trials: int
    explanation: str
    """The result in plain sentences, figures included."""
    safe_pps: float | None = None
    """The rate to plan on: at least 19 of 20 fresh trials hold it. None where no rate was held."""
    settled: bool = True
    """False when the trials ran out first."""
    frame_bytes: float | None = None
    """The mean length of a frame, which turns these rates into bits."""

    @property
    def bounds(self) -> tuple[float | None, float | None, float | None]:
        return self.lower_pps, self.upper_pps, self.safe_pps

    def to_json(self) -> dict[str, Any]:
        bits = (in_mbps(pps, self.frame_bytes) for pps in self.bounds)
        return asdict(self) | dict(zip(("lower_mbps", "upper_mbps", "safe_mbps"), bits, strict=True))


def holds(search: Search, outcome: Outcome) -> bool:
    """Whether the workload itself, and not its buffer, took the load within the loss allowance."""
    backlog = (outcome.drain_s or 0) > _DRAIN_SLACK_S + _DRAIN_SHARE * outcome.seconds
    return outcome.loss_pct is not None and outcome.loss_pct <= search.loss_pct and not backlog


@dataclass(frozen=True)
class _Reading:
    """An outcome that did not fail, judged."""

    outcome: Outcome
    pps: float
    """The rate that it is evidence about: the generator's own, where that fell short."""
    held: bool
    long: bool


@dataclass(frozen=True)
class _Bracket:
    lower: _Reading | None
    upper: _Reading | None
    losses_at_upper: int
    short_misleads: bool
    """A rate that short trials held was then lost twice, so only long trials count from here on."""


def next_probe(search: Search, outcomes: Sequence[Outcome]) -> Probe | Rate:
    """The next trial, or the answer. It asks for at most `search.max_trials` trials, failed ones included."""
    search = replace(search, min_pps=min(search.min_pps, search.max_pps))
    # A repeat that loses packets must not open the bounds again.
    for bounded in range(0 if search.repeats else len(outcomes), len(outcomes) + 1):
        if isinstance(step := _next_bound(search, outcomes[:bounded]), Rate):
            step = replace(step, frame_bytes=_frame_bytes(outcomes[:bounded]))
            step = _with_safe_rate(search, step, outcomes) if step.lower_pps else step
            break
    return replace(step, pps=round(step.pps)) if search.whole and isinstance(step, Probe) else step


def _frame_bytes(outcomes: Sequence[Outcome]) -> float | None:
    """Of the trial that sent most: a short one may have covered only the start of a capture."""
    measured = [outcome for outcome in outcomes if outcome.frame_bytes]
    most = max(measured, key=lambda outcome: (outcome.offered_pps or outcome.pps) * outcome.seconds, default=None)
    return most.frame_bytes if most else None


def _with_safe_rate(search: Search, rate: Rate, outcomes: Sequence[Outcome]) -> Probe | Rate:
    assert rate.lower_pps
    readings = [_read(search, outcome) for outcome in outcomes if outcome.loss_pct is not None]
    # A long trial that was held counts for as many short ones.
    trials = [(r.pps, r.held) for r in readings for _ in range(VALIDATION_FACTOR if r.long and r.held else 1)]
    safe = rate_held(SAFE_CHANCE, trials, rate.lower_pps, later=True)
    most = min(search.max_trials, rate.trials + _MOST_REPEATS) if search.repeats else 0
    if safe != rate.lower_pps and len(outcomes) < most:
        telling = rate_held(TELLING_CHANCE, trials, rate.lower_pps) or 0
        return Probe(max(search.min_pps, telling), search.seconds)
    return replace(rate, safe_pps=safe, trials=len(outcomes))


def _next_bound(search: Search, outcomes: Sequence[Outcome]) -> Probe | Rate:
    readings = [_read(search, outcome) for outcome in outcomes if outcome.loss_pct is not None]
    left = search.max_trials - len(outcomes)
    if sum(outcome.loss_pct is None for outcome in outcomes[-_FAILURES_IN_A_ROW:]) == _FAILURES_IN_A_ROW:
        return _failed(outcomes)
    if not readings:
        return Probe(search.max_pps, search.seconds) if left > 0 else _failed(outcomes)
    bracket = _bracket(readings)
    probe = _wanted(search, readings, bracket)
    if probe is None or left <= 0:
        return _answer(search, outcomes, bracket, finished=probe is None)
    if left <= min(_CLOSING_TRIALS, search.max_trials // 2):
        return _closing(search, bracket, probe, last=left == 1)
    return probe


def _read(search: Search, outcome: Outcome) -> _Reading:
    offered = outcome.pps if outcome.offered_pps is None else outcome.offered_pps
    pps = offered if offered < (1 - _SHORTFALL) * outcome.pps else outcome.pps
    return _Reading(outcome, pps, holds(search, outcome), outcome.seconds > search.seconds)


def _bracket(readings: Sequence[_Reading]) -> _Bracket:
    # Bad luck only ever loses packets, so at one rate a hold outweighs a loss, and a long trial any short one.
    ruling = {r.pps: r for r in sorted(readings, key=lambda r: (r.long, r.held))}
    losses = {pps: sum(not r.held for r in readings if r.pps == pps) for pps in ruling}
    upper = min((r for r in ruling.values() if not r.held), key=lambda r: r.pps, default=None)
    held = [r for r in ruling.values() if r.held and (upper is None or r.pps < upper.pps)]
    misleads = any(r.held and not ruling[r.pps].held and losses[r.pps] > 1 for r in readings)
    # With no upper bound the rates are what a wavering generator reached, and the long trial's is the one to report.
    only_long = misleads if upper else any(r.long for r in held)
    lower = max((r for r in held if r.long or not only_long), key=lambda r: r.pps, default=None)
    return _Bracket(lower, upper, losses[upper.pps] if upper else 0, misleads)


def _wanted(search: Search, readings: Sequence[_Reading], bracket: _Bracket) -> Probe | None:
    """What to try if trials were plenty. None when the search is done."""
    lower, upper = bracket.lower, bracket.upper
    long_s = VALIDATION_FACTOR * search.seconds
    if upper is None:
        # Asking for the top rate again, not for what the generator reached, gives it a second chance too.
        done = any(r.long and r.held and r.outcome.pps == search.max_pps for r in readings)
        return None if done else Probe(search.max_pps, long_s)
    reach = max(lower.pps * (1 + search.width_pct / 100), lower.pps + search.whole) if lower else 0
    narrow = upper.pps <= max(search.min_pps, reach)
    surprising = any(r.held and r.pps >= upper.pps for r in readings)
    if bracket.losses_at_upper < 2 and (narrow or surprising):
        return Probe(upper.pps, upper.outcome.seconds)
    if not narrow:
        counted = [r for r in readings if r.long or not bracket.short_misleads]
        return Probe(_between(search, counted, lower, upper), long_s if bracket.short_misleads else search.seconds)
    return Probe(lower.pps, long_s) if lower and not lower.long else None


def _between(search: Search, readings: Sequence[_Reading], lower: _Reading | None, upper: _Reading) -> float:
    """Go to what the device got through when overloaded, then in doubling steps, then by halves."""
    step = 1 + 0.95 * search.width_pct / 100  # Rounding must not push a single step past the width.
    floor = lower.pps if lower else search.min_pps
    middle = math.sqrt(floor * upper.pps)
    # Bad luck and overload both slow a device, so the best of the estimates is the one to go by.
    estimates = [_capacity(search, r.outcome) for r in (*readings, upper) if not r.held]
    capacity = max(estimates)
    beaten = len({r.pps for r in readings if r.held and r.pps * step > capacity})
    losing = len({r.pps for r in readings if not r.held and r.pps < capacity * step})
    down = upper.pps / step ** (2 ** min(max(0, losing - 1), 8))
    if not capacity or (lower and floor > estimates[0] * step**2.5):  # Overload slows this one: halving is quicker.
        pps = middle if lower or upper.pps > floor * step else floor
    elif lower is None:
        pps = max(floor, min(capacity, down))
    elif capacity < floor * step:
        pps = min(middle, floor * step ** (2 ** min(beaten - 1, 8)))
    else:
        pps = capacity if capacity < down else max(middle, down)
    rounded = float(f"{pps:.4g}")
    return rounded if floor < rounded < upper.pps and pps > floor else pps


def _capacity(search: Search, outcome: Outcome) -> float:
    """The rate at which the loss would just be allowed, were the workload as fast as in this trial, or 0."""
    busy_s = outcome.seconds + (outcome.drain_s or 0)
    return (outcome.processed_pps or 0) * outcome.seconds / busy_s / (1 - search.loss_pct / 100)


def _closing(search: Search, bracket: _Bracket, wanted: Probe, last: bool) -> Probe:
    """With few trials left, a validated lower bound is worth more than a narrow bracket."""
    lower, long_s = bracket.lower, VALIDATION_FACTOR * search.seconds
    if bracket.upper is None:
        return wanted
    if lower is None:
        return Probe(max(search.min_pps, 0.8 * wanted.pps) if last else wanted.pps, long_s)
    return Probe(wanted.pps if lower.long else lower.pps, long_s)


def _failed(outcomes: Sequence[Outcome]) -> Rate:
    failures = [outcome for outcome in outcomes if outcome.loss_pct is None]
    last = both_ways(failures[-1].pps, _frame_bytes(outcomes))
    explanation = (
        f"No rate: {len(failures)} of {len(outcomes)} trials failed, the last at {last}. "
        "If the load is what breaks them, lower rate_search.max_pps."
    )
    return Rate(None, None, "device", False, len(outcomes), explanation, settled=False)


def _answer(search: Search, outcomes: Sequence[Outcome], bracket: _Bracket, finished: bool) -> Rate:
    lower, upper, trials = bracket.lower, bracket.upper, len(outcomes)
    frame = _frame_bytes(outcomes)
    if lower is None:
        assert upper, "a reading is either held or not"
        if upper.pps > search.min_pps:
            explanation = f"No rate: the {trials} trials ran out before one was held. Raise rate_search.max_trials."
            return Rate(None, upper.pps, "device", False, trials, explanation, settled=False)
        explanation = f"No rate is held: even at {both_ways(upper.pps, frame)} {symptom(search, upper.outcome)}."
        return Rate(0.0, upper.pps, "device", False, trials, explanation)
    offered = lower.outcome.offered_pps or lower.pps
    pps = offered if offered < 0.99 * lower.pps else lower.pps
    allowance = f"at most {search.loss_pct:g}% loss" if search.loss_pct else "no loss"
    held = f"{both_ways(pps, frame)} with {allowance} for {lower.outcome.seconds:g} s"
    limit: Literal["device", "generator", "line"]
    if upper:
        limit = "device"
        explanation = f"Holds {held}; at {both_ways(upper.pps, frame)} {symptom(search, upper.outcome)}."
    elif lower.pps < search.max_pps:
        limit = "generator"
        asked = both_ways(search.max_pps, frame)
        explanation = f"Holds at least {held}: asked for {asked}, the generator could send no more."
    else:
        limit, explanation = "line", f"Holds at least {held}: that is the line's limit, or rate_search.max_pps."
    if not finished:
        open_point = "the bounds were settled" if lower.long else "a long trial validated the lower bound"
        explanation += f" The {trials} trials ran out before {open_point}: raise rate_search.max_trials."
    return Rate(pps, upper.pps if upper else None, limit, lower.long, trials, explanation, settled=finished)


def symptom(search: Search, outcome: Outcome) -> str:
    if outcome.loss_pct is not None and outcome.loss_pct > search.loss_pct:
        return f"it lost {outcome.loss_pct:.3g}%"
    return f"only its buffer kept up, and took {outcome.drain_s:.2f} s to empty"

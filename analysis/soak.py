"""Whether a long run kept what the short trials promised and, if not, when and why it gave way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from factorbench.analysis.metric_kinds import Cause, cause_of, kind_of
from factorbench.analysis.study import Goal, Limit
from factorbench.analysis.worsening import Worsening, pooled_half_width

Slice = Mapping[str, float]
"""A row of `soak.csv`."""

_TAIL = 0.025
_LEAST_SHARE = 0.05
_SLOWER_CLOCK, _SLOWER_WORK = 0.9, 0.75
_LOW_MEMORY_PCT = 5
_IOWAIT_PCT = 15
_GROWN = 1.5


def may_have_grown(metric: str, short: float, long: float) -> bool:
    """Whether the soak's larger value may only be that of a total."""
    return not kind_of(metric).is_level and 0 < _GROWN * short < long


@dataclass(frozen=True)
class Promise:
    """What the short trials gave at the advised levels."""

    metric: str
    goal: Goal
    score: float
    values: Sequence[float] = ()
    least: float = 0
    """The smallest difference that matters, where that is more than a twentieth of the score."""

    def is_broken_by(self, value: float) -> bool:
        """Clearly worse: by more than one more set-up would differ by chance, and by enough to matter."""
        noise = pooled_half_width(self.values, [value], _TAIL) if len(self.values) > 2 else 0
        least = max(_LEAST_SHARE * abs(self.score), self.least)
        return Worsening.between(self.score, value, self.goal).exceeds(max(noise, least))


@dataclass(frozen=True)
class GaveWay:
    at_s: float | None
    cause: Cause
    detail: str


@dataclass(frozen=True)
class Limits:
    """The user's limits, which are those of one short trial, as they bear on a longer one."""

    limits: Sequence[Limit] = ()
    usual: Mapping[str, float] = field(default_factory=dict)
    """The short trials' mean of each metric."""
    stretch: float = 1
    """How many times as long as a short trial the long one is."""

    def broken(self, metrics: Mapping[str, float], at_s: float | None = None) -> GaveWay | None:
        for limit in self.limits:
            if limit.metric in metrics and (breach := self._breach(limit, metrics[limit.metric])):
                return GaveWay(at_s, cause_of(limit.metric), f"It broke a limit: {breach}.")
        return None

    def doubt(self, metrics: Mapping[str, float]) -> str:
        """Why a limit that is not known to be broken is not known to be kept either."""
        for limit in self.limits:
            name = limit.metric
            if name not in metrics:
                if name in self.usual:
                    return f"it gave no number for {name}, which has a limit"
            elif not kind_of(name).is_total and (breach := limit.breach([metrics[name]])):
                return (
                    f"{breach}, but may be a total that grows with the length. "
                    "End its name in _total if it is, and in _max or _mean if not"
                )
        return ""

    def _breach(self, limit: Limit, value: float) -> str | None:
        name, breach = limit.metric, limit.breach([value])
        if self.stretch == 1 or kind_of(name).is_level:
            return breach
        share = value / self.stretch
        # The lengths are not exact, so a total that just meets its limit in each trial must not seem to pass it.
        is_clear = all(limit.breach([share * (1 + slack)]) for slack in (-_LEAST_SHARE, _LEAST_SHARE))
        if kind_of(name).is_total:
            return f"in the length of one trial, {limit.breach([share])}" if is_clear else None
        usual = self.usual.get(name, 0)
        grew_like_a_total = share >= usual / 2 and (not usual or may_have_grown(name, usual, value))
        return None if grew_like_a_total and not is_clear else breach


def _mean(slices: Sequence[Slice], column: str) -> float | None:
    values = [each[column] for each in slices if column in each]
    return fmean(values) if values else None


def last_quarter(slices: Sequence[Slice], column: str) -> float | None:
    """A good mean can hide a collapse near the end, which is what the sensor would go on with."""
    known = [each for each in slices if column in each]
    return _mean(known[-max(3, len(known) // 4) :], column)


def judge(promise: Promise, score: float, slices: Sequence[Slice], column: str) -> GaveWay | None:
    """None if it held. `column` is what the slices call the promised metric."""
    known = [each for each in slices if column in each]
    ending = last_quarter(known, column)
    if not (promise.is_broken_by(score) or (ending is not None and promise.is_broken_by(ending))):
        return None
    bad = [promise.is_broken_by(each[column]) for each in known]
    # The turn that best parts the slices into good ones before and bad ones after.
    turn = min(range(len(bad)), key=lambda at: (not bad[at], sum(bad[:at]) + bad[at:].count(False)), default=0)
    if not any(bad):
        return GaveWay(None, *_cause([], slices))
    return GaveWay(known[turn - 1]["t_s"] if turn else 0.0, *_cause(known[:turn], known[turn:]))


def _cause(before: Sequence[Slice], after: Sequence[Slice]) -> tuple[Cause, str]:
    clocks, heats = (
        (_mean(before, "cpu_mhz"), _mean(after, "cpu_mhz")),
        (_mean(before, "temp_c"), _mean(after, "temp_c")),
    )
    at = f" at {heats[1]:.0f} C" if heats[1] else ""
    if _mean(after, "throttled"):
        return "heat", f"The board slowed itself down{at}."
    if clocks[0] and clocks[1] and clocks[1] < _SLOWER_CLOCK * clocks[0] and (heats[1] or 0) > (heats[0] or 0):
        return "heat", f"The clock fell from {clocks[0]:,.0f} to {clocks[1]:,.0f} MHz{at}."
    if (left := _mean(after, "mem_available_pct")) is not None and left < _LOW_MEMORY_PCT:
        return "memory", f"Only {left:.1f}% of the memory was still available."
    if (waiting := _mean(after, "iowait_pct") or 0) > _IOWAIT_PCT:
        return "disk", f"The CPUs waited for the disk {waiting:.0f}% of the time."
    if not _mean(after, "loss_pct"):
        return "unknown", "Neither heat, memory nor the disk explains it."
    early, late = _mean(before, "processed_pps"), _mean(after, "processed_pps")
    if early and late is not None and late < _SLOWER_WORK * early:
        return "backlog", f"The workload slowed from {early:,.0f} to {late:,.0f} packets a second."
    return "backlog", "Packets came faster than the workload took them, and its buffer filled."

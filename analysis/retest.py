"""Whether a verdict's score still holds: a few fresh set-ups at its advice, against those that gave the score.

Two margins make the three answers honest. The score does not hold when it is shown to be worse by more than the
smaller. It holds when that is not shown, and a worsening by the larger is ruled out. Otherwise the trials cannot tell.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from factorbench.analysis.metric_kinds import LOSS_POINTS, Kind, kind_of
from factorbench.analysis.optimiser.measurements import breaches, measurements, succeeded
from factorbench.analysis.study import BASELINE_CODE, Batch, Setup, Study, Trial
from factorbench.analysis.worsening import Worsening, pooled_half_width

Answer = Literal["holds", "does not hold", "cannot tell"]

_FEWEST, _MOST = 3, 12
_SHARE = 0.1
"""Of the score: what a device may drift by from day to day."""
_RULED_OUT = 3
"""The larger margin, in smaller ones."""
_STRICT, _USUAL = 0.01, 0.05
"""One-sided error rates. An alarm always has the strict one, and so has a pass before the last look."""


@dataclass(frozen=True)
class Finding:
    answer: Answer
    reason: str
    score: float | None = None
    worse_by: tuple[float, float] | None = None
    """One-sided 95% bounds on how much worse the response has become. Negative is better."""


@dataclass(frozen=True)
class Retest:
    study: Study
    """With no factor: the advice is in its controls."""
    reference: tuple[float, ...]
    """The response of each of the run's set-ups at the advice."""
    run_trials: int
    tolerance: float | None = None
    """The user's, in the response's units. It is both margins."""
    offered: float = 0
    """Where the response counts drops: what it would be if every packet were dropped."""

    @property
    def score(self) -> float:
        return fmean(self.reference)

    @property
    def margins(self) -> tuple[float, float]:
        if self.tolerance is not None:
            return self.tolerance, self.tolerance
        least = max(_SHARE * abs(self.score), LOSS_POINTS / 100 * self.offered)
        if kind_of(self.study.response) is Kind.LOSS:
            # A share of what is processed, as for a throughput. A small loss may no more than double.
            least = max(LOSS_POINTS, min(self.score, _SHARE * (100 - self.score)))
        return least, _RULED_OUT * least

    @property
    def looks(self) -> list[int]:
        """After how many set-ups it judges. The last is under a fifth of the run's trials, if that allows three."""
        most = max(_FEWEST, min(_MOST, (self.run_trials - 1) // 5 // self.study.repeats))
        return sorted({_FEWEST, min(2 * _FEWEST, most), most})

    def next_step(self, trials: Sequence[Trial]) -> Batch | None:
        """None once `finding` is final."""
        made = len({trial.setup for trial in trials})
        wanted = next((look for look in self.looks if look > made), None)
        if wanted is None or (made in self.looks and self._judged(trials, is_last=False).answer != "cannot tell"):
            return None
        number = 1 + sum(look <= made for look in self.looks)
        first = 1 + max((trial.setup for trial in trials), default=0)
        numbers = range(first, first + wanted - made)
        setups = (Setup(n, number, "confirm", n, BASELINE_CODE, {}, self.study.repeats) for n in numbers)
        return Batch(tuple(setups), "the advice afresh", (wanted - made) * self.study.repeats)

    def finding(self, trials: Sequence[Trial]) -> Finding:
        return self._judged(trials, is_last=len({trial.setup for trial in trials}) >= self.looks[-1])

    def _judged(self, trials: Sequence[Trial], *, is_last: bool) -> Finding:
        fresh = [each.response for each in measurements(self.study, trials)]
        failed = [trial for trial in trials if not succeeded(trial)]
        blamed = [trial for trial in failed if not trial.blameless]
        reason = Counter(trial.reason for trial in blamed or failed).most_common(1)[0][0] if failed else ""
        failures = f"{len(failed)} of {len(trials)} trials failed: {reason}"
        if len(blamed) >= 2 and 2 * len(blamed) > len(trials):
            return Finding("does not hold", failures)
        if len(fresh) < 2:
            return Finding("cannot tell", failures if failed else "too few trials were made")
        found = self._compared(fresh, is_last=is_last)
        if found.answer == "cannot tell" and is_last and len(fresh) >= 2 * _FEWEST:
            # A rare stall is no change, and the first look would mostly miss it too. The rest must pass strictly.
            *rest, worst = sorted(fresh, reverse=self.study.goal == "maximize")
            if (usual := self._compared(rest, is_last=False)).answer == "holds":
                found = replace(found, answer="holds", reason=f"but for one set-up at {worst:.4g}, {usual.reason}")
        broken = [breach for trial in trials for breach in breaches(self.study, [trial])[:1]]
        if found.answer != "does not hold" and 2 * len(broken) > len(trials) - len(failed):
            return Finding("does not hold", broken[0], found.score, found.worse_by)
        # One failure in several trials is the kind that the run itself retries.
        if found.answer == "holds" and (broken or len(blamed) > is_last):
            doubt = f"in {len(broken)} of {len(trials)} trials, {broken[0]}" if broken else failures
            return Finding("cannot tell", doubt, found.score, found.worse_by)
        return found

    def _compared(self, fresh: Sequence[float], *, is_last: bool) -> Finding:
        score, (least, most) = fmean(fresh), self.margins
        goal = self.study.goal
        mean = Worsening.between(self.score, score, goal)
        strict = Worsening.between(self.score, score, goal, pooled_half_width(self.reference, fresh, _STRICT))
        usual = Worsening.between(self.score, score, goal, pooled_half_width(self.reference, fresh, _USUAL))
        bounds = (usual.low, usual.high)
        if strict.exceeds(least):
            return Finding("does not hold", f"it is worse by more than {least:.3g}", score, bounds)
        # Beyond the smaller margin it passes only as chance, and only when no more set-ups are to come.
        if mean.exceeds(least) and (not is_last or usual.exceeds(0)):
            return Finding("cannot tell", f"it seems worse, but is not shown to be by over {least:.3g}", score, bounds)
        if (usual if is_last else strict).is_within(most):
            return Finding("holds", f"it is not worse by more than {most:.3g}", score, bounds)
        return Finding("cannot tell", f"the trials vary too much to rule out {most:.3g} worse", score, bounds)

"""Picks the next levels from the ANOVA of round 1 and the best means so far. As a script, it also ranks a table."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from factorbench.analysis import anova
from factorbench.analysis.design import designs
from factorbench.analysis.design.space import Points, nearest_levels
from factorbench.analysis.effects.anova_table import figure
from factorbench.analysis.optimiser import bound, edges, least_change, proposals
from factorbench.analysis.optimiser.base import Optimiser, Proposal
from factorbench.analysis.optimiser.best_means import BestMeans
from factorbench.analysis.optimiser.estimates import Estimates, cost_of
from factorbench.analysis.optimiser.measurements import breaches, first_anova, measurements, succeeded
from factorbench.analysis.optimiser.ranking import as_table, conclusion_of, rank
from factorbench.analysis.optimiser.sight import Sight
from factorbench.analysis.optimiser.upcoming import show_next
from factorbench.analysis.study import BASELINE_CODE, Factor, Goal, Level, Levels, Limit, Trial
from factorbench.analysis.tables.script_options import Script, finite, print_json, print_text, table_options
from factorbench.analysis.tables.table_reader import DecimalMark
from factorbench.analysis.tables.trial_table import Request, read_trials
from factorbench.text import paragraph

_LIMIT = re.compile(r"\s*(.+?)\s*(<=|>=)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*")


class Model(Optimiser):
    """Fits one model to all set-ups, and measures where it expects most and again at the best means."""

    OPENS_WITH_CANDIDATE_FROM = 7
    REPEATS_FAILURES_ITSELF = True
    _SPREAD = 8
    _LOUD = 5.0
    """In noise deviations. With a gain this large the task is to find more; with a smaller one, to be sure of it."""
    _CLARITY_IF_ERRATIC = 2.4
    _CHALLENGE_AFTER_ROUND = 4
    _CLIMBED_AFTER = 48
    """Set-ups. From then on, some can be spared to make sure of the gain."""
    _WORTH_A_CHANGE = 0.06
    """As a share of the gain."""

    @cached_property
    def _estimates(self) -> Estimates:
        screening = first_anova(self.study, Sight(self.study, self.trials).sighted)
        effective = {letter for term in screening.significant for letter in term.name}
        return Estimates.of(self.study, self.condition, self.trials, effective)

    @cached_property
    def _best_means(self) -> BestMeans:
        return BestMeans.of(self._estimates)

    @cached_property
    def _incumbent(self) -> Points:
        return least_change.incumbent(self._estimates)

    @cached_property
    def _at_bound(self) -> bool:
        return bound.rounds_since_reached(self._estimates, self._incumbent) is not None

    @cached_property
    def _loud(self) -> bool:
        return least_change.clarity(self._estimates, self._estimates.best) > self._LOUD

    @property
    def _climbing(self) -> bool:
        """Whether every set-up is still needed to reach the nearest peak."""
        return self._loud and len(self._estimates.measured) < self._CLIMBED_AFTER

    @cached_property
    def _finalists(self) -> list[Points]:
        """The most welcome first: the model's pick, then the best mean without its idle changes, and with them."""
        estimates, champion = self._estimates, self._best_means.champion
        pick = bound.vouched_for(estimates, self._incumbent) if self._at_bound else self._incumbent
        return [pick] if champion is None else [pick, least_change.trimmed(estimates, champion), champion]

    @cached_property
    def _winner(self) -> Points:
        estimates, means = self._estimates, self._best_means
        likely = (point for point in self._finalists if estimates.risk(point[None])[0] < 0.5)
        point = next((p for p in likely if not means.outdo(p, self._WORTH_A_CHANGE)), estimates.space.baseline)
        return means.long_shot(point)

    def candidate(self) -> Levels:
        estimates, means = self._estimates, self._best_means
        clear = edges.cleared(estimates, self._winner, estimates.proven)
        too_dear = means.count(clear) and means.outdo(clear, edges.MOST_TO_GIVE_UP)
        return estimates.space.levels(self._winner if too_dear else clear)

    def clarity(self) -> float:
        clarity = least_change.clarity(self._estimates, self._incumbent)
        model = self._estimates.model
        erratic = model.erratic or (len(model.strays) and not (self._climbing or (self._loud and model.rough)))
        return min(clarity, self._CLARITY_IF_ERRATIC) if erratic else clarity

    def mishaps(self) -> float:
        return self._estimates.failing.mishaps if self._estimates.failing else 0.0

    def propose(self, count: int, most: int) -> Sequence[Proposal]:
        estimates, incumbent, number = self._estimates, self._incumbent, self.trials[-1].round
        if bound.is_settled(estimates, incumbent) or proposals.is_exhausted(estimates):
            return []
        rng, at_bound = np.random.default_rng([self.study.seed % 2**64, number]), self._at_bound
        spreading = number == 1 + len(self.study.earlier_confirmations) and bool(estimates.space.movable)
        if at_bound or spreading:
            count = max(count, min(self.OPENS_WITH_CANDIDATE_FROM, most) if at_bound else min(self._SPREAD, most // 3))
            count = min(count + -count % self.study.boards, most)

        picks = [(incumbent, "the best settings so far")] if count >= self.OPENS_WITH_CANDIDATE_FROM else []
        if not (spreading or at_bound or self._climbing):
            picks += [(point, "every gain is judged by the baseline") for point in proposals.unsure_baseline(estimates)]
        if at_bound:
            picks += [
                (p, "less change may do as well") for p in bound.retreats(estimates, incumbent, count - len(picks))
            ]
        elif spreading:
            picks += [(p, "spread over the ranges") for p in proposals.spread(estimates, count - len(picks), rng)]
        elif self._loud:
            taken = {point.tobytes() for point, _ in picks}
            again = {point.tobytes(): point for point in self._to_make_sure_of(last_round=most <= count)}
            fresh = [(point, "one of the best, to be sure") for key, point in again.items() if key not in taken]
            picks += fresh[: max(count - len(picks), 0)]

        rules = proposals.TO_FIND_MORE if self._loud and most > count else proposals.TO_BE_SURE
        chosen = list(proposals.informative(estimates, [point for point, _ in picks], count - len(picks), rules, rng))
        if number >= self._CHALLENGE_AFTER_ROUND:
            chosen = proposals.challenged(estimates, chosen, least_change.doubtful(estimates), rng)
        return [Proposal(estimates.space.levels(point), why) for point, why in (*picks, *chosen)]

    def _to_make_sure_of(self, *, last_round: bool) -> list[Points]:
        """The best mean if it may be a fluke or, after the climb, has one set-up. At last, all that may be advised."""
        means = self._best_means
        flukes = list(filter(means.may_be_a_fluke, means.points[:1]))
        if not last_round:
            return flukes if self._climbing else list(means.points[:1][means.counts[:1] < 2])
        finalists = np.array([edges.cleared(self._estimates, self._winner, self._estimates.space), *self._finalists])
        untried = (sum(self._estimates.tally.at(finalists)) == 0) & (self._estimates.chance(finalists) > 0.25)
        return [*flukes, *finalists[untried], *means.rivals()]


class BestMean(Optimiser):
    """EdgeBench's rule: multiply the high levels of the treatments that survive, until no mean beats the best."""

    _MULTIPLES = (1, 4, 27, 256)

    def candidate(self) -> Levels:
        means = self._means(self.trials)
        return dict(max(means, key=means.__getitem__, default=()))

    def propose(self, count: int, most: int) -> Sequence[Proposal]:
        number = self.trials[-1].round
        if number >= len(self._MULTIPLES):
            return []
        ratio = self._MULTIPLES[number] / self._MULTIPLES[number - 1]
        why = "was significant and beat the baseline" if number == 1 else "beat the best mean so far"
        moved = (
            {factor.name: _multiplied(factor, levels[factor.name], ratio) for factor in self.study.factors}
            for levels in self._survivors(number)
        )
        tried = [trial.levels for trial in self.trials]
        new = [Proposal(levels, f"{why}: high x {self._MULTIPLES[number]}") for levels in moved if levels not in tried]
        replicates = len({t.setup for t in self.trials if t.round == 1 and t.levels == tried[0]})
        return new * max(min(replicates, most // max(len(new), 1)), 1)

    def _survivors(self, number: int) -> list[Levels]:
        if number == 1:
            factors = designs.choices(self.study)
            screening = first_anova(self.study, Sight(self.study, self.trials).sighted)
            codes = anova.surviving_codes(screening, self.study.goal)
            rows = np.array([designs.parse_code(factors, code) for code in codes], dtype=np.int64)
            return list(map(self.completed, designs.Design("", factors, rows).treatments()))
        best = max(self._means([trial for trial in self.trials if trial.round < number]).values(), default=-np.inf)
        last = self._means([trial for trial in self.trials if trial.round == number])
        return [dict(levels) for levels, mean in last.items() if mean > best]

    def _means(self, trials: Sequence[Trial]) -> dict[tuple[tuple[str, Level], ...], float]:
        """Of each treatment that kept the limits, higher being better. The least change comes first, to win ties."""
        groups: dict[tuple[tuple[str, Level], ...], list[Trial]] = {}
        for trial in sorted(filter(succeeded, trials), key=lambda trial: len(trial.code.strip(BASELINE_CODE))):
            groups.setdefault(tuple(trial.levels.items()), []).append(trial)
        return {
            levels: -cost_of(self.study, fmean(each.response for each in measurements(self.study, own)))
            for levels, own in groups.items()
            if not breaches(self.study, own)
        }


def _multiplied(factor: Factor, level: Level, ratio: float) -> Level:
    """Further from the baseline, within the factor's range: a level that is smaller than the baseline is divided."""
    if factor.span is None or factor.condition or level == factor.levels[0]:
        return level
    moved = float(level) * ratio if abs(float(level)) >= abs(float(factor.levels[0])) else float(level) / ratio
    return nearest_levels(factor, [moved])[0]


class _RankOrNext(Script):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--next" in args:
            show_next.main(args, f"{ctx.info_name} --next")
        return super().parse_args(ctx, args)


def _limits(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> list[Limit]:
    limits = []
    for text in texts:
        if not (match := _LIMIT.fullmatch(text)):
            raise click.BadParameter(
                f"{text!r} is not METRIC<=X or METRIC>=X. Quote it for the shell: 'temp_c_max<=80'."
            )
        metric, relation, bound = match.groups()
        limits.append(Limit(metric, max=float(bound)) if relation == "<=" else Limit(metric, min=float(bound)))
    return limits


@click.command(cls=_RankOrNext, context_settings={"help_option_names": ["-h", "--help"]})
@table_options
@click.argument("target", metavar="[TARGET_TO_BEAT]", type=float, callback=finite, required=False)
@click.option("--min-gain", type=click.FloatRange(0), callback=finite, default=0.0, help="The least gain that counts.")
@click.option("--limit", "limits", multiple=True, callback=_limits, metavar="METRIC<=X", help="Or >=. May be repeated.")
def main(
    path: Path,
    response: str,
    target: float | None,
    factors: tuple[str, ...],
    repeats_share_setup: bool,
    goal: Goal,
    maximize: bool,
    alpha: float,
    decimal: DecimalMark | None,
    json_wanted: bool,
    min_gain: float,
    limits: list[Limit],
) -> None:
    """Rank the level combinations in CSV by their mean RESPONSE, against TARGET_TO_BEAT or else the baseline.

    The last line lists the codes whose mean beats it, or is NONE. Put -- before a negative target.

    With a run's HOST_FOLDER/trials.csv and --next [--json], it prints the set-ups that the run makes next, and why.
    """
    goal = "maximize" if maximize else goal
    metrics = tuple(limit.metric for limit in limits)
    table = read_trials(Request(path, response, factors, None, decimal, repeats_share_setup, metrics, all_rounds=True))
    ranking = rank(table.setups, goal, target, min_gain, limits, alpha, table.response)
    against = f"the {'baseline' if target is None else 'target'} of {figure(ranking.reference)}"
    against += f" by {figure(min_gain)} or more" if min_gain else ""
    conclusion = conclusion_of(ranking, against, table.may_share_setups)
    warnings = []
    if len({setup.round for setup in table.setups}) > 1:
        warnings.append("These means pool rounds, with no allowance for drift. The run's verdict.json has that.")
    if json_wanted:
        result = {
            "goal": goal,
            "target": target,
            "reference": ranking.reference,
            "conclusion": conclusion,
            "best": ranking.best and asdict(ranking.best),
            "ranking": [asdict(entry) for entry in ranking.entries],
        }
        print_json(table, result, warnings, ranking.survivors)
        return
    heading = f"Means of {table.response}, {'highest' if goal == 'maximize' else 'lowest'} first"
    body = f"{heading}\n\n{as_table(ranking, alpha)}\n\n{paragraph(conclusion, indent=2)}"
    rule = "the best mean" if ranking.reference is None else f"means that beat {against}, sure or not"
    print_text(table, body, warnings, rule, ranking.survivors)


if __name__ == "__main__":
    main()

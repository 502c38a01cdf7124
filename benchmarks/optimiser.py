"""Runs `factorbench.tune` on simulated devices, with Optuna's TPE beside it, and checks the targets."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import click
import optuna
from simulated_devices import BASELINE, KINDS, TROUBLES, Device, device

import factorbench

TRIALS = 120
GAINS = {"large": (5.0, 12.0), "small": (1.0, 3.0)}
"""The best possible gain, in noise deviations. Only large gains have targets."""


@dataclass(frozen=True)
class Outcome:
    kind: str
    trouble: str
    seed: int
    share: float
    """Of the best possible gain, that the advice truly gets. 0 on a flat device."""
    claimed: float
    """The gain that is reported, less the advice's true gain."""
    seconds: float
    confirmed: bool = False
    covered: bool | None = None
    """Whether the interval holds the candidate's true gain. None with no candidate."""


def ours(simulated: Device, kind: str, seed: int) -> Outcome:
    factors = [
        {"name": f.name, "low": f.levels[0], "high": f.levels[1]} | ({"max": f.span[1]} if f.span else {})
        for f in simulated.factors
    ]
    experiment = {"response": {"metric": "score", "goal": simulated.goal}, "factors": factors, "max_trials": TRIALS}
    start = time.process_time()
    verdict = factorbench.tune(experiment, simulated.measure, seed)
    seconds = time.process_time() - start
    assert simulated.trials <= TRIALS
    covered = None
    if verdict.candidate is not None:
        interval = verdict.gain_interval
        covered = interval is not None and interval[0] <= simulated.gain(verdict.candidate) <= interval[1]
    true = simulated.gain(verdict.best)
    claimed = (verdict.gain or 0) * verdict.gain_confirmed - true
    share = true / (simulated.best_gain or 1)
    return Outcome(kind, simulated.trouble, seed, share, claimed, seconds, verdict.gain_confirmed, covered)


def tpe(simulated: Device, kind: str, seed: int) -> Outcome:
    """Default TPE on log scales, starting from the baseline. Its advice is its best trial."""

    def objective(trial: optuna.Trial) -> float:
        levels = {
            f.name: trial.suggest_int(f.name, int(f.span[0]), int(f.span[1]), log=True)
            if f.span
            else trial.suggest_categorical(f.name, [0, 1])
            for f in simulated.factors
        }
        response = simulated.measure(levels)
        return float("nan") if response is None else response

    start = time.process_time()
    study = optuna.create_study(direction=simulated.goal, sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({factor.name: factor.levels[0] for factor in simulated.factors})
    study.optimize(objective, n_trials=TRIALS)
    seconds = time.process_time() - start
    true = simulated.gain(study.best_params)
    claimed = (study.best_value - BASELINE) * (1 if simulated.goal == "maximize" else -1) - true
    return Outcome(kind, simulated.trouble, seed, true / (simulated.best_gain or 1), claimed, seconds)


def campaigns(method: Callable[[Device, str, int], Outcome], seed: int, gains: str) -> list[Outcome]:
    kinds = [kind for kind in KINDS if kind != "flat" or gains == "large"]
    return [method(device(kind, trouble, seed, GAINS[gains]), kind, seed) for kind in kinds for trouble in TROUBLES]


def percent(values: Sequence[float]) -> str:
    return f"{100 * fmean(values):.1f}%" if values else "-"


def table(own: Sequence[Outcome], peer: Sequence[Outcome]) -> Iterator[str]:
    yield "| devices | campaigns | confirmed | gain got | interval holds | ours on TPE's seeds | TPE | ours overstates | TPE overstates |"  # noqa: E501
    yield "|---" * 9 + "|"
    shared = {outcome.seed for outcome in peer}
    for label in (*KINDS, *TROUBLES, "every gain"):
        mine, theirs = (
            [o for o in outcomes if label == o.kind or (o.kind != "flat" and label in (o.trouble, "every gain"))]
            for outcomes in (own, peer)
        )
        if mine:
            cells = [
                label,
                str(len(mine)),
                percent([o.confirmed for o in mine]),
                percent([o.share for o in mine if o.kind != "flat"]),
                percent([o.covered for o in mine if o.covered is not None]),
                percent([o.share for o in mine if o.kind != "flat" and o.seed in shared]),
                percent([o.share for o in theirs if o.kind != "flat"]),
                *(percent([o.claimed / BASELINE for o in outcomes]) for outcomes in (mine, theirs)),
            ]
            yield f"| {' | '.join(cells)} |"


def targets(own: Sequence[Outcome]) -> Iterator[tuple[str, float, bool]]:
    false = fmean(o.confirmed for o in own if o.kind == "flat")
    yield "flat devices with a confirmed gain, at most 5%", false, false <= 0.05
    share = fmean(o.share for o in own if o.kind != "flat")
    yield "mean share of the true gain, at least 95%", share, share >= 0.95
    cells = {(o.kind, o.trouble) for o in own if o.kind != "flat"}
    worst = min(fmean(o.share for o in own if (o.kind, o.trouble) == cell) for cell in cells)
    yield "the same for the worst kind, clean or troubled, at least 88%", worst, worst >= 0.88
    covered = fmean(o.covered for o in own if o.covered is not None)
    yield "intervals that hold the candidate's true gain, at least 93%", covered, covered >= 0.93


@click.command(help=__doc__)
@click.option("--seeds", default=200, type=click.IntRange(1), show_default=True, help="Per kind and trouble.")
@click.option("--tpe-seeds", default=200, type=click.IntRange(0), show_default=True, help="TPE is slower.")
@click.option("--first-seed", default=10_000, type=click.IntRange(0), show_default=True)
@click.option("--gains", default="large", type=click.Choice(list(GAINS)), show_default=True)
@click.option("--minutes", default=float("inf"), help="Report the seeds that are done after this long.")
def main(seeds: int, tpe_seeds: int, first_seed: int, gains: str, minutes: float) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    deadline = time.monotonic() + 60 * minutes
    own: list[Outcome] = []
    peer: list[Outcome] = []
    for done, seed in enumerate(range(first_seed, first_seed + seeds), 1):
        own += campaigns(ours, seed, gains)
        peer += campaigns(tpe, seed, gains) if done <= tpe_seeds else []
        click.echo(f"\r{done} of {seeds} seeds", err=True, nl=False)
        if time.monotonic() > deadline:
            break
    click.echo(err=True)
    print(*table(own, peer), sep="\n")
    for name, outcomes in (("factorbench", own), ("TPE", peer)):
        if outcomes:
            print(f"{name}: {len(outcomes)} campaigns, {fmean(o.seconds for o in outcomes):.2f} s of CPU each")
    results = list(targets(own)) if gains == "large" else []
    for target, figure, met in results:
        print(f"{'met' if met else 'MISSED'}: {target}: {figure:.1%}")
    sys.exit(not all(met for _, _, met in results))


if __name__ == "__main__":
    main()

"""Runs `factorbench.tune` on measured and simulated systems, beside Optuna's TPE and random search.

LANDSCAPES is a folder of CSV files, each a system measured at every point of a grid (see landscapes.py).
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import fmean

import click
import landscapes
import numpy as np
import optuna
from landscapes import Floats, Landscape
from simulated_devices import CLIFFS, KINDS, NOISE, TROUBLES, Cliff, Device, device, lone_factor
from tabulate import tabulate

import factorbench
from factorbench.analysis.design.budget import allocate
from factorbench.analysis.design.dealing import deal
from factorbench.analysis.optimiser import planner
from factorbench.analysis.optimiser.conclusion import conclude
from factorbench.analysis.study import LETTERS, Batch, Extension, Factor, Study, Trial
from factorbench.analysis.verdict import Verdict

BUDGETS = (60, 120)
LARGE_GAINS, SMALL_GAINS = (5.0, 12.0), (1.0, 3.0)
"""The best possible gain, in noise deviations."""
PEERS = {"TPE": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}

System = Landscape | Device | Cliff
Target = tuple[str, str, bool]
"""What is asked, the figure, and whether it is met."""


def tuned(system: System, seed: int, trials: int = 120) -> Verdict:
    factors = [
        {"name": f.name, "low": f.levels[0], "high": f.levels[1]}
        | ({"min": f.span[0], "max": f.span[1]} if f.span else {})
        for f in system.factors
    ]
    experiment = {"response": {"metric": "score", "goal": system.goal}, "factors": factors, "max_trials": trials}
    verdict = factorbench.tune(experiment, system.measure, seed)
    assert verdict.trials <= trials
    return verdict


def ours(make: Callable[[int], Landscape], seed: int) -> list[float]:
    """The share of the possible gain that the advice truly gets, for each budget."""
    return [(system := make(seed)).gain(tuned(system, seed, trials).best) / system.best_gain for trials in BUDGETS]


def peer(name: str, make: Callable[[int], Landscape], seed: int) -> list[float]:
    """The same for a default sampler on log scales, starting from the baseline. Its advice is its best trial."""
    system = make(seed)

    def level(trial: optuna.Trial, factor: Factor) -> float:
        if factor.span is None:
            return float(trial.suggest_categorical(factor.name, factor.levels) or 0)
        suggest = trial.suggest_int if isinstance(factor.span[0], int) else trial.suggest_float
        return suggest(factor.name, *factor.span, log=factor.span[0] > 0)  # type: ignore[arg-type]

    study = optuna.create_study(direction=system.goal, sampler=PEERS[name](seed=seed))
    study.enqueue_trial({factor.name: factor.levels[0] for factor in system.factors})
    study.optimize(lambda trial: system.measure({f.name: level(trial, f) for f in system.factors}), max(BUDGETS))
    pick = max if system.goal == "maximize" else min
    best = [pick(study.trials[:trials], key=lambda trial: trial.value or 0.0) for trials in BUDGETS]
    return [system.gain(trial.params) / system.best_gain for trial in best]


def compared(systems: dict[str, Callable[[int], Landscape]], seeds: range, peers: Sequence[str]) -> Floats:
    """Prints each method's share of the gain on each system. Returns our means, by budget and seed."""
    methods = {"factorbench": ours} | {name: partial(peer, name) for name in peers}
    shares = np.array([[[run(make, seed) for seed in seeds] for run in methods.values()] for make in systems.values()])
    by_seed = np.vstack([shares, shares.mean(axis=0, keepdims=True)]).transpose(0, 3, 1, 2)
    headers = [f"{name}, {trials}" for trials in BUDGETS for name in methods]
    rows = [[with_error(cell) for cell in row.reshape(-1, len(seeds))] for row in by_seed]
    print(tabulate(rows, headers, "github", showindex=[*systems, "mean"]), end="\n\n", flush=True)
    return np.asarray(by_seed[-1, :, 0])


def with_error(values: Sequence[float]) -> str:
    """The mean and its standard error."""
    return f"{fmean(values):.1%} ± {100 * np.std(values) / max(len(values) - 1, 1) ** 0.5:.1f}"


def at_least(what: str, values: Sequence[float], bar: float) -> Target:
    return f"{what}: at least {bar:.1%}", f"{with_error(values)} (n = {len(values)})", fmean(values) >= bar


def at_most(what: str, values: Sequence[float], bar: float) -> Target:
    return f"{what}: at most {bar:.1%}", f"{with_error(values)} (n = {len(values)})", fmean(values) <= bar


def devices(kinds: Sequence[str], gains: tuple[float, float], seeds: range) -> Iterator[tuple[Device, int]]:
    """Eight for each seed: of these kinds in turn, clean and troubled."""
    for seed in (4 * each + turn for each in seeds for turn in range(4)):
        yield from ((device(kinds[seed % len(kinds)], trouble, seed, gains), seed) for trouble in TROUBLES)


def intervals(where: str, runs: Sequence[tuple[Device, Verdict]]) -> Target:
    held = [
        verdict.gain_interval is not None
        and verdict.gain_interval[0] <= each.gain(verdict.candidate) <= verdict.gain_interval[1]
        for each, verdict in runs
        if verdict.candidate is not None
    ]
    return at_least(f"intervals that hold the true gain, {where}", held, 0.93)


def on_gains(gains: tuple[float, float], bar: float, seeds: range) -> Iterator[Target]:
    runs = [(each, tuned(each, seed)) for each, seed in devices(KINDS[1:], gains, seeds)]
    name = "gains of {:g} to {:g} times the noise".format(*gains)
    for trouble in TROUBLES:
        own = [(each, verdict) for each, verdict in runs if each.trouble == trouble]
        share = with_error([each.gain(verdict.best) / each.best_gain for each, verdict in own])
        idle = with_error([has_idle_factor(each, verdict) for each, verdict in own])
        print(f"{name}, {trouble}: share {share}, advice with an idle factor {idle}")
    yield at_least(f"share of {name}", [each.gain(verdict.best) / each.best_gain for each, verdict in runs], bar)
    yield intervals(f"at {name}", runs)


def on_flat(seeds: range) -> Iterator[Target]:
    runs = [(each, tuned(each, seed)) for each, seed in devices(KINDS[:1], LARGE_GAINS, seeds)]
    yield at_most("flat devices with a confirmed gain", [verdict.gain_confirmed for _, verdict in runs], 0.025)
    yield intervals("on flat devices", runs)


def has_idle_factor(system: Device, verdict: Verdict) -> bool:
    advised = system.gain(verdict.best)
    return any(
        verdict.best[name] != level and system.gain({**verdict.best, name: level}) == advised
        for name, level in verdict.baseline_levels.items()
    )


def on_advice(seeds: range) -> Iterator[Target]:
    lone = [(lone_factor(seed), seed) for seed in range(6 * seeds.start, 6 * seeds.stop)]
    idle = [has_idle_factor(each, tuned(each, seed)) for each, seed in lone]
    yield at_most("advice with an idle factor, beside one that gains 3 times the noise", idle, 0.08)
    cliffs = [(Cliff(form, np.random.default_rng([seed, n])), seed) for seed in seeds for n, form in enumerate(CLIFFS)]
    falls = [cliff.fall_chance(tuned(cliff, seed).best) for cliff, seed in cliffs]
    yield at_most("fresh set-ups of the advice that fall off a wavering cliff", falls, 0.02)


def continued(study: Study, system: Device, offsets: Mapping[str, float], trials: list[Trial]) -> Verdict:
    """Adds trials until there is a verdict, on boards that differ by these offsets."""
    budget, confirmed = allocate(study), False
    while not confirmed and (plan := planner.plan_round(study, budget, trials)):
        while batch := planner.still_open(study, budget, plan, trials):
            for side_by_side in zip_longest(*deal(batch.setups, trials, list(offsets)).values()):
                for board, s in zip(offsets, side_by_side, strict=True):
                    if s:
                        response = None if (value := system.measure(s.levels)) is None else value + offsets[board]
                        block = list(offsets).index(board) + 1 if study.boards > 1 else s.block
                        trials.append(Trial(s.number, s.round, block, s.code, s.levels, response, sensor=board))
        confirmed = plan.phase == "confirm"
    return conclude(study, budget, trials, confirmed=confirmed)


def on_pools(seeds: range) -> Iterator[Target]:
    """Four boards whose offsets have a standard deviation of four times the noise, in 60 trials."""

    def pooled(system: Device, seed: int, boards: int = 4) -> Verdict:
        offsets = np.random.default_rng(seed).normal(0, 4 * NOISE * (boards > 1), boards)
        study = Study(system.factors, "score", system.goal, max_trials=60, seed=seed, boards=boards)
        return continued(study, system, {f"board{n}": float(offset) for n, offset in enumerate(offsets)}, [])

    flat = [(each, pooled(each, seed)) for each, seed in devices(KINDS[:1], LARGE_GAINS, seeds)]
    yield at_most("flat pools with a confirmed gain", [verdict.gain_confirmed for _, verdict in flat], 0.025)
    for boards in (1, 4):
        runs = [(each, pooled(each, seed, boards)) for each, seed in devices(KINDS[1:], LARGE_GAINS, seeds[::3])]
        shares = [each.gain(verdict.best) / each.best_gain for each, verdict in runs]
        print(f"share of large gains in 60 trials, on {boards} of the boards: {with_error(shares)} (n = {len(shares)})")
    yield intervals("in pools", flat + runs)


def on_extensions(seeds: range) -> Iterator[Target]:
    """30 trials, then 20 more up to three times, until a gain shows."""
    gains = []
    for each, seed in devices(KINDS[:1], LARGE_GAINS, seeds):
        study = Study(each.factors, "score", each.goal, max_trials=30, seed=seed)
        trials: list[Trial] = []
        while not (verdict := continued(study, each, {"": 0}, trials)).gain_confirmed and len(study.extensions) < 3:
            extension = Extension(20, len(trials), trials[-1].round, verdict.rounds[-1].phase == "confirm")
            study = replace(study, extensions=(*study.extensions, extension))
        gains.append(verdict.gain_confirmed)
    yield at_most("flat devices with a confirmed gain, extended three times", gains, 0.05)


def on_planning() -> Iterator[Target]:
    factors = tuple(Factor(letter, letter, (64, 256), (64, 65536)) for letter in LETTERS[:10])
    for budget, bar in ((120, 1), (2000, 3)):
        study, rng, slowest = Study(factors, "y", "maximize", max_trials=budget), np.random.default_rng(0), 0.0
        trials: list[Trial] = []
        while True:
            start = time.process_time()
            step = planner.next_step(study, trials)
            slowest = max(slowest, time.process_time() - start)
            if not isinstance(step, Batch):
                break
            for s in step.setups:
                response = 100 + np.sin(np.log([float(x) for x in s.levels.values()])).sum() + rng.normal()
                trials.append(Trial(s.number, s.round, s.block, s.code, s.levels, response))
        what = f"CPU time of the slowest plan, 10 factors and {budget:,} trials: under {bar} s"
        yield what, f"{slowest:.2f} s ({len(trials):,} trials made)", slowest < bar


SIMULATED: dict[str, Callable[[range], Iterator[Target]]] = {
    "large": partial(on_gains, LARGE_GAINS, 0.975),
    "small": partial(on_gains, SMALL_GAINS, 0.8),
    "flat": on_flat,
    "advice": on_advice,
    "pools": on_pools,
    "extensions": on_extensions,
    "planning": lambda _: on_planning(),
}
PARTS = ("measured", "families", "held-out", *SIMULATED)


@click.command(help=__doc__)
@click.argument(
    "folder", metavar="[LANDSCAPES]", type=click.Path(True, file_okay=False, path_type=Path), required=False
)
@click.option("--seeds", default=20, type=click.IntRange(1), show_default=True, help="For each system or kind.")
@click.option("--first-seed", default=20_000, type=click.IntRange(0), show_default=True)
@click.option("--part", "parts", multiple=True, default=PARTS, type=click.Choice(PARTS), help="By default all.")
@click.option("--no-tpe", is_flag=True, help="Leave out TPE, which takes most of the time.")
def main(folder: Path | None, seeds: int, first_seed: int, parts: Sequence[str], no_tpe: bool) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    used, peers = range(first_seed, first_seed + seeds), list(PEERS)[no_tpe:]
    targets: list[Target] = []
    if folder and "measured" in parts:
        if not (paths := sorted(folder.glob("*.csv"))):
            raise click.BadParameter(f"{folder} holds no CSV file.", param_hint="LANDSCAPES")
        shares = compared({path.stem: partial(landscapes.measured, path) for path in paths}, used, peers)
        for trials, own, bar in zip(BUDGETS, shares, (0.9, 0.955), strict=True):
            targets.append(at_least(f"share of the gain on measured systems in {trials} trials", own, bar))
    for part in filter(parts.__contains__, ("families", "held-out")):
        families = [name for name in landscapes.FAMILIES if (name in landscapes.HELD_OUT) == (part == "held-out")]
        compared({family: partial(landscapes.simulated, family) for family in families}, used, peers)
    for part in filter(SIMULATED.__contains__, parts):
        targets += SIMULATED[part](used)
    for what, figure, met in targets:
        print(f"{'met' if met else 'MISSED'}: {what}: {figure}")
    sys.exit(not all(met for _, _, met in targets))


if __name__ == "__main__":
    main()

"""Runs `factorbench.tune` on measured and simulated systems, beside Optuna's samplers.

LANDSCAPES is a folder of CSV files, each a system measured at every point of a grid (see landscapes.py).
TPE and random search always run. GPSampler joins them where torch is installed, and takes up to a minute for a run.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Self

import click
import failing_devices
import landscapes
import numpy as np
import peers
from failing_devices import FailingDevice
from landscapes import Floats, Landscape
from simulated_devices import CLIFFS, KINDS, NOISE, TROUBLES, Cliff, Device, device, lone_factor
from tabulate import tabulate

import factorbench
from factorbench.analysis.design.budget import allocate
from factorbench.analysis.design.dealing import deal
from factorbench.analysis.optimiser import planner
from factorbench.analysis.optimiser.conclusion import conclude
from factorbench.analysis.study import LETTERS, Batch, Extension, Factor, Levels, Study, Trial
from factorbench.analysis.verdict import Verdict

BUDGETS = (60, 120)
LARGE_GAINS, SMALL_GAINS = (5.0, 12.0), (1.0, 3.0)
"""The best possible gain, in noise deviations."""

System = Landscape | FailingDevice | Device | Cliff
Maker = Callable[[int], Landscape | FailingDevice]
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


@dataclass(frozen=True)
class Scores:
    """Of each method's advice, by system, method, budget and seed. factorbench is the first method."""

    systems: list[str]
    methods: list[str]
    budgets: Sequence[int]
    shares: Floats
    """Of the possible gain."""
    falls: Floats
    """The chance that a fresh set-up fails."""

    @classmethod
    def of(cls, systems: Mapping[str, Maker], seeds: range, rivals: Sequence[str], budgets: Sequence[int]) -> Self:
        methods = ["factorbench", *rivals]
        cells = [
            [[_scored(method, make, seed, budgets) for seed in seeds] for method in methods]
            for make in systems.values()
        ]
        return cls(list(systems), methods, budgets, *np.array(cells).transpose(4, 0, 1, 3, 2))

    def show(self) -> None:
        by_seed = np.vstack([self.shares, self.shares.mean(axis=0, keepdims=True)]).transpose(0, 2, 1, 3)
        headers = [f"{name}, {trials}" for trials in self.budgets for name in self.methods]
        rows = [[with_error(cell) for cell in row.reshape(len(headers), -1)] for row in by_seed]
        rows.append([f"{share:.1%}" for share in self.falls.mean(axis=(0, 3)).T.ravel()])
        labels = [*self.systems, "mean", "set-ups of the advice that fail"]
        print(tabulate(rows, headers, "github", showindex=labels), end="\n\n", flush=True)

    def at_least(self, where: str, bars: Mapping[int, float]) -> Iterator[Target]:
        for trials, shares in zip(self.budgets, self.shares[:, 0].mean(axis=0), strict=True):
            if trials in bars:
                yield at_least(f"share of the gain on {where} in {trials} trials", shares, bars[trials])

    def no_less_than_tpe(self, where: str) -> Iterator[Target]:
        if "TPE" in self.methods:
            theirs = self.shares[:, self.methods.index("TPE")].mean(axis=(0, 2))
            yield from self.at_least(f"{where}, against TPE's,", dict(zip(self.budgets, theirs, strict=True)))

    def safe(self, where: str, bar: float) -> Target:
        return at_most(f"fresh set-ups of the advice that fail, on {where}", list(self.falls[:, 0].ravel()), bar)


def _scored(method: str, make: Maker, seed: int, budgets: Sequence[int]) -> list[tuple[float, float]]:
    """For each budget, the share of the possible gain that the advice truly gets, and its chance of failing."""
    system = make(seed)
    if method == "factorbench":
        advice: Sequence[Levels] = [tuned(make(seed), seed, trials).best for trials in budgets]
    else:
        advice = peers.advice(method, system, seed, budgets)
    return [(system.gain(levels) / system.best_gain, system.fall_chance(levels)) for levels in advice]


def compared(part: str, folder: Path | None, scored: Callable[[Mapping[str, Maker]], Scores]) -> Iterator[Target]:
    """The parts in which the peers run too."""

    def shown(systems: Mapping[str, Maker]) -> Scores:
        (scores := scored(systems)).show()
        return scores

    def failing(names: Iterable[str]) -> dict[str, Maker]:
        return {name: partial(failing_devices.failing, name) for name in names}

    def simulated(names: Iterable[str]) -> dict[str, Maker]:
        return {name: partial(landscapes.simulated, name) for name in names}

    if part in ("measured", "measured-failing"):
        paths = sorted(folder.glob("*.csv")) if folder else []
        paths = [path for path in paths if landscapes.measured(path, 0).is_complete == (part == "measured")]
        if paths:
            scores = shown({path.stem: partial(landscapes.measured, path) for path in paths})
            if part == "measured":
                yield from scores.at_least("measured systems", {60: 0.9, 120: 0.933})
            else:
                yield from scores.at_least("measured systems that fail", {60: 0.75})
                yield scores.safe("measured systems", 0)
    elif part == "memory":
        scores = shown(failing(failing_devices.BUDGETS))
        yield from scores.at_least("memory budgets", {60: 0.9})
        yield scores.safe("memory budgets", 0)
    elif part == "failing":
        others = (*failing_devices.BUDGETS, *failing_devices.HELD_OUT)
        yield shown(failing(n for n in failing_devices.FAMILIES if n not in others)).safe("other devices", 0.02)
    elif part == "families":
        shown(simulated(name for name in landscapes.FAMILIES if name not in landscapes.HELD_OUT))
    elif part == "held-out":
        scores = shown(failing(failing_devices.HELD_OUT) | simulated(landscapes.HELD_OUT))
        yield from scores.no_less_than_tpe("held-out families")
        yield scores.safe("held-out families", 0)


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


def on_gains(gains: tuple[float, float], seeds: range) -> Iterator[Target]:
    runs = [(each, tuned(each, seed)) for each, seed in devices(KINDS[1:], gains, seeds)]
    name = "gains of {:g} to {:g} times the noise".format(*gains)
    for trouble in TROUBLES:
        own = [(each, verdict) for each, verdict in runs if each.trouble == trouble]
        share = with_error([each.gain(verdict.best) / each.best_gain for each, verdict in own])
        idle = with_error([has_idle_factor(each, verdict) for each, verdict in own])
        print(f"{name}, {trouble}: share {share}, advice with an idle factor {idle}")
    print(f"{name}: share {with_error([each.gain(verdict.best) / each.best_gain for each, verdict in runs])}")
    yield at_most(f"advice with an idle factor, at {name}", [has_idle_factor(*run) for run in runs], 0.08)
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


def on_cliffs(seeds: range) -> Iterator[Target]:
    for soft in (False, True):
        cliffs = [
            (Cliff(form, np.random.default_rng([seed, n]), soft=soft), seed)
            for seed in seeds
            for n, form in enumerate(CLIFFS)
        ]
        advised = [(cliff, tuned(cliff, seed).best) for cliff, seed in cliffs]
        edge = "soft" if soft else "sharp"
        shares = with_error([cliff.gain(best) / cliff.best_gain for cliff, best in advised])
        print(f"share of the gain at the very edge of a {edge} cliff: {shares}")
        falls = [cliff.fall_chance(best) for cliff, best in advised]
        yield at_most(f"fresh set-ups of the advice that fall off a {edge} cliff", falls, 0.02)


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
    for budget, bar in ((120, 2), (2000, 5)):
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
                fits = sum(map(float, s.levels.values())) < 100_000
                trials.append(Trial(s.number, s.round, s.block, s.code, s.levels, response if fits else None))
        what = f"CPU time of the slowest plan, 10 factors and {budget:,} trials: under {bar} s"
        yield what, f"{slowest:.2f} s ({len(trials):,} trials made)", slowest < bar


SIMULATED: dict[str, Callable[[range], Iterator[Target]]] = {
    "large": partial(on_gains, LARGE_GAINS),
    "small": partial(on_gains, SMALL_GAINS),
    "flat": on_flat,
    "advice": on_advice,
    "cliffs": on_cliffs,
    "pools": on_pools,
    "extensions": on_extensions,
    "planning": lambda _: on_planning(),
}
COMPARED = ("measured", "measured-failing", "memory", "failing", "families", "held-out")
PARTS = (*COMPARED, *SIMULATED)


@click.command(help=__doc__)
@click.argument(
    "folder", metavar="[LANDSCAPES]", type=click.Path(True, file_okay=False, path_type=Path), required=False
)
@click.option("--seeds", default=20, type=click.IntRange(1), show_default=True, help="For each system or kind.")
@click.option("--first-seed", default=40_000, type=click.IntRange(0), show_default=True)
@click.option("--part", "parts", multiple=True, default=PARTS, type=click.Choice(PARTS), help="By default all.")
@click.option(
    "--peer", "rivals", multiple=True, type=click.Choice(list(peers.SAMPLERS)), help="By default all at hand."
)
@click.option("--trials", "budgets", multiple=True, default=BUDGETS, type=click.IntRange(30), help="Beside the peers.")
def main(
    folder: Path | None,
    seeds: int,
    first_seed: int,
    parts: Sequence[str],
    rivals: Sequence[str],
    budgets: Sequence[int],
) -> None:
    if folder and not any(folder.glob("*.csv")):
        raise click.BadParameter(f"{folder} holds no CSV file.", param_hint="LANDSCAPES")
    if not {*rivals} <= {*peers.installed()}:
        raise click.BadParameter("GP needs torch. Install it with: pip install torch", param_hint="--peer")
    used = range(first_seed, first_seed + seeds)
    scored = partial(Scores.of, seeds=used, rivals=rivals or peers.installed(), budgets=budgets)
    targets: list[Target] = []
    for part in filter(COMPARED.__contains__, parts):
        targets += compared(part, folder, scored)
    for part in filter(SIMULATED.__contains__, parts):
        targets += SIMULATED[part](used)
    for what, figure, met in targets:
        print(f"{'met' if met else 'MISSED'}: {what}: {figure}")
    sys.exit(not all(met for _, _, met in targets))


if __name__ == "__main__":
    main()

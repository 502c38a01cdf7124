"""Optuna's samplers on the benchmark's systems, with their default settings. Their advice is their best trial."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec

import optuna
from failing_devices import FailingDevice
from landscapes import Landscape

from factorbench.analysis.study import Factor, Levels

SAMPLERS = {"TPE": optuna.samplers.TPESampler, "GP": optuna.samplers.GPSampler, "random": optuna.samplers.RandomSampler}


def installed() -> list[str]:
    """GPSampler needs torch, which is too large to install with the tests."""
    return [name for name in SAMPLERS if name != "GP" or find_spec("torch")]


def advice(name: str, system: Landscape | FailingDevice, seed: int, budgets: Sequence[int]) -> list[Levels]:
    """After each budget. It starts from the baseline, searches on log scales, and is told 0 for a failed trial."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(direction=system.goal, sampler=SAMPLERS[name](seed=seed))
    study.enqueue_trial({factor.name: factor.levels[0] for factor in system.factors})
    study.optimize(lambda trial: system.measure({f.name: _level(trial, f) for f in system.factors}) or 0, max(budgets))
    pick = max if system.goal == "maximize" else min
    return [pick(study.trials[:trials], key=lambda trial: trial.value or 0.0).params for trials in budgets]


def _level(trial: optuna.Trial, factor: Factor) -> float:
    if factor.span is None:
        return float(trial.suggest_categorical(factor.name, factor.levels) or 0)
    suggest = trial.suggest_int if isinstance(factor.span[0], int) else trial.suggest_float
    return suggest(factor.name, *factor.span, log=factor.span[0] > 0)  # type: ignore[arg-type]

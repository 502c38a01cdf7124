"""How long a study's trials take, if it needs all that its budget allows."""

from factorbench.analysis.design.budget import Budget


def seconds(budget: Budget, trial_s: float, setup_s: float, closing_s: float) -> float:
    """`closing_s` is what follows the confirmation, for each condition."""
    return budget.trials * (trial_s + setup_s / budget.repeats) + closing_s * budget.conditions


def in_words(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} hours"
    minutes = max(round(seconds / 60), 1)
    return f"{seconds / 3600:.2f} hours ({minutes} {'minute' if minutes == 1 else 'minutes'})"

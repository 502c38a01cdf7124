"""The experiment as results may keep it, and the places in it where a secret cannot stand."""

import re
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from factorbench.experiment.schema import Experiment
from factorbench.experiment.secret_names import is_secret_name
from factorbench.experiment.secrets import SHORTEST
from factorbench.experiment.withheld import Place, Withheld, at, holds_mask, title
from factorbench.fields import STORED
from factorbench.workloads.base import Site

COMMANDS = (*(("workload", key) for key in ("run", "collect", "before_stop")), ("traffic", "run"), ("meter", "run"))
"""Results keep these as they were typed wherever a template in them might give a secret."""

_MEND = "Use it in a command or as a control's value."


def replaced(values: dict[str, Any], others: Mapping[Place, Any]) -> dict[str, Any]:
    """Changes `values`. A place that they lack is passed over."""
    for place, other in others.items():
        if at(values, place) is not None:
            at(values, place[:-1])[place[-1]] = other
    return values


def misplaced(experiment: Experiment, withheld: Mapping[Place, Withheld]) -> Iterator[str]:
    """A mistake for each secret that would be written to the results, or be shown by `ps`."""
    for index, factor in enumerate(experiment.factors):
        # Also a level that was read from the device, which must never pass for a template to fill in.
        if any(map(holds_mask, factor.screened)):
            yield f"factors[{index}] ({factor.name}): a level holds the mask of a secret. Give other levels."
    for place, secret in withheld.items():
        if not can_be_withheld(experiment, place, secret):
            yield (
                f"{title(place)}: it comes from a secret, or changes each time it is filled in, and the results must "
                f"state it. {_MEND}"
            )
        elif place not in COMMANDS and _is_an_argument(experiment, secret):
            yield f"{title(place)}: it holds a secret, which `ps` would show in the workload's arguments. {_MEND}"


def can_be_withheld(experiment: Experiment, place: Place, secret: Withheld) -> bool:
    values = experiment.model_dump(mode="json", exclude_unset=True)
    allowed = {
        "workload": len(place) > 1,
        "controls": place[-1] in ("value", "reload") or place[-2:-1] == ("levels",),
        "traffic": is_secret_name(str(place[-1])),
    }
    if at(values, place) is None or not (place in COMMANDS or allowed.get(str(place[0]))):
        return False
    try:
        Experiment.model_validate(replaced(values, {place: secret.stored}), context=STORED).workload_variants()
    except ValidationError:
        return False
    return True


def _is_an_argument(experiment: Experiment, secret: Withheld) -> bool:
    # A workload whose job cannot be made is refused when the run starts.
    with suppress(OSError, ValueError):
        jobs = (workload.job(Site("", "/", "/", "/", {})) for workload in experiment.workload_variants())
        arguments = [word for job in jobs if job and not job.is_shell for word in job.argv]
        return len(text := str(secret.value)) >= SHORTEST and any(text in word for word in arguments)
    return False


def reveals_nothing(template: str, variables: Mapping[str, Any], known: Set[str]) -> bool:
    """Whether it is made only of numbers, switches and the `known` variables, which the results hold anyway."""
    words = set(re.findall(r"\w+", " ".join(re.findall(r"\{[{%].*?[%}]\}", template, re.DOTALL))))
    return not words & {"lookup", "query", "q", "vars", "hostvars"} and all(
        re.fullmatch(r"(?i)[-+]?[\d.]{1,9}|true|false|yes|no|none", text := str(variables[word]))
        or (word in known and reveals_nothing(text, variables, known - {word}))
        for word in words & variables.keys()
    )

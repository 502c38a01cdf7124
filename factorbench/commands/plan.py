"""`factorbench plan`: check an experiment and say what it would run."""

import json
from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING, Any

import click

from factorbench.analysis.optimiser.preview import describe
from factorbench.commands import configuration, definitions
from factorbench.commands.invocation import Invocation, inventory_options, results_dir_option, vars_file_argument
from factorbench.errors import FactorbenchError
from factorbench.experiment import json_schema, reference
from factorbench.experiment.parsing import study_of
from factorbench.results.durations import Durations, Overheads

if TYPE_CHECKING:
    from factorbench.experiment.loading import Definition


def _positive(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not (isfinite(value) and value > 0):
        raise click.BadParameter(f"{value:g} is not a number above 0.")
    return value


@click.command()
@vars_file_argument
@inventory_options
@results_dir_option
@click.option(
    "--noise",
    type=float,
    callback=_positive,
    metavar="SD",
    help="The response's standard deviation between set-ups. Adds the smallest effect that can be detected.",
)
@click.option("--seconds-per-trial", type=float, callback=_positive, metavar="S", help="A trial's length, all in all.")
@click.option("--list", "listing", is_flag=True, help="Print every key, option and metric instead.")
@click.option("--schema", is_flag=True, help="Print the experiment file's JSON Schema instead.")
def plan(noise: float | None, seconds_per_trial: float | None, listing: bool, schema: bool, **options: Any) -> None:
    """Check an experiment, and show its design, trials and hours. Touches no device.

    VARS_FILE is the experiment, by default the vars.yml beside the inventory.

    \b
    Examples:
      factorbench plan                                  inventory.yml and vars.yml of this folder
      factorbench plan suricata.yml -e full=true -l rpi
      factorbench plan --noise 1.5                      how small an effect would show?
      factorbench plan --list | grep -i drop
    """
    if listing or schema:
        click.echo(json.dumps(json_schema.build(), indent=2) if schema else reference.plain_text())
        for message in reference.broken_kinds():
            click.echo(f"Warning: {message}", err=True)
        return
    invocation = Invocation(**options).with_inventory_found()
    wired = bool(invocation.inventories) or configuration.names_inventory()
    hosts_of: dict[str, list[str]] = {}
    warnings: list[str] = []
    with definitions.of_sensors(invocation, with_inventory=wired) as sensors:
        for definition in sensors:
            outlook = "\n".join(_outlook(definition, wired, noise, seconds_per_trial))
            hosts_of.setdefault(outlook, []).append(definition.host)
            warnings += definition.warnings()
    if not wired:
        warnings.append("There is no inventory, so the sensors' wiring was not checked. Name one with -i.")
    for warning in dict.fromkeys(warnings):
        click.echo(f"Warning: {warning}", err=True)
    click.echo("\n\n".join(f"== {', '.join(hosts)}\n{text}" if wired else text for text, hosts in hosts_of.items()))


def _closing_searches(kind: str, probes: int) -> str:
    return f"It includes two {kind} searches, for the baseline and the winner, of up to {probes} probes each."


def _outlook(definition: "Definition", wired: bool, noise: float | None, seconds: float | None) -> Iterator[str]:
    from factorbench.experiment.knobs import UNMEASURED  # Not before Ansible is configured.
    from factorbench.run.preflight import opening

    if wired:
        opening.load(definition, holder="plan")
    else:
        definition.read()
    loaded = definition.load()
    experiment = loaded.experiment
    left_out = [factor.name for factor in experiment.factors if wired and factor.hosts in loaded.absent]
    if left_out and len(left_out) == len(experiment.factors):
        raise FactorbenchError(f"{definition.host}: 'hosts' gives it no factor. Leave it out with -l.")
    overheads = Overheads.of_newest_run(definition.results_dir, definition.host, experiment)
    expected = Durations.expected(experiment, overheads)
    trial_s, study = seconds or expected.trial_s, study_of(experiment, [*left_out, *loaded.left_out])
    yield describe(study, trial_s, expected.setup_s, noise, expected.closing_s)
    assumed = f"{expected.setup_s:.4g} s a set-up and {trial_s:.4g} s a trial"
    yield f"\nThe time assumes {assumed}, which --seconds-per-trial sets."
    if overheads.measured_in:
        yield f"That rests on the trials in {overheads.measured_in}."
    elif experiment.workload.most_rules:
        yield "The time to load the rules is not included, since no run on this sensor has measured it yet."
    if experiment.rate_search and not experiment.response_is_searched:
        yield _closing_searches("rate", experiment.rate_search.max_trials)
    if experiment.searches_rules:
        yield _closing_searches("rule", experiment.search_options.max_trials)
    yield from (f"'{name}' is left out: {why}." for name, why in loaded.left_out.items())
    if unread := [
        f.name for f in experiment.factors if f.lacks_baseline and f.name not in (*left_out, *loaded.left_out)
    ]:
        yield f"The baseline of {', '.join(unread)} is read from the sensor when the run starts."
        yield "The levels and ranges shown for them are stand-ins, and the run's may differ."
    if left_out:
        yield f"Left out by 'hosts': {', '.join(left_out)}."
    for name, value in UNMEASURED.items():
        if name in definition.template_words():
            yield f"{name} is measured when the run starts. Here {value:,} stands in."

"""`factorbench demo`: an experiment in a virtual lab that lasts as long as the run."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click
import yaml

from factorbench import lab
from factorbench.commands import definitions, shipped
from factorbench.commands.invocation import (
    Invocation,
    example_option,
    extra_vars_option,
    results_dir_option,
    verbose_option,
)
from factorbench.commands.playbooks import interrupt_on_any_stop_signal, play
from factorbench.errors import FactorbenchError
from factorbench.lab import inventory, programs, search_index
from factorbench.lab.layout import Layout

if TYPE_CHECKING:
    from factorbench.experiment.schema import Experiment

_BOARD_METRICS = ("power_", "energy_", "temp_")


@click.command(epilog=f"The examples: {', '.join(shipped.EXAMPLES)}.")
@example_option
@extra_vars_option
@results_dir_option
@verbose_option
def demo(example: str | None, results_dir: Path | None, **options: Any) -> None:
    """Run an experiment on virtual sensors, from start to verdict. Needs root.

    The lab is built for this run and removed after it. A lab from `factorbench lab up` is left alone.

    \b
    Examples:
      sudo factorbench demo
      sudo factorbench demo --example suricata
      sudo factorbench demo --example dropper -e congestion=reno --results-dir /tmp/results
    """
    name = f"demo-{os.getpid()}"
    invocation = Invocation(shipped.experiment_file(example), results_dir=results_dir or Path("results"), **options)
    experiment, routed = _preview(invocation, name)
    for metric in (experiment.response.metric, experiment.response.per or ""):
        if metric.startswith(_BOARD_METRICS) and not experiment.meter:
            raise FactorbenchError(
                f"demo: '{experiment.experiment}' is judged by {metric}, which only a real board can measure. "
                f"Copy it with `factorbench init DIR{f' --example {example}' if example else ''}` and run it on one."
            )
    programs.require_root("up")
    pipeline = getattr(experiment.workload, "pipeline", None)
    if needs_index := bool(pipeline and pipeline.url == search_index.URL):
        search_index.require()
    interrupt_on_any_stop_signal()
    guest = needs_guest(experiment)
    click.echo(f"Building the lab {name}" + (", with a QEMU guest. That takes some minutes." if guest else "."))
    try:
        built = lab.up(router=routed, vm=guest, name=name)
        invocation = replace(invocation, inventories=(str(built.inventory),))
        if needs_index:
            click.echo("Starting OpenSearch in it.")
            search_index.start(built.layout)
        # The sniffers' libraries go into an environment on each sensor. Other programs are the control host's own.
        status = play("prepare", invocation) if experiment.workload.type == "sniffer" else 0
        if experiment.experiment == "rule-costs":
            status = play("rule_costs", replace(invocation, limit="sensor2"))
        else:
            status = status or play("benchmark", invocation)
    except KeyboardInterrupt:
        click.echo("\nInterrupted. Removing the lab. The same command resumes the run.", err=True)
        raise
    finally:
        lab.down(name)
    sys.exit(status)


def needs_guest(experiment: "Experiment") -> bool:
    """A namespace goes without the factors that set the whole kernel, so it will not do where all of them might."""
    whole_kernel = [any(t.sysctl or t.swap for t in factor.all_targets) for factor in experiment.factors]
    return bool(whole_kernel) and all(whole_kernel)


def _preview(invocation: Invocation, name: str) -> tuple["Experiment", bool]:
    """The experiment as a lab's first sensor would have it, and whether it needs the router."""
    with TemporaryDirectory(prefix="factorbench-") as folder:
        file = Path(folder, "inventory.yml")
        file.write_text(yaml.safe_dump(inventory.describe(Layout(name, 1, router=True))))
        with definitions.of_sensors(replace(invocation, inventories=(str(file),), verbose=0)) as (definition,):
            from factorbench.run.preflight.opening import supporting_devices  # Not before Ansible is configured.

            definition.read()
            experiment = definition.load().experiment
            return experiment, "router" in supporting_devices(experiment)

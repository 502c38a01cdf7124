"""`factorbench rule-costs`."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from factorbench.commands.invocation import Invocation, device_options, results_dir_option
from factorbench.commands.playbooks import play_and_exit
from factorbench.errors import Interrupted
from factorbench.run import stopping

_STDERR = 2


@click.command("rule-costs")
@click.argument("vars_file", metavar="[EXPERIMENT]", required=False, type=click.Path(dir_okay=False, path_type=Path))
@results_dir_option
@click.option("--json", "as_json", is_flag=True, help="Print the costs as one JSON object, and the progress on stderr.")
@device_options
def rule_costs(as_json: bool, **options: Any) -> None:
    """Name the Suricata rules that cost a sensor most.

    It takes the workload and the traffic of EXPERIMENT, by default the vars.yml beside the inventory. It proposes a
    disable.conf, confirms what that gains, and measures the memory of a reload. It disables no rule.

    \b
    Examples:
      factorbench rule-costs -l pi4 suricata.yml -K
      factorbench rule-costs -l pi4 suricata.yml --json >costs.json
    """
    invocation = Invocation(**options)
    with tempfile.TemporaryDirectory() as scratch:
        answers = Path(scratch, "answers.json")
        asked = json.dumps({"rule_costs_json": {"__ansible_unsafe": str(answers)}})
        invocation = replace(invocation, extra_vars=(*invocation.extra_vars, asked))
        try:
            play_and_exit("rule_costs", invocation, stdout=_STDERR if as_json else None)
        except Interrupted as interruption:
            click.echo("\nInterrupted. What is measured is kept, and the same command resumes the run.", err=True)
            sys.exit(stopping.status_after(interruption.signal_number))
        finally:
            if as_json and answers.exists():
                click.echo(answers.read_text(encoding="utf-8"), nl=False)

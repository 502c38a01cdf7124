"""`factorbench suggest`: an experiment for a device that has none yet."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from factorbench.commands.invocation import Invocation, device_options, results_dir_option
from factorbench.commands.playbooks import play_and_exit


@click.command()
@click.option("--workload", metavar="TYPE", required=True, help="What the sensor is to run, such as tcpdump.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. One that exists is never replaced.  [default: WORKLOAD-HOST.yml]",
)
@click.option(
    "--stop-service/--keep-service",
    default=None,
    help="Stop the sensor's Suricata service and measure it, or leave it running.  [default: ask]",
)
@results_dir_option
@device_options
def suggest(workload: str, output: Path | None, stop_service: bool | None, **options: Any) -> None:
    """Write an experiment that suits one sensor.

    It finds a load that the sensor cannot hold as it is and the knobs that it has, and leaves it as found.
    Where Suricata runs as a service, that is measured, with its own configuration and rules.
    To survey with your own rules or capture, give the whole `workload` or `traffic` with -e, with absolute paths.

    \b
    Examples:
      factorbench suggest -l pi4 --workload tcpdump -o capture.yml -K
      factorbench suggest -l pi4 --workload suricata -e '{"traffic": {"type": "tcpreplay", "pcap": "/data/a.pcap"}}'
    """
    asked = Invocation(**options)
    given = {"suggest_workload": workload.lower(), "suggest_output": output, "suggest_stop_service": stop_service}
    # Marked unsafe, so that Ansible takes no part of them for a template.
    variables = json.dumps({name: {"__ansible_unsafe": str(text)} for name, text in given.items() if text is not None})
    play_and_exit("suggest", replace(asked, extra_vars=(*asked.extra_vars, variables)))

"""`factorbench run`, `prepare` and `restore`: the playbooks, for those who have no checkout."""

import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from factorbench.commands import configuration, shipped
from factorbench.commands.invocation import Invocation, device_options, results_dir_option, vars_file_argument
from factorbench.errors import FactorbenchError, Interrupted
from factorbench.run import stopping

_GRACE_S = 2


def interrupt_on_any_stop_signal() -> None:
    """The first one raises `Interrupted`. Later ones are ignored, so that they cannot cut the cleaning up short."""

    def interrupt(received: int, _: object) -> None:
        for number in stopping.SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise Interrupted(received)

    for number in stopping.SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, interrupt)


def play(playbook: str, invocation: Invocation, stdout: int | None = None) -> int:
    """Run it with this environment's Ansible, and return the exit status."""
    # -P keeps the user's folder off the module path. -u shows each trial's line at once in a pipe.
    command = [sys.executable, "-Pu", "-m", "ansible.cli.playbook", str(shipped.PLAYBOOKS / f"{playbook}.yml")]
    with (
        configuration.environment() as environment,
        subprocess.Popen([*command, *invocation.arguments()], env=environment, stdout=stdout) as ansible,
    ):
        try:
            status = ansible.wait()
        except KeyboardInterrupt:
            # A terminal's Ctrl-C has reached Ansible too. A signal sent to this process alone has not.
            with suppress(subprocess.TimeoutExpired):
                ansible.wait(_GRACE_S)
            ansible.terminate()
            ansible.wait()
            raise
    return status if status >= 0 else 128 - status


def play_and_exit(playbook: str, invocation: Invocation, stdout: int | None = None) -> None:
    invocation = invocation.with_inventory_found()
    if not (invocation.inventories or configuration.names_inventory()):
        raise FactorbenchError("There is no inventory.yml here. Name one with -i, or run `factorbench init DIR`.")
    interrupt_on_any_stop_signal()
    sys.exit(play(playbook, invocation, stdout))


@click.command()
@vars_file_argument
@results_dir_option
@click.option(
    "--extend",
    type=click.IntRange(1),
    metavar="TRIALS",
    help="Give the newest finished run of this experiment up to this many more trials on each sensor.",
)
@device_options
def run(extend: int | None, **options: Any) -> None:
    """Run an experiment on every sensor, or resume it.

    VARS_FILE is the experiment, by default the vars.yml beside the inventory. The exit status is ansible-playbook's.

    \b
    Examples:
      factorbench run                                   inventory.yml and vars.yml of this folder
      factorbench run -i boards.yml suricata.yml -K     ask for the sudo password
      factorbench run -l rpi -e replicates=5            one group, with one key replaced
      factorbench run --extend 60                       settle an inconclusive verdict
    """
    invocation = Invocation(**options)
    if extend:
        invocation = replace(invocation, extra_vars=(*invocation.extra_vars, f"extend_trials={extend}"))
    try:
        play_and_exit("benchmark", invocation)
    except Interrupted as interruption:
        click.echo(
            "\nInterrupted. The trials so far are kept, and the same command resumes the run.\n"
            f"If a device was not put back: {invocation.command('restore')}",
            err=True,
        )
        sys.exit(stopping.status_after(interruption.signal_number))


@click.command()
@vars_file_argument
@device_options
def prepare(**options: Any) -> None:
    """Install the programs that an experiment needs.

    \b
    Examples:
      factorbench prepare -K
      factorbench prepare -i boards.yml suricata.yml -e prepare_board_profile=true
    """
    play_and_exit("prepare", Invocation(**options))


@click.command()
@vars_file_argument
@device_options
def restore(**options: Any) -> None:
    """Put the devices back as they were found.

    Undoes what an interrupted run and `prepare` changed. VARS_FILE is needed only where it has task files of its own.

    \b
    Examples:
      factorbench restore
      factorbench restore -i boards.yml -l pi4 -K
    """
    play_and_exit("restore", Invocation(**options))

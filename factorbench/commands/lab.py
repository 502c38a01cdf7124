"""The `factorbench lab` commands."""

import click

from factorbench.lab import lifecycle
from factorbench.lab.layout import DEFAULT_NAME

_name_option = click.option(
    "--name", default=DEFAULT_NAME, show_default=True, help="Labs with different names run side by side."
)


@click.group()
def lab() -> None:
    """Virtual sensors on this machine, to try experiments without boards. Needs root."""


@lab.command()
@click.option("--sensors", type=int, metavar="N", help="Namespace sensors.  [default: 2, or 0 with --vm]")
@click.option(
    "--quota",
    "quotas",
    type=float,
    multiple=True,
    metavar="PCT ...",
    help="Percent of one core for each sensor's workload; a short list repeats.  [default: 5 8]",
)
@click.option("--router", is_flag=True, help="Put a router between the generator and the sensors.")
@click.option("--vm", is_flag=True, help="Add a QEMU guest, where global sysctls and reboots are real.")
@click.option(
    "--systemd",
    is_flag=True,
    help="With --vm: Debian 13 with systemd, NetworkManager and zram swap, and the sudo user bench (password bench).",
)
@click.option(
    "--disk-mb-per-s",
    type=float,
    metavar="N",
    help="With --vm: the guest's disk writes N MB a second, like an SD card.",
)
@_name_option
@click.argument("more_quotas", nargs=-1, type=float, metavar="")
def up(
    sensors: int | None,
    quotas: tuple[float, ...],
    more_quotas: tuple[float, ...],
    router: bool,
    vm: bool,
    systemd: bool,
    disk_mb_per_s: float | None,
    name: str,
) -> None:
    """Build the lab and print the path of its inventory. Safe to repeat."""
    # A click option takes a fixed number of values, so the rest of `--quota 5 8 12` arrives as arguments.
    if more_quotas and len(quotas) != 1:
        raise click.UsageError(f"unexpected {more_quotas[0]:g}. Write --sensors N, or one list such as --quota 5 8.")
    built = lifecycle.up(
        sensors, quotas + more_quotas, router=router, vm=vm, systemd=systemd, disk_mb_per_s=disk_mb_per_s, name=name
    )
    click.echo(built.inventory)


@lab.command()
@_name_option
def down(name: str) -> None:
    """Remove the lab and end everything that runs in it."""
    lifecycle.down(name)

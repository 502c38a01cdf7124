"""What a user asks of a playbook, as options of ours and as arguments of ansible-playbook."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import click

from factorbench.errors import FactorbenchError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass(frozen=True)
class Invocation:
    vars_file: Path | None = None
    inventories: tuple[str, ...] = ()
    limit: str | None = None
    extra_vars: tuple[str, ...] = ()
    results_dir: Path | None = None
    ask_vault_pass: bool = False
    vault_password_file: Path | None = None
    ask_pass: bool = False
    ask_become_pass: bool = False
    verbose: int = 0
    check: bool = False

    def with_inventory_found(self) -> Self:
        """Without -i, the inventory.yml beside the experiment file or in this folder; failing that, Ansible's own."""
        for inventory in self.inventories:
            if "," not in inventory and not Path(inventory).exists():
                raise FactorbenchError(f"-i {inventory}: no such file. `factorbench init DIR` writes an inventory.")
        folders = [self.vars_file.parent, Path()] if self.vars_file else [Path()]
        found = [str(file) for folder in folders if (file := folder / "inventory.yml").is_file()]
        return replace(self, inventories=self.inventories or tuple(found[:1]))

    def arguments(self) -> list[str]:
        paths = {"vars_file": self.vars_file, "results_dir": self.results_dir}
        # Marked unsafe, so that Ansible takes no part of a path for a template.
        places = {name: {"__ansible_unsafe": str(path.absolute())} for name, path in paths.items() if path}
        valued = [
            *(("inventory", inventory) for inventory in self.inventories),
            *(("extra-vars", variables) for variables in (*self.extra_vars, json.dumps(places))),
            ("limit", self.limit),
            ("vault-password-file", self.vault_password_file),
        ]
        return [
            *(f"--{option}={value}" for option, value in valued if value),
            *self._password_flags(),
            *["-C"] * self.check,
            *["-v"] * self.verbose,
        ]

    def command(self, name: str) -> str:
        """Another command for the same devices, to be shown. It leaves out `-e`, whose values may be secret."""
        valued = [
            *(("-i", inventory) for inventory in self.inventories),
            ("-l", self.limit),
            ("--vault-password-file", self.vault_password_file),
        ]
        options = [str(word) for pair in valued if pair[1] for word in pair]
        file = [str(self.vars_file)] if self.vars_file else []
        return shlex.join(["factorbench", name, *options, *self._password_flags(), *file])

    def _password_flags(self) -> list[str]:
        flags = {"-J": self.ask_vault_pass, "-k": self.ask_pass, "-K": self.ask_become_pass}
        return [flag for flag, given in flags.items() if given]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _assignments(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    for text in given:
        if "=" not in text and not text.startswith(("@", "{")):
            raise FactorbenchError(f"-e {text}: it sets nothing. Write NAME=VALUE, a JSON object or @FILE.")
    return given


_FILE = click.Path(dir_okay=False, path_type=Path)

vars_file_argument = click.argument("vars_file", required=False, type=_FILE)
example_option = click.option("--example", metavar="NAME", help="One of the examples, in place of the tcpdump study.")
verbose_option = click.option("-v", "--verbose", count=True, help="Show Ansible's own output. Repeat for more.")
extra_vars_option = click.option(
    "-e",
    "--extra-vars",
    multiple=True,
    callback=_assignments,
    metavar="NAME=VALUE",
    help="Replace a top-level key or a variable. Also takes JSON or @FILE.",
)
results_dir_option = click.option(
    "--results-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where runs are kept.  [default: results/ beside the inventory; for the demo, ./results]",
)
inventory_options = _together(
    click.option(
        "-i",
        "--inventory",
        "inventories",
        multiple=True,
        metavar="INVENTORY",
        help="The devices.  [default: inventory.yml beside the experiment file, or in this folder]",
    ),
    click.option("-l", "--limit", metavar="HOSTS", help="Only the sensors that match this Ansible pattern."),
    extra_vars_option,
    click.option("-J", "--ask-vault-pass", is_flag=True, help="Ask for the password of Ansible Vault."),
    click.option("--vault-password-file", type=_FILE, help="Read that password from a file."),
)
device_options = _together(
    inventory_options,
    click.option("-k", "--ask-pass", is_flag=True, help="Ask for the SSH password."),
    click.option("-K", "--ask-become-pass", is_flag=True, help="Ask for the sudo password."),
    verbose_option,
)

"""Everything that factorbench uses of Ansible beyond its public interface. A new release may break only this.

Ansible reads its configuration as it is imported, so import this module only once that is in place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible._internal._datatag._tags import Origin
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultHelper, is_encrypted_file
from ansible.plugins.action import ActionBase
from ansible.template import Templar
from ansible.utils.vars import load_extra_vars as _load_extra_vars

_SUDO_PROMPT_S = 30
_POLL_S = 0.005


def load_extra_vars(loader: DataLoader) -> dict[str, Any]:
    """What `-e` gives."""
    return dict(_load_extra_vars(loader))


def password_flags() -> list[str]:
    """Those of the command line that made Ansible ask for a password."""
    flags = {"-k": "ask_pass", "-K": "become_ask_pass", "-J": "ask_vault_pass"}
    return [flag for flag, option in flags.items() if context.CLIARGS.get(option)]


def file_of(value: object) -> str | None:
    """The file from which a variable's value was read."""
    origin = Origin.get_tag(value)
    return origin.path if origin else None


def position_of(value: object) -> tuple[int, int | None] | None:
    """Its line and column in that file, from 1. An INI inventory gives no column."""
    origin = Origin.get_tag(value)
    return (origin.line_num, origin.col_num) if origin and origin.line_num else None


def is_sealed(value: object) -> bool:
    """Whether it was written as `!vault`."""
    return bool(VaultHelper.get_ciphertext(value, with_tags=False))


def is_vault_file(path: Path) -> bool:
    with path.open("rb") as content:
        return bool(is_encrypted_file(content))


def allow_unmatched_host_patterns() -> None:
    constants.HOST_PATTERN_MISMATCH = "ignore"


def poll_less_often() -> None:
    """The free strategy looks at every host each millisecond, which loads a control host that is also a sensor."""
    constants.DEFAULT_INTERNAL_POLL_INTERVAL = max(constants.DEFAULT_INTERNAL_POLL_INTERVAL, _POLL_S)


class Action(ActionBase):  # type: ignore[misc]
    """An action plugin, with public names for what Ansible hands it."""

    _supports_check_mode = False

    @property
    def arguments(self) -> Mapping[str, Any]:
        return dict(self._task.args)

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def delegate_to(self) -> str | None:
        return str(self._task.delegate_to) if self._task.delegate_to else None

    @property
    def transport(self) -> str:
        return str(self._connection.transport)

    @property
    def is_local(self) -> bool:
        return self.transport == "local"

    @property
    def strategy(self) -> str:
        return str(self._task.get_play().strategy)

    @property
    def loader(self) -> DataLoader:
        return self._loader

    @property
    def templar(self) -> Templar:
        return self._templar

    def execute(self, command: str, stdin: bytes, as_root: bool) -> tuple[int, str, str]:
        """Run a shell command on the task's host, with no module. Returns its status, stdout and stderr."""
        if as_root and self.transport == "ssh":
            # This is also how long Ansible waits for sudo's prompt, which an overloaded board is slow to give.
            self._connection.set_option("timeout", max(self._connection.get_option("timeout"), _SUDO_PROMPT_S))
        result = self._low_level_execute_command(command, as_root, in_data=stdin, encoding_errors="replace")
        return result["rc"], result["stdout"], result["stderr"]

    def reset_connection(self) -> None:
        self._connection.reset()


@dataclass(frozen=True)
class Inventory:
    """The hosts and variables that `ansible-playbook` would have, with no task run."""

    loader: DataLoader
    _hosts: Any
    _variables: Any

    @classmethod
    def for_playbook(cls, playbook: Path, arguments: Sequence[str]) -> "Inventory":
        """Ansible keeps its arguments in globals, so this works once in a process."""
        # Importing these checks the terminal and the locale, and may end the process.
        from ansible.cli import CLI
        from ansible.cli.playbook import PlaybookCLI
        from ansible.vars.hostvars import HostVars

        command = PlaybookCLI(["ansible-playbook", str(playbook), *arguments])
        CLI.run(command)
        loader, hosts, variables = command._play_prereqs()
        loader.set_basedir(str(playbook.parent))
        HostVars(inventory=hosts, variable_manager=variables, loader=loader)  # Gives the manager its `hostvars`.
        return cls(loader, hosts, variables)

    def has_hosts(self, group: str) -> bool:
        return group in self._hosts.groups and bool(self._hosts.groups[group].get_hosts())

    def variables_of(self, group: str, limit: str | None) -> list[dict[str, Any]]:
        """For each host of the group that matches the limit."""
        self._hosts.subset(limit)
        return [self._variables.get_vars(host=host) for host in self._hosts.get_hosts(group)]

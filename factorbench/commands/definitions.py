"""Read an inventory and an experiment file in this process, as a playbook would, with no device touched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from factorbench.commands import configuration, shipped
from factorbench.commands.invocation import Invocation
from factorbench.errors import FactorbenchError

if TYPE_CHECKING:
    from factorbench.experiment.loading import Definition

ANY_SENSOR = "sensor"
"""The host that stands in where there is no inventory."""


@contextmanager
def _configured() -> Iterator[None]:
    before = dict(os.environ)
    with configuration.environment() as environment:
        os.environ.clear()
        os.environ.update(environment)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def of_sensors(invocation: Invocation, *, with_inventory: bool = True) -> Iterator[list["Definition"]]:
    """One for each sensor, not yet read. Ansible keeps its arguments in globals, so this works once in a process."""
    with _configured():
        # Ansible reads its configuration as it is imported.
        from ansible.cli import CLI
        from ansible.cli.playbook import PlaybookCLI
        from ansible.errors import AnsibleError
        from ansible.template import Templar
        from ansible.vars.hostvars import HostVars

        from factorbench.experiment.loading import Definition

        stand_in = [] if with_inventory else [f"--inventory={ANY_SENSOR},"]
        playbook = str(shipped.PLAYBOOKS / "benchmark.yml")
        command = PlaybookCLI(["ansible-playbook", playbook, *stand_in, *invocation.arguments()])
        try:
            CLI.run(command)
            loader, inventory, manager = command._play_prereqs()
            loader.set_basedir(str(shipped.PLAYBOOKS))
            HostVars(inventory, manager, loader)  # Gives the manager its `hostvars`.
            if with_inventory and not ("sensors" in inventory.groups and inventory.groups["sensors"].get_hosts()):
                raise FactorbenchError(
                    "inventory: no host is in the group 'sensors'. Put the devices under test in it."
                )
            inventory.subset(invocation.limit)
            variables = [manager.get_vars(host=h) for h in inventory.get_hosts("sensors" if with_inventory else "all")]
        except AnsibleError as error:
            raise FactorbenchError(str(error)) from None
        if not variables:
            raise FactorbenchError(
                f"-l {invocation.limit}: no sensor matches it. Name a host or group under 'sensors'."
            )
        yield [Definition(values, loader, Templar(loader, values)) for values in variables]

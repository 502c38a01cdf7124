"""The `factorbench` command."""

from importlib import import_module
from typing import Any

import click

from factorbench.errors import Exit, FactorbenchError, Interrupted

# Imported only when used: most of them bring in Ansible, scipy or matplotlib.
_COMMANDS = {
    "demo": "factorbench.commands.demo",
    "init": "factorbench.commands.init",
    "suggest": "factorbench.commands.suggest",
    "plan": "factorbench.commands.plan",
    **dict.fromkeys(("prepare", "run", "restore"), "factorbench.commands.playbooks"),
    **dict.fromkeys(("apply", "verify"), "factorbench.commands.production"),
    "rule-costs": "factorbench.commands.rule_costs",
    "report": "factorbench.commands.reports",
    "compare": "factorbench.commands.reports",
    "status": "factorbench.commands.status",
    "lab": "factorbench.commands.lab",
}


class _Mistake(click.ClickException):
    exit_code = Exit.BAD_INPUT


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(_COMMANDS[cmd_name]), cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FactorbenchError as error:
            raise _Mistake(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _Mistake(": ".join(map(str, filter(None, (error.filename, error.strerror or error))))) from None
        except Interrupted as interruption:
            ctx.exit(128 + interruption.signal_number)
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="factorbench")
def main() -> None:
    """Find the settings under which a small Linux device runs a workload best, and the load it then holds.

    \b
    Examples:
      sudo factorbench demo                           two virtual sensors, from start to verdict
      factorbench init lab --example suricata         an inventory and an experiment to edit
      factorbench suggest -l pi4 --workload tcpdump   an experiment that suits that device
      factorbench plan -i inventory.yml vars.yml      what it would run, and for how long
      factorbench run -i inventory.yml vars.yml       run it, or resume it
    """

"""`factorbench init`: a folder to start from."""

import json
import shlex
from pathlib import Path

import click
import yaml

from factorbench.commands import shipped
from factorbench.commands.invocation import example_option
from factorbench.errors import FactorbenchError
from factorbench.experiment import json_schema

_SCHEMA_FILE = "experiment.schema.json"


@click.command(epilog=f"The examples: {', '.join(shipped.EXAMPLES)}.")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@example_option
def init(folder: Path, example: str | None) -> None:
    """Write an inventory and an experiment to edit. Never overwrites a file.

    \b
    Examples:
      factorbench init study
      factorbench init ids --example suricata
    """
    contents = _contents(shipped.experiment_file(example))
    present = [name for name in contents if (folder / name).exists() or (folder / name).is_symlink()]
    if "vars.yml" in present:
        raise FactorbenchError(
            f"{folder / 'vars.yml'} exists, so nothing was written. Move it, or name another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in contents.items():
        if name not in present:
            (folder / name).write_text(text, encoding="utf-8")
        click.echo(f"{'Kept your' if name in present else 'Wrote'} {folder / name}")
    click.echo(
        "\nPut your devices in inventory.yml, or start the virtual ones with `sudo factorbench lab up`. Then:\n"
        f"  cd {shlex.quote(str(folder))}\n  factorbench plan\n  factorbench run\n"
        "To have an experiment written for your device in place of vars.yml, see `factorbench suggest --help`."
    )


def _contents(experiment: Path) -> dict[str, str]:
    text = experiment.read_text(encoding="utf-8")
    rules = experiment.with_suffix(".rules")
    needed = [*yaml.safe_load(text)["workload"].get("files", ()), *([rules.name] if rules.exists() else [])]
    return {
        "inventory.yml": shipped.INVENTORY.read_text(encoding="utf-8"),
        "vars.yml": f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{text}",
        _SCHEMA_FILE: json.dumps(json_schema.build(), indent=2) + "\n",
        **{name: experiment.with_name(name).read_text(encoding="utf-8") for name in needed},
    }

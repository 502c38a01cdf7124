"""`factorbench apply` and `verify`: from a verdict to production, and back."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from factorbench.commands.invocation import Invocation, device_options
from factorbench.commands.playbooks import play_and_exit
from factorbench.errors import Exit, FactorbenchError

if TYPE_CHECKING:
    from factorbench.results.store import HostFolder

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_condition_option = click.option(
    "--condition", type=click.IntRange(1), default=1, metavar="N", help="Which condition's verdict.  [default: 1]"
)


def _invocation(folder: "HostFolder", options: dict[str, Any], *files: Path, **variables: object) -> Invocation:
    def as_data(value: object) -> object:
        """Marked unsafe, so that Ansible takes no part of it for a template."""
        if isinstance(value, dict):
            return {key: as_data(part) for key, part in value.items()}
        return {"__ansible_unsafe": str(value)} if isinstance(value, str | Path) else value

    asked = Invocation(**options)
    given = json.dumps({name: as_data(value) for name, value in variables.items() if value not in (None, False)})
    extra_vars = (given, *(f"@{file}" for file in files), *asked.extra_vars)
    return replace(asked, limit=asked.limit or ",".join(folder.sensors), extra_vars=extra_vars)


@click.command()
@click.argument("host_folder", type=_FOLDER)
@click.option("--persist", is_flag=True, help="Also have each boot set them.")
@click.option("--undo", is_flag=True, help="Put back what was there before any apply, and remove what --persist wrote.")
@click.option("--check", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--force", is_flag=True, help="Also apply a verdict whose soak gave way.")
@_condition_option
@device_options
def apply(host_folder: Path, persist: bool, undo: bool, force: bool, condition: int, **options: Any) -> None:
    """Give a sensor the settings of its verdict, or take them back.

    HOST_FOLDER is that sensor's folder in a run. With -l the settings go to those sensors instead. A
    `workload.service` is patched and restarted. The exit status is 2 also where some advice is left to you.

    \b
    Examples:
      factorbench apply results/capture/20260301-120000/pi4 --persist --check
      factorbench apply results/capture/20260301-120000/pi4 --persist -l rpi -K
      factorbench apply results/capture/20260301-120000/pi4 --undo
    """
    from factorbench.experiment.advice import folder_name
    from factorbench.results.store import HostFolder

    if persist and undo:
        raise FactorbenchError("--persist and --undo exclude each other. Give one.")
    folder = HostFolder(host_folder)
    settings = host_folder / folder_name(condition - 1) / "vars.yml"
    # An undo needs it only for the user's own tasks.
    if not (settings.is_file() or undo):
        raise FactorbenchError(
            f"{host_folder}: it has no {settings.relative_to(host_folder)}. Name the folder of a sensor that has a "
            "verdict, as in results/EXPERIMENT/RUN/HOST."
        )
    variables: dict[str, object] = {"apply_persist": persist, "apply_undo": undo}
    variables |= {"apply_folder": host_folder, "apply_condition": condition}
    variables |= {"apply_force": force, "factorbench_gave_way": not undo and _gave_way(folder, condition)}
    if not undo:
        _say_if_nothing_won(folder, condition)
    play_and_exit("apply", _invocation(folder, options, *filter(Path.is_file, [settings]), **variables))


def _say_if_nothing_won(folder: "HostFolder", condition: int) -> None:
    from factorbench.results.files import read_json

    verdict = read_json(folder.verdict_file)
    for part in (verdict.get("conditions") or [verdict])[condition - 1 : condition]:
        if part.get("best") and part["best"] == part.get("baseline_levels"):
            click.echo("This run found no better settings. Below, the advice is the baseline, as it was measured.")


def _gave_way(folder: "HostFolder", condition: int) -> bool:
    """From the verdict itself, since the settings of an earlier release do not say. The first condition is soaked."""
    from factorbench.results.files import read_json

    return condition == 1 and (read_json(folder.verdict_file).get("sustained") or {}).get("held") is False


@click.command()
@click.argument("host_folder", type=_FOLDER)
@click.option("--applied", is_flag=True, help="Also exit 1 if the sensor lacks a setting that apply never gave it.")
@click.option("--tolerance", metavar="X|X%", help="How much worse the score may be, in its units or in %.")
@_condition_option
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Write the answers here, as JSON.")
@click.option("--results-dir", type=click.Path(file_okay=False, path_type=Path), help="Keep the trials here.")
@device_options
def verify(host_folder: Path, report: Path | None, results_dir: Path | None, **options: Any) -> None:
    """Check that a verdict still holds.

    Says whether the sensor has the advised settings, measures them afresh at the verdict's load, and names what has
    changed since. With -l it does so on those sensors instead. The devices are left as found, and the run as it is.

    The exit status is 0 when the score holds, 1 when it does not or the sensor has lost a setting that `apply` gave
    it, and 2 when it cannot tell.

    \b
    Examples:
      factorbench verify results/capture/20260301-120000/pi4
      factorbench verify results/capture/20260301-120000/pi4 -l rpi --applied --report verified.json
    """
    from factorbench.fields import as_tolerance
    from factorbench.results.files import read_json
    from factorbench.results.store import HostFolder

    folder = HostFolder(host_folder)
    if not folder.verdict_file.is_file():
        raise FactorbenchError(
            f"{host_folder}: it has no verdict.json. Name a folder like results/EXPERIMENT/RUN/HOST."
        )
    if report and not report.absolute().parent.is_dir():
        raise FactorbenchError(f"--report {report}: its folder does not exist. Make it first.")
    try:
        as_tolerance(options["tolerance"] or "0")
    except ValueError as error:
        raise FactorbenchError(f"--tolerance: {error}") from None
    _say_if_nothing_won(folder, options["condition"])
    variables = {f"verify_{name}": options.pop(name) for name in ("applied", "tolerance", "condition")}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "answers.json")
        file.write_text('{"sensors": {}}\n')
        variables |= {"verify_folder": host_folder, "verify_report": file, "verify_results_dir": results_dir}
        try:
            play_and_exit("verify", _invocation(folder, options, **variables))
        except SystemExit as end:
            status = end.code
        answers = {each["answer"] for each in read_json(file)["sensors"].values()}
        if report:
            report.write_bytes(file.read_bytes())
    holds = answers == {"holds"} and not status
    sys.exit(Exit.OK if holds else Exit.REGRESSION if "does not hold" in answers else Exit.BAD_INPUT)

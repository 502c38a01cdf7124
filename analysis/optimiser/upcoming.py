"""`best_mean.py --next`: the set-ups that a run makes next, from the files in a sensor's folder."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from factorbench.analysis.optimiser import narration, planner
from factorbench.analysis.recorded import trials_of
from factorbench.analysis.study import Batch, Study, Trial, as_text
from factorbench.analysis.tables.run_tables import rows_of
from factorbench.analysis.tables.script_options import Script
from factorbench.errors import FactorbenchError
from factorbench.text import aligned, paragraph


def _read(path: Path) -> tuple[Study, list[Trial]]:
    beside = path.with_name("study.json")
    try:
        study = Study.from_json(json.loads(beside.read_bytes()))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged"
        raise FactorbenchError(
            f"{beside}: {cause}. --next needs the trials.csv in a sensor's own folder, where the run writes this file."
        ) from None
    # Before the first trial there is no table yet.
    if not path.is_file() and path.name != "trials.csv":
        raise FactorbenchError(f"{path}: no such file. Name the trials.csv in a sensor's folder.")
    return study, trials_of(rows_of(path), study.response, [factor.name for factor in study.factors], path)


@click.command(cls=Script)
@click.argument("path", metavar="HOST_FOLDER/trials.csv", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--next", is_flag=True, expose_value=False, hidden=True)
@click.option("--json", "json_wanted", is_flag=True, help="Print one JSON object.")
def show_next(path: Path, json_wanted: bool) -> None:
    """Print the set-ups that the run makes next, in order, and why. The run's own planner works them out."""
    study, trials = _read(path)
    step = planner.next_step(study, trials)
    setups = step.setups if isinstance(step, Batch) else ()
    purpose = step.purpose if isinstance(step, Batch) else f"Nothing is left to measure. The outcome is {step.outcome}."
    screened = [trial for trial in trials if trial.round == 1] if not setups or setups[0].round > 1 else []
    findings = narration.screening(study, screened) if screened else ""
    if json_wanted:
        verdict = None if isinstance(step, Batch) else step.to_json()
        answer = {"purpose": purpose, "findings": findings, "setups": list(map(asdict, setups)), "verdict": verdict}
        click.echo(json.dumps(answer, indent=2))
        return
    if findings:
        click.echo(paragraph(findings, "Round 1: "))
    click.echo(paragraph(purpose, f"Next, in round {setups[0].round}: " if setups else ""))
    if setups:
        header = ["set-up", "code", *(factor.name for factor in study.factors), "trials", "why"]
        rows = [[str(s.number), s.code, *map(as_text, s.levels.values()), str(s.trials), s.why] for s in setups]
        click.echo(f"\n{aligned([header, *rows], len(header))}")

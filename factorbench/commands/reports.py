"""`factorbench report` and `factorbench compare`. Each imports its libraries when it runs, to keep --help quick."""

from pathlib import Path

import click

from factorbench.errors import Exit, FactorbenchError
from factorbench.fields import as_tolerance
from factorbench.text import paragraph

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("run_dir", type=_FOLDER)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Where to write the page.")
@click.option(
    "--format", "formats", multiple=True, type=click.Choice(["pdf", "png"]), help="Save the plots as this, beside SVG."
)
@click.option("--response", metavar="COLUMN", help="For EdgeBench's files: the column to minimise.")
def report(run_dir: Path, output: Path | None, formats: tuple[str, ...], response: str | None) -> None:
    """Write report.html for a run, finished or under way.

    An experiment's folder stands for its newest run. For a folder of EdgeBench's *-results-runN.csv files, which is
    only read, the page goes to ./report.html.

    \b
    Examples:
      factorbench report results/capture
      factorbench report results/capture --format pdf
      factorbench report edgebench/suricata -o suricata.html
    """
    from factorbench.report.page import write_report

    click.echo(write_report(run_dir, output, formats=formats, response=response))


def _tolerance(_context: click.Context, _parameter: click.Parameter, text: str) -> tuple[float, float]:
    """As an amount and a share."""
    try:
        return as_tolerance(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("run_a", type=_FOLDER)
@click.argument("run_b", type=_FOLDER)
@click.option("--hosts", metavar="A:B", multiple=True, help="Compare sensor A of RUN_A with B of RUN_B. Repeatable.")
@click.option(
    "--tolerance",
    metavar="X|X%",
    default="0",
    show_default=True,
    callback=_tolerance,
    help="How much worse RUN_B may be: in the response's units, or in % of RUN_A's value. Only % applies to rates.",
)
def compare(run_a: Path, run_b: Path, hosts: tuple[str, ...], tolerance: tuple[float, float]) -> None:
    """Set two runs side by side, with intervals on their differences.

    Sensors are matched by name, or else as the only one of each run. The exit status is 1 when the data show
    RUN_B to be worse by more than the tolerance, 2 when the runs cannot be compared, and otherwise 0.
    Two boards of one run, or judged per watt or per dollar, are ranked: neither is a regression.

    \b
    Examples:
      factorbench compare results/capture/OLD results/capture/NEW
      factorbench compare results/capture/OLD results/capture --tolerance 5%
      factorbench compare results/capture results/capture --hosts pi4:pi5
    """
    from factorbench.report import comparison
    from factorbench.results.record import Record
    from factorbench.results.store import run_at

    runs = run_at(run_a), run_at(run_b)
    first, second = ([host.name for host in run.hosts()] for run in runs)
    names = _paired(first, second, hosts)
    pairs = [(Record.read(runs[0].host(one)), Record.read(runs[1].host(other))) for one, other in names]
    for record in (record for pair in pairs for record in pair if record.verdict is None):
        raise FactorbenchError(
            f"{record.folder.path}: this sensor has no verdict. Finish its run, or choose others with --hosts A:B."
        )
    result = comparison.compare(pairs, comparison.Tolerance(*tolerance))
    click.echo(f"A: {runs[0].path}\nB: {runs[1].path}\n")
    for table in result.tables:
        click.echo(f"{table.as_text()}\n")
    for side, (own, place) in {"A": (first, 0), "B": (second, 1)}.items():
        if not hosts and (alone := [name for name in own if name not in {pair[place] for pair in names}]):
            click.echo(paragraph(f"Only in {side}, and not compared: {', '.join(alone)}."))
    if not result.judged:
        raise FactorbenchError("Nothing could be compared: it takes two set-ups on each side, at the same conditions.")
    undecided = f" The runs cannot tell in {result.undecided}: the table says why." * bool(result.undecided)
    for ranking in result.rankings:
        click.echo(paragraph(ranking))
    if not result.rankings or result.regressions or any(one == other for one, other in names):
        click.echo(f"Regressions: {result.regressions or 'none'} in {result.judged} compared.{undecided}")
    raise SystemExit(Exit.REGRESSION if result.regressions else Exit.OK)


def _paired(first: list[str], second: list[str], chosen: tuple[str, ...]) -> list[tuple[str, str]]:
    have = f"RUN_A has {', '.join(first) or 'none'}, and RUN_B has {', '.join(second) or 'none'}"
    # A host's name may itself hold a colon.
    known = {f"{one}:{other}": (one, other) for one in first for other in second}
    if unknown := [text for text in chosen if text not in known]:
        raise FactorbenchError(f"--hosts {unknown[0]}: give a sensor of each run, as A:B. {have}.")
    names = [known[text] for text in chosen] or [(name, name) for name in first if name in second]
    if not names and len(known) != 1:
        raise FactorbenchError(f"The runs have no sensor's name in common: {have}. Pair them with --hosts A:B.")
    return names or list(known.values())

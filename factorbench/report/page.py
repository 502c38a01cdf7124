"""Writes report.html, and the plots in it as files, for a run or for a folder of EdgeBench's results."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from factorbench.analysis.optimiser.narration import counted
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import Experiment
from factorbench.report import edgebench, rule_cost_page, wording
from factorbench.report.chapter import chapter
from factorbench.report.document import Chapter, Document
from factorbench.report.figures import Easel
from factorbench.results.files import write_text
from factorbench.results.rule_costs import CostsFolder
from factorbench.results.store import RunFolder, run_at

_MOST_PROCESSES = 8


def write_report(
    path: Path, output: Path | None = None, *, formats: Sequence[str] = (), response: str | None = None
) -> Path:
    """Plots are saved as SVG and in `formats`. `response` is a column of EdgeBench's files, which are only read."""
    formats = tuple(dict.fromkeys(("svg", *formats)))
    try:
        if series := edgebench.series_in(path):
            output = output or Path("report.html")
            plots = output.with_name(f"{output.stem}-plots")
            jobs = [
                partial(edgebench.chapter, *each, response, Easel(plots / each[0], formats)) for each in series.items()
            ]
            document = _edgebench_document(path, _chapters(jobs))
        else:
            run = run_at(path)
            if response:
                raise FactorbenchError("--response is for EdgeBench's files. A run is judged by its own response.")
            output = output or run.path / "report.html"
            if any(CostsFolder(host).stage for host in run.hosts()):
                document = rule_cost_page.document(run, formats)
            else:
                document = _run_document(run, _chapters([partial(chapter, host, formats) for host in run.hosts()]))
        output.parent.mkdir(parents=True, exist_ok=True)
        write_text(output, document.as_html())
    except OSError as error:
        place = error.filename2 or error.filename or path
        raise FactorbenchError(f"{place}: {error.strerror}. The report and its plots need a place to go.") from None
    return output


def _chapters(jobs: Sequence[Callable[[], Chapter]]) -> list[Chapter]:
    processes = min(len(jobs), os.cpu_count() or 1, _MOST_PROCESSES)
    with threadpool_limits(1):
        if processes < 2:
            return [job() for job in jobs]
        with ProcessPoolExecutor(processes) as pool:
            return [future.result() for future in [pool.submit(job) for job in jobs]]


def _run_document(run: RunFolder, chapters: Sequence[Chapter]) -> Document:
    frozen = run.frozen()
    lede, notices = [counted(len(chapters), "sensor"), f"run {run.path.resolve().name}"], []
    with suppress(KeyError, TypeError, ValueError):
        lede.append(f"started {datetime.fromisoformat(frozen['started']):%Y-%m-%d %H:%M %Z}".strip())
    if experiment := _any_experiment(run):
        traffic = f" under {experiment.traffic.type}" * experiment.has_traffic
        lede.insert(0, f"Workload {experiment.workload.type}{traffic}")
        better = "Lower" if experiment.response.goal == "minimize" else "Higher"
        notices.append(f"The response is {wording.labelled(experiment.response.column)}. {better} is better.")
    if any(line.gain for each in chapters for line in each.lines):
        notices.append("A gain and its interval come from fresh trials, not from those that picked the levels.")
    if any(each.virtual for each in chapters):
        notices.append("A virtual sensor's figures say nothing about a real board.")
    footer = f"Measured by factorbench {frozen.get('factorbench', '')}. Each sensor's plots/ folder has these figures."
    title = str(frozen.get("experiment", run.path.name))
    return Document(title, " \N{MIDDLE DOT} ".join(lede), [" ".join(notices)], chapters, footer)


def _any_experiment(run: RunFolder) -> Experiment | None:
    for host in run.hosts():
        # A folder that cannot be read says so in its own chapter.
        with suppress(OSError, ValueError):
            if experiment := host.experiment():
                return experiment
    return None


def _edgebench_document(folder: Path, chapters: Sequence[Chapter]) -> Document:
    notice = (
        "Lower is better. EdgeBench does not measure its winner and the baseline afresh, so no gain has an interval."
    )
    footer = f"Measured with EdgeBench, and read by factorbench {version('factorbench')}."
    return Document(
        folder.resolve().name, f"EdgeBench results \N{MIDDLE DOT} {len(chapters)} series", [notice], chapters, footer
    )

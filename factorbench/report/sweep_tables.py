"""A sweep's tables: its response, and the metrics that such studies print beside it."""

from collections.abc import Iterator

from factorbench.analysis.effects import sweep
from factorbench.experiment.metrics import known_metrics
from factorbench.metrics import SEARCHED_METRIC
from factorbench.report import wording
from factorbench.report.wording import UNKNOWN, Table, number
from factorbench.results.record import Record
from factorbench.text import paragraph, printable

_COMPANIONS = (
    *("throughput_mbps", "retransmits", "router_drops", "router_drops_ideal", "max_pps_upper", "max_rules_upper"),
    *("sent", "processed", "loss_pct", "sustained_loss_pct", "pid_cpu_pct_mean", "pid_rss_mb_max"),
    *("cpu_us_per_packet", "cycles_per_packet"),
)
_MOST_METRICS = 13
# What Ethernet adds to a frame: a CRC of 4 bytes, a preamble of 8 and a gap of 12.
_FRAMING_BYTES = 24
_GIGABIT = 1e9


def shown_metrics(record: Record) -> list[str]:
    """The response first. Metrics that the workload or the user's command gives are the point of most sweeps."""
    if record.experiment is None or not record.is_sweep:
        return []
    measured = dict.fromkeys(name for trial in record.trials if trial.response is not None for name in trial.metrics)
    known = known_metrics(record.experiment)
    own = [name for workload in record.experiment.workload_variants() for name in workload.METRICS]
    users = [name for name in measured if name not in known]
    wanted = (record.study.response, *record.experiment.limits, *users, *_COMPANIONS, *own)
    return [name for name in dict.fromkeys(wanted) if name in measured][:_MOST_METRICS]


def line_rates(record: Record) -> tuple[str, dict[float, float]] | None:
    """For a searched rate by frame size: that factor's name, and what Gigabit Ethernet carries at each size."""
    if record.experiment is None or record.study.response != SEARCHED_METRIC:
        return None
    for factor in record.experiment.factors:
        sizes = [level for level in factor.screened if isinstance(level, int)]
        if sizes and any(target.traffic == "size" for target in factor.all_targets):
            return factor.name, {size: _GIGABIT / (8 * (size + _FRAMING_BYTES)) for size in sizes}
    return None


def extremes(record: Record) -> list[str]:
    """A sentence each for the lowest and the highest cell."""
    cells = sweep.cells(record.study, record.trials, record.study.response) if record.is_sweep else ()
    ranked = sorted(cells, key=lambda cell: cell.mean)
    if not ranked or ranked[0].mean == ranked[-1].mean:
        return [f"The mean is {number(cell.mean)} throughout." for cell in ranked[:1]]
    ends = {"Lowest": ranked[0], "Highest": ranked[-1]}
    return [f"{end} mean: {number(cell.mean)}, with {wording.settings(cell.levels)}." for end, cell in ends.items()]


def notes(record: Record) -> Iterator[str]:
    if found := line_rates(record):
        listed = "; ".join(f"{pps:,.0f} pps at {size} bytes" for size, pps in found[1].items())
        yield f"Line rate at 1 Gbit/s: {listed}."
    if record.study.response == SEARCHED_METRIC:
        good = [trial for trial in record.trials if trial.response is not None]
        if unbounded := {wording.settings(t.levels): None for t in good if "max_pps_upper" not in t.metrics}:
            yield f"The generator or the line was the limit, so read 'at least', with {'; '.join(unbounded)}."


def as_texts(record: Record) -> Iterator[str]:
    for metric in shown_metrics(record):
        lines = sweep.table(record.study, sweep.cells(record.study, record.trials, metric)).split("\n")
        remarks = [paragraph(note, "  ") for note in notes(record) if metric == record.study.response]
        title = printable(wording.labelled(metric))
        yield "\n".join([title, *(f"  {printable(line)}" for line in lines), *remarks])


def response_table(record: Record) -> Table:
    study = record.study
    cells = sweep.cells(study, record.trials, study.response)
    header = [factor.name for factor in study.factors]
    header += ["mean", "deviation", "n", f"{wording.percent(1 - study.alpha)} interval"]
    rows = [
        [
            *map(wording.level, cell.levels.values()),
            *(number(cell.mean), number(cell.deviation), str(cell.n)),
            wording.interval(cell.interval) if cell.interval else UNKNOWN,
        ]
        for cell in cells
    ]
    split = {row: groups for row, cell in enumerate(cells) if (groups := cell.two_populations)}
    remarks = [
        f"With {wording.settings(cells[row].levels)} the set-ups fall in two populations, around {number(low)} and "
        f"{number(high)}. The mean describes neither."
        for row, (low, high) in split.items()
    ]
    remarks += ["n counts set-ups, and the deviation is the standard deviation between them.", *notes(record)]
    return Table(wording.labelled(study.response), header, rows, len(study.factors), remarks, frozenset(split))


def companions_table(record: Record) -> Table:
    study, others = record.study, shown_metrics(record)[1:]
    texts = {
        (tuple(cell.levels.values()), metric): number(cell.mean)
        + (f" \N{PLUS-MINUS SIGN} {number(cell.deviation, 2)}" if cell.deviation else "")
        for metric in others
        for cell in sweep.cells(study, record.trials, metric)
    }
    combinations = [tuple(cell.levels.values()) for cell in sweep.cells(study, record.trials, study.response)]
    rows = [[*map(wording.level, at), *(texts.get((at, metric), UNKNOWN) for metric in others)] for at in combinations]
    header = [*(factor.name for factor in study.factors), *map(wording.labelled, others)]
    return Table("Mean \N{PLUS-MINUS SIGN} standard deviation", header, rows, len(study.factors))

"""What a reader must know before trusting a sensor's result."""

from collections.abc import Iterator

import pandas as pd

from factorbench.analysis.effects.boards import odd_boards
from factorbench.analysis.optimiser.narration import counted
from factorbench.report import history, wording
from factorbench.report.wording import sentence
from factorbench.results.record import Record
from factorbench.results.table import what_was_kept
from factorbench.text import printable, some

_LISTED = 6
_BOARD_FLAGS = {
    "throttled": ("the board slowed itself down", "Cool it better, or set cool_down_c."),
    "undervoltage": ("the supply voltage fell too low", "Use a stronger power supply."),
}


def warnings(record: Record) -> list[str]:
    found = [
        *set_aside(record),
        *(record.verdict.warnings if record.verdict else ()),
        *_failures(record),
        *_board_flags(record),
        *_lost_alerts(record),
        *_odd_boards(record),
        *_altered_levels(record),
        *_left_out(record),
        *record.notes,
        *_edited_tables(record),
    ]
    return list(dict.fromkeys(map(printable, found)))


def set_aside(record: Record) -> Iterator[str]:
    if record.set_aside:
        yield f"Set aside: {sentence(record.set_aside)} The same command resumes it."


def _numbers(rows: pd.DataFrame) -> str:
    return f"trial{'s' * (len(rows) > 1)} {some(rows['trial'], _LISTED)}"


def _failures(record: Record) -> Iterator[str]:
    """Reasons that differ only in their figures are one reason."""
    groups = record.failed.groupby(record.failed["reason"].replace(r"\d[\d.,]*", "", regex=True), sort=False)
    ranked = sorted((rows for _, rows in groups), key=len, reverse=True)
    for rows in ranked[:_LISTED]:
        reason = sentence(rows["reason"].iloc[0] or "no reason was recorded")
        levels = history.levels_of(record, rows)
        yield f"Failed in {_numbers(rows)}: {reason}" + f" Levels: {levels}." * bool(levels)
    if rest := sum(map(len, ranked[_LISTED:])):
        yield f"{counted(rest, 'more trial')} failed for other reasons, which trials.csv gives."


def _board_flags(record: Record) -> Iterator[str]:
    for metric, (what, mend) in _BOARD_FLAGS.items():
        if metric in record.metrics and len(rows := record.rows[record.rows[metric] > 0]):
            yield f"In {len(rows)} of {counted(len(record.rows), 'trial')} {what} ({_numbers(rows)}). {mend}"


def _odd_boards(record: Record) -> Iterator[str]:
    study = record.study
    if len(record.folder.sensors) < 2:
        return
    for name, offset in odd_boards(record.trials, study.alpha):
        yield (
            f"{name} differs from the rest of the pool: at the same levels its {study.response} is "
            f"{wording.number(abs(offset))} {'higher' if offset > 0 else 'lower'}. Check its cooling, power and disk."
        )
    for verdict in (verdict for verdict in record.verdicts if verdict.gain_confirmed):
        after, before = (
            record.measured_at({**levels, **verdict.condition}).groupby("sensor")[study.response].mean()
            for levels in (verdict.best, verdict.baseline_levels)
        )
        gains = (after - before).reindex(record.folder.sensors) * (1 if study.goal == "maximize" else -1)
        if len(lacking := gains.index[gains <= 0]):
            yield f"On {some(lacking, _LISTED)} the advice did no better than the baseline. Check it there with verify."
        if len(absent := gains.index[gains.isna()]):
            yield f"The gain was not measured on {some(absent, _LISTED)}. Check it there with verify."


def _lost_alerts(record: Record) -> Iterator[str]:
    """A sensor that holds its packets and loses its alerts has failed, whatever it was judged by."""
    if "alerts_lost_pct" not in record.metrics or record.study.response == "alerts_lost_pct":
        return
    for verdict in record.verdicts:
        if lost := record.means(record.measured_at(verdict.condition | verdict.best)).get("alerts_lost_pct"):
            yield f"At the advised levels {lost:.3g}% of the alerts did not reach the index. Limit alerts_lost_pct."


def _altered_levels(record: Record) -> Iterator[str]:
    for name in record.planned.columns.intersection(record.rows.columns):
        pairs = pd.concat([record.planned[name], record.rows[name]], axis="columns").dropna().drop_duplicates()
        altered = [f"{wording.level(a)} became {wording.level(b)}" for a, b in pairs.to_numpy().tolist() if a != b]
        if altered:
            yield f"The device rounded or clamped {name}: {some(altered, _LISTED)}."


def _edited_tables(record: Record) -> Iterator[str]:
    for table in record.folder.tables:
        for copy in table.kept_copies():
            yield f"{table.path.name} was changed outside the run. {what_was_kept(copy)}"
        # In a run under way the two differ for a moment at each trial.
        if record.verdict and table.is_edited():
            yield f"{table.path.name} was changed after the run. Results come from the run's own record."


def _left_out(record: Record) -> Iterator[str]:
    for name, why in record.left_out.items():
        yield f"The factor {name} was left out: {sentence(why)}"
    for index, control in enumerate(record.experiment.controls if record.experiment else ()):
        if str(index) in record.left_out_controls:
            yield f"The control {control.label} was left out: {sentence(record.left_out_controls[str(index)])}"

"""Reads a table of trials: our trials.csv, a plain table, or EdgeBench's results."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from statistics import fmean

from factorbench.analysis.effects.checks import wild_values
from factorbench.analysis.effects.observations import (
    Observations,
    Treatment,
    format_code,
    label_levels,
    match_factor_names,
    parse_code,
)
from factorbench.analysis.study import LETTERS, MAX_FACTORS
from factorbench.analysis.tables import bookkeeping
from factorbench.analysis.tables.failures import failed_rows
from factorbench.analysis.tables.levels import FactorColumn, read_factors
from factorbench.analysis.tables.table_reader import DecimalMark, Row, Table, read_table
from factorbench.analysis.tables.units import refuse_mixed_quantities
from factorbench.analysis.tables.usable_rows import usable_rows
from factorbench.errors import FactorbenchError
from factorbench.text import some

_CODE_COLUMNS = ("code", "factors,code", "treatment")
_RUN_COLUMNS = ("trial", "round", "block", "code", "status")


@dataclass(frozen=True)
class Request:
    """What to read, as the command line gives it."""

    path: Path
    response: str
    factors: tuple[str, ...] = ()
    block: str | None = None
    decimal: DecimalMark | None = None
    repeats_share_setup: bool = False
    metrics: tuple[str, ...] = ()
    all_rounds: bool = False


@dataclass(frozen=True)
class Measured:
    """A trial, or the mean of the trials on one set-up."""

    line: int
    treatment: Treatment
    levels: Mapping[str, str]
    """By factor name, where the table has them."""
    round: str
    block: str
    setup: Hashable
    value: float
    metrics: Mapping[str, tuple[float, ...]]
    """Every trial's value, since a limit holds for each."""

    @property
    def combination(self) -> Hashable:
        """After round 1 a code does not say how far a factor was moved, and its level does."""
        return tuple(self.levels.values()) or (self.round, self.treatment)

    @property
    def code(self) -> str:
        return format_code(self.treatment)


@dataclass(frozen=True)
class TrialTable:
    response: str
    setups: tuple[Measured, ...]
    """In run order."""
    factor_names: Mapping[str, str]
    """By letter, where they are known."""
    excluded_lines: tuple[int, ...]
    suspect_lines: tuple[int, ...]
    may_share_setups: bool
    warnings: tuple[str, ...]
    positions: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """As in `Observations`."""

    def observations(self) -> Observations:
        treatments = [setup.treatment for setup in self.setups]
        observations = Observations.from_treatments(
            treatments,
            [setup.value for setup in self.setups],
            [setup.block for setup in self.setups],
            label_levels(treatments, [setup.levels for setup in self.setups], self.factor_names),
        )
        return replace(observations, positions=self.positions)


def read_trials(request: Request) -> TrialTable:
    if len(request.factors) > MAX_FACTORS:
        raise FactorbenchError(
            f"--factors names {len(request.factors)} factors. At most {MAX_FACTORS} can be analysed."
        )
    table = read_table(request.path, request.factors or _CODE_COLUMNS, request.response, request.decimal)
    response = table.column(request.response)
    warnings: list[str] = []
    is_run = all(table.find(name) is not None for name in _RUN_COLUMNS)
    if is_run:
        table, warnings = _run_rows(table, request.all_rounds)
    if not table.rows:
        raise FactorbenchError(f"{table.path}: there are no trials under the header.")

    design = [table.column(name) for name in request.factors] or [_code_column(table)]
    named = [response, *design, *([table.column(request.block)] if request.block else [])]
    if len(set(named)) < len(named):
        raise FactorbenchError(f"{table.path}: the response, each factor and the blocks need columns of their own.")
    # A run's other columns are its factors and metrics, whatever their names.
    taken = set(range(len(table.columns))) if is_run else {*named, *map(table.column, request.metrics)}
    others = [table.column("status")] if is_run else [c for c in range(len(table.columns)) if c not in taken]
    failures, doubts = failed_rows(table, others)
    usable, left_out = usable_rows(table, response, design, failures)
    warnings += [*(f"Left out, {reason}: {_lines(lines)}." for reason, lines in left_out.items()), *doubts]
    table = bookkeeping.in_run_order(replace(table, rows=usable), taken)
    refuse_mixed_quantities(table, response, taken)

    positions: dict[str, tuple[float, ...]] = {}
    if request.factors:
        factors = read_factors(table, design, bookkeeping.marks_centre_points(table, taken))
        treatments, levels, names, positions = _from_factors([table.columns[c] for c in design], factors)
    else:
        treatments = [_treatment(table, row, design[0]) for row in table.rows]
        levels = _run_levels(table) if is_run else [{}] * len(treatments)
        names = match_factor_names(treatments, levels)
    values = [value for value in table.numbers(response) if value is not None]
    rounds = bookkeeping.labels(table, [table.find("round") if is_run else None])
    blocks, block_warnings = _blocks(table, request.block or ("block" if is_run else None), taken)
    warnings += block_warnings
    setups = bookkeeping.labels(table, [None if (setup := table.find("setup")) in (response, *design) else setup])
    if request.repeats_share_setup:
        identities: list[Hashable] = list(blocks)
    else:
        # A run numbers its set-ups once, and one may outlast a block. People start again in each block.
        identities = [(setups[i], is_run or blocks[i]) if setups[i] else row.line for i, row in enumerate(table.rows)]
    metrics = {name: table.numbers(table.column(name)) for name in request.metrics}
    trials = [
        Measured(
            row.line,
            treatments[i],
            levels[i],
            rounds[i],
            blocks[i],
            identities[i],
            values[i],
            {name: () if (value := column[i]) is None else (value,) for name, column in metrics.items()},
        )
        for i, row in enumerate(table.rows)
    ]

    suspect = sorted(trials[i].line for i in wild_values(values, [trial.combination for trial in trials]))
    if suspect:
        warnings.append(f"Kept, though far from the rest of their treatment: {_lines(suspect)}. Check those trials.")
    may_share = not request.repeats_share_setup and not any(setups) and not is_run and _consecutive(trials)
    if may_share:
        warnings.append(
            "Each treatment's rows are consecutive and may share a set-up, such as one boot. They are counted as "
            "independent, which overstates significance if they do. --repeats-share-setup uses treatment means."
        )
    excluded = sorted(line for lines in left_out.values() for line in lines)
    lines = tuple(excluded), tuple(suspect)
    return TrialTable(table.columns[response], _averaged(trials), names, *lines, may_share, tuple(warnings), positions)


def _lines(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {some(lines, 30)}"


def _blocks(table: Table, name: str | None, taken: set[int]) -> tuple[list[str], list[str]]:
    """Each row's block, and warnings."""
    columns, warnings = ([table.column(name)], []) if name else bookkeeping.block_columns(table, taken)
    blocks = bookkeeping.labels(table, columns)
    if any(blocks) and (blank := [row.line for row, block in zip(table.rows, blocks, strict=True) if not block]):
        warnings.append(f"Taken as one more block, since they name none: {_lines(blank)}. Fill in their blocks.")
    return blocks, warnings + bookkeeping.split_plot_warnings(table, taken)


def _run_rows(table: Table, all_rounds: bool) -> tuple[Table, list[str]]:
    """A run's rows in the order in which they were measured, should a spreadsheet have sorted them."""
    numbers = table.numbers(table.column("trial"))
    rounds = table.numbers(table.column("round"))
    order = sorted(range(len(numbers)), key=lambda i: numbers[i] or 0)
    rows = tuple(table.rows[i] for i in order if all_rounds or rounds[i] in (1, None))
    later = len(table.rows) - len(rows)
    if later and not rows:
        raise FactorbenchError(f"{table.path}: no trial is of round 1, the only factorial design. Use best_mean.py.")
    note = f"Only round 1 is a factorial design, so the {later:,} trials of later rounds are not analysed here."
    return replace(table, rows=rows), [note] if later else []


def _code_column(table: Table) -> int:
    for name in _CODE_COLUMNS:
        if (column := table.find(name)) is not None:
            return column
    raise FactorbenchError(
        f"{table.path}: no column is named 'code'. Add one with each row's treatment (N, A, AB), or name the factor "
        f"columns with --factors. The columns are {some(map(repr, table.columns), 60)}."
    )


def _treatment(table: Table, row: Row, column: int) -> Treatment:
    try:
        return parse_code(row[column])
    except FactorbenchError as error:
        raise FactorbenchError(f"{table.path}, line {row.line}: {error}") from error


def _from_factors(
    names: Sequence[str], factors: Sequence[FactorColumn]
) -> tuple[list[Treatment], list[dict[str, str]], dict[str, str], dict[str, tuple[float, ...]]]:
    """Each row's treatment and levels, and by letter each factor's name and positions."""
    own = [name.partition(":")[0].upper() for name in names]
    letters = own if set(own) <= set(LETTERS) and len(set(own)) == len(own) else list(LETTERS[: len(names)])
    by_letter = dict(sorted(zip(letters, factors, strict=True)))
    indices = {x: {level: i for i, level in enumerate(factor.levels)} for x, factor in by_letter.items()}
    rows = range(len(factors[0].cells))
    return (
        [tuple((x, i) for x, factor in by_letter.items() if (i := indices[x][factor.cells[row]])) for row in rows],
        [{name: factor.cells[row] for name, factor in zip(names, factors, strict=True)} for row in rows],
        dict(zip(letters, names, strict=True)),
        {x: factor.positions for x, factor in by_letter.items() if factor.positions},
    )


def _run_levels(table: Table) -> list[dict[str, str]]:
    """trials.csv does not mark its factor columns, but its `planned` column names them."""
    names: set[str] = set()
    if (planned := table.find("planned")) is not None:
        try:
            names = set(json.loads(table.rows[0][planned] or "{}"))
        except (ValueError, TypeError) as error:
            raise FactorbenchError(
                f"{table.path}, line {table.rows[0].line}: 'planned' is not a JSON object of levels. "
                "Mend the cell, or name the factor columns with --factors."
            ) from error
    # Kept as text: a CPU mask such as 1e or a list such as 0,1 is a level, not a number.
    columns = {name: column for column, name in enumerate(table.columns) if name in names}
    return [{name: row[column] for name, column in columns.items()} for row in table.rows]


def _consecutive(trials: Sequence[Measured]) -> bool:
    """True when rows come in runs of one treatment that a random order would hardly give."""
    runs = sum(1 for _ in groupby(trial.treatment for trial in trials))
    counts = Counter((trial.block, trial.treatment) for trial in trials).values()
    # Centre points alone are no sign of it.
    repeated = 2 * sum(count > 1 for count in counts) >= len(counts)
    return repeated and (runs <= len(counts) or 4 * runs <= len(trials))


def _averaged(trials: Sequence[Measured]) -> tuple[Measured, ...]:
    setups: dict[Hashable, list[Measured]] = {}
    for trial in trials:
        setups.setdefault((trial.round, trial.treatment, trial.setup), []).append(trial)
    return tuple(
        repeats[0]
        if len(repeats) == 1
        else replace(
            repeats[0],
            value=fmean(trial.value for trial in repeats),
            metrics={name: tuple(v for trial in repeats for v in trial.metrics[name]) for name in repeats[0].metrics},
        )
        for repeats in setups.values()
    )

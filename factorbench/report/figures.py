"""The report's own figures. Draw them inside `Easel.drawing()`."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from factorbench.analysis.effects import plot_style
from factorbench.analysis.effects.plot_style import BLACK, BLUE, COLOURS, GREY, MARKERS, ORANGE, SKY, VERMILLION
from factorbench.analysis.effects.sweep import Cell
from factorbench.analysis.study import Factor, Level, Levels
from factorbench.fields import is_number
from factorbench.report import history, wording
from factorbench.report.document import Picture
from factorbench.results.record import Record
from factorbench.text import printable

WIDE, NARROW = 11.0, 6.6
_MOST_STRIPS = 6
_LOG_RATIO = 15
_SAME_LOAD = 0.05
_LEDGER_COLOURS = (SKY, VERMILLION, BLACK, ORANGE)
_SERIES_LOOKS: tuple[dict[str, Any], ...] = (
    {"color": BLACK, "linestyle": "--", "linewidth": 1.2, "zorder": 3},
    {"color": VERMILLION, "linewidth": 2},
)
_LINE_STYLES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Easel:
    """Where one sensor's figures are saved. The page takes each as SVG."""

    folder: Path
    formats: Sequence[str]

    @contextmanager
    def drawing(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with plot_style.style(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            yield

    def keep(self, name: str, figure: Figure) -> Picture:
        for suffix in self.formats:
            plot_style.save(figure, self.folder / f"{name}.{suffix}")
        return Picture.of(self.folder / f"{name}.svg")


def _label(text: str, length: int = 40) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length - 1]}\N{HORIZONTAL ELLIPSIS}"


def _sheet(width: float, heights: Sequence[float], left: float, right: float = 0.2) -> tuple[Figure, list[Axes]]:
    """Panels above each other, on one x axis. Sizes are in inches: an automatic layout would draw all twice."""
    above, below, gap = 0.6, 0.55, 0.14
    height = above + below + sum(heights) + gap * (len(heights) - 1)
    figure, panels, top = Figure(figsize=(width, height)), list[Axes](), height - above
    for size in heights:
        box = (left / width, (top - size) / height, 1 - (left + right) / width, size / height)
        panels.append(figure.add_axes(box, sharex=panels[0] if panels else None))
        _plain_ticks(panels[-1].yaxis, 7 if size > 1.5 else 3)
        top -= size + gap
    for axes in panels[:-1]:
        axes.xaxis.set_visible(False)
    _plain_ticks(panels[-1].xaxis, 8)
    return figure, panels


def _plain_ticks(axis: Axis, most: int) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(plot_style.short_numbers())


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="upper right", ncols=5, columnspacing=1.2, handletextpad=0.4)


def _is_logarithmic(levels: Sequence[Level]) -> bool:
    """Whether the levels span much, and lie more evenly by their logarithms."""
    if not all(is_number(level) and float(level) > 0 for level in levels):
        return False
    values = np.sort(np.array(levels, dtype=np.float64))
    if values[-1] < _LOG_RATIO * values[0]:
        return False
    plain, logarithmic = (np.diff(scaled).max() / np.ptp(scaled) for scaled in (values, np.log(values)))
    return bool(logarithmic < plain - 1e-9)


def _positions(levels: Sequence[Level], axis: Axis, most_ticks: float) -> dict[Level, float]:
    """Where each level goes: by its logarithm, by its value, or else in the order given."""
    places = {level: float(place) for place, level in enumerate(levels)}
    if all(map(is_number, levels)):
        logarithmic = _is_logarithmic(levels)
        places = {level: math.log(float(level)) if logarithmic else float(level) for level in levels}
    ordered = sorted(places, key=places.__getitem__)
    room = (places[ordered[-1]] - places[ordered[0]]) / most_ticks
    ticks = ordered[:1]
    for level in ordered[1:]:
        clear_of_last = level == ordered[-1] or places[ordered[-1]] - places[level] >= room
        if places[level] - places[ticks[-1]] >= room and clear_of_last:
            ticks.append(level)
    axis.set_ticks([places[level] for level in ticks], [_label(wording.level(level), 11) for level in ticks])
    axis.set_minor_locator(NullLocator())
    return places


def progress(record: Record, condition: Levels, advice: Levels | None) -> Figure:
    """Each trial's response, above the levels that it had."""
    choices = [factor for factor in record.study.factors if not factor.condition]
    factors = sorted(choices, key=lambda each: not advice or advice[each.name] == each.levels[0])[:_MOST_STRIPS]
    figure, panels = _sheet(WIDE, [2.4, *[0.55] * len(factors)], left=1.0, right=1.5)
    top, *strips = panels
    rows = record.rows[record.at(condition)]
    looks = {"other levels": ("o", SKY), "baseline": ("s", BLACK), "best levels": ("D", VERMILLION)}
    kinds = pd.Series("other levels", record.rows.index)
    if advice:
        kinds[record.at(advice)] = "best levels"
    kinds[record.at(record.baseline)] = "baseline"
    kinds[record.failed.index] = "failed"
    groups = {name: rows[kinds[rows.index] == name] for name in (*looks, "failed")}
    for name, (marker, colour) in looks.items():
        if len(own := groups[name]):
            top.plot(own["trial"], own[record.study.response], marker, color=colour, markersize=4.5, label=name)
    if len(failed := groups["failed"]["trial"]):
        on_floor = top.get_xaxis_transform()
        top.plot(failed, [0] * len(failed), "x", color=GREY, transform=on_floor, clip_on=False, label="failed")
    for axes, factor in zip(strips, factors, strict=True):
        places = _positions(history.tried(record, factor, rows), axes.yaxis, 2.5)
        for name, (marker, colour) in (looks | {"failed": ("x", GREY)}).items():
            levels = [places[level] for level in record.planned.loc[groups[name].index, factor.name]]
            axes.plot(groups[name]["trial"], levels, marker, color=colour, markersize=3.5)
        axes.margins(y=0.25)
        axes.text(1.01, 0.5, _label(f"{factor.letter} {factor.name}", 19), transform=axes.transAxes, va="center")
    _mark_rounds(record, panels)
    top.set_ylabel(_label(wording.labelled(record.study.response), 34))
    panels[-1].set_xlabel("trial")
    panels[-1].xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
    panels[-1].grid(False, axis="x")
    if condition:
        figure.text(0.01, 0.99, _label(f"With {wording.settings(condition)}", 60), size=11, va="top")
    _legend(figure, top)
    return figure


def _mark_rounds(record: Record, panels: Sequence[Axes]) -> None:
    total = record.rows["trial"].max()
    for number, rows in history.by_round(record).items():
        start, end = rows["trial"].min() - 0.5, rows["trial"].max() + 0.5
        for axes in panels if number % 2 == 0 else ():
            axes.axvspan(start, end, color="#F1F3F5", linewidth=0, zorder=0)
        phase = rows["phase"].iloc[0]
        name = f"round {number}" if phase == "move" else f"{number}: {history.PHASES.get(phase)}"
        fits = len(name) <= 110 * (end - start) / total
        place = panels[0].get_xaxis_transform()
        panels[0].text((start + end) / 2, 1.02, name if fits else str(number), transform=place, ha="center", color=GREY)
    panels[0].set_xlim(0.5, total + 0.5)


def ledger(shares: pd.DataFrame) -> Figure:
    """A bar for each set of levels, split by where its packets went, in % of those sent."""
    labels = [_label(name, 48) for name in shares.index]
    figure, (axes,) = _sheet(WIDE, [0.34 * len(shares)], left=0.4 + 0.075 * max(map(len, labels)))
    starts = shares.cumsum(axis="columns") - shares
    for place, colour in zip(shares, _LEDGER_COLOURS, strict=True):
        axes.barh(range(len(shares)), shares[place], 0.7, starts[place], color=colour, label=place)
    axes.set_yticks(range(len(shares)), labels)
    axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5), xlabel="share of the packets sent (%)")
    axes.grid(False, axis="y")
    _legend(figure, axes)
    return figure


def time_series(
    lines: Mapping[str, pd.DataFrame], columns: Mapping[str, str], since: str, gave_way_s: float | None = None
) -> Figure:
    """A panel for each of `columns`, with a line for each table. A table's index holds the ends of its intervals."""
    figure, panels = _sheet(WIDE, [0.85] * len(columns), left=1.0, right=1.5)
    for axes, (column, label) in zip(panels, columns.items(), strict=True):
        for (name, series), look in zip(lines.items(), _SERIES_LOOKS[-len(lines) :], strict=True):
            # A sample is the mean over its interval, and is drawn as that.
            axes.stairs(series[column], [0, *series.index], baseline=None, label=name, **look)
        if gave_way_s is not None:
            axes.axvline(gave_way_s, color=BLACK, linestyle=":", label="gave way")
        if column != "temp_c":
            axes.set_ylim(0, 1.12 * axes.dataLim.ymax if axes.dataLim.ymax > 0 else 1)
        axes.text(1.01, 0.5, label, transform=axes.transAxes, va="center")
    panels[-1].set_xlabel(f"time since {since} began (s)")
    _legend(figure, panels[0])
    return figure


def loss_against_load(sides: Mapping[str, pd.DataFrame], safe_mbps: Mapping[str, float]) -> Figure:
    """From rows of `mbps` and `loss_pct`. The line joins the medians of the trials at about the same load."""
    figure, (axes,) = _sheet(WIDE, [2.9], left=1.0)
    for (name, points), marker, colour in zip(sides.items(), "sD", (BLACK, VERMILLION), strict=False):
        medians = points.groupby((np.log(points["mbps"]) / _SAME_LOAD).round()).median()
        axes.plot(medians["mbps"], medians["loss_pct"], color=colour, linewidth=1)
        axes.plot(points["mbps"], points["loss_pct"], marker, color=colour, markersize=4.5, label=name, clip_on=False)
        if name in safe_mbps:
            axes.axvline(safe_mbps[name], color=colour, linestyle=":")
    # A search begins at the line's rate, which may lie far beyond the rest.
    if is_wide := axes.dataLim.xmax > _LOG_RATIO * axes.dataLim.xmin:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(plot_style.short_numbers())
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set_xlim(left=0)
    axes.set_ylim(0, min(100, max(1, 1.1 * axes.dataLim.ymax)))
    axes.set(xlabel="load (Mbit/s, log scale)" if is_wide else "load (Mbit/s)", ylabel="sustained loss (%)")
    _legend(figure, axes)
    return figure


def curves(cells: Sequence[Cell], across: Factor, metric: str, line_rates: Mapping[float, float]) -> Figure:
    """A metric against one factor, with a line for each combination of the others."""
    lines: dict[str, list[Cell]] = {}
    for cell in cells:
        others = {name: level for name, level in cell.levels.items() if name != across.name}
        lines.setdefault(_label(wording.settings(others), 44), []).append(cell)
    columns = 3 if max(map(len, lines)) <= 20 else 2 if max(map(len, lines)) <= 34 else 1
    legend_height = 0.2 * math.ceil((len(lines) + bool(line_rates)) / columns)
    figure, (axes,) = _sheet(NARROW, [2.9 + legend_height], left=0.9)
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width, 3.2 / figure.get_figheight()))
    places = _positions(across.levels, axes.xaxis, 12)
    joined = all(map(is_number, across.levels))
    for index, (name, own) in enumerate(lines.items()):
        own.sort(key=lambda cell: places[cell.levels[across.name]])
        shift = 0 if joined else 0.4 * ((index + 0.5) / len(lines) - 0.5)
        x = [places[cell.levels[across.name]] + shift for cell in own]
        colour = COLOURS[index % (len(COLOURS) - 1)]
        axes.errorbar(
            x,
            [cell.mean for cell in own],
            [cell.deviation or 0 for cell in own],
            color=colour,
            marker=MARKERS[index % len(MARKERS)],
            markersize=4.5,
            linestyle=_LINE_STYLES[index // (len(COLOURS) - 1) % len(_LINE_STYLES)] if joined else "",
            capsize=3,
            label=name or " ",
        )
        split = [(at, value) for at, cell in zip(x, own, strict=True) if cell.two_populations for value in cell.values]
        axes.plot(*np.reshape(split, (-1, 2)).T, "o", color=colour, markerfacecolor="none", markersize=4)
    if line_rates:
        sizes = sorted(line_rates)
        rates = [line_rates[size] for size in sizes]
        axes.plot([places[size] for size in sizes], rates, ":", color=GREY, label="1 Gbit/s line rate")
    if axes.dataLim.ymin >= 0:
        axes.set_ylim(0, 1.06 * axes.dataLim.ymax or 1)
    axes.set(
        xlabel=_label(across.name) + " (log scale)" * _is_logarithmic(across.levels),
        ylabel=_label(wording.labelled(metric), 44),
    )
    if len(lines) > 1 or line_rates:
        figure.legend(loc="upper right", ncols=columns, columnspacing=1.2)
    return figure


def treatment_means(treatments: pd.DataFrame, response: str) -> Figure:
    """Every treatment of every round, from rows of `round`, `code`, `mean` and `std`."""
    figure, (axes,) = _sheet(WIDE, [2.9], left=1.0)
    codes = treatments["code"]
    for _, own in treatments.groupby("round"):
        number, start, end = own["round"].iloc[0], own.index[0] - 0.5, own.index[-1] + 0.5
        if number % 2 == 0:
            axes.axvspan(start, end, color="#F1F3F5", linewidth=0, zorder=0)
        name = f"round {number}" if 14 * len(own) >= len(codes) else str(number)
        axes.text((start + end) / 2, 1.02, name, transform=axes.get_xaxis_transform(), ha="center", color=GREY)
    for name, marker, colour in (("other treatments", "o", BLUE), ("baseline", "s", BLACK)):
        if len(own := treatments[(codes == "N") == (name == "baseline")]):
            axes.errorbar(own.index, own["mean"], own["std"].fillna(0), fmt=marker, color=colour, label=name)
    axes.set_xticks(range(len(codes)), codes, rotation=90 * (len(codes) > 20), size=8)
    axes.set(xlim=(-0.5, len(codes) - 0.5), ylabel=_label(response))
    axes.grid(False, axis="x")
    _legend(figure, axes)
    return figure

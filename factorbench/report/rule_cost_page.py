"""The report of a run of `rule-costs`."""

from collections.abc import Sequence
from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from factorbench.analysis.bit_rate import mbps_text
from factorbench.analysis.effects import plot_style
from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.rule_costs.findings import Costs
from factorbench.report import rule_costs
from factorbench.report.document import Block, Chapter, Document, Fold, Gallery, Line, Listing
from factorbench.report.figures import WIDE, Easel
from factorbench.report.summary import State
from factorbench.results.files import read_json
from factorbench.results.rule_costs import CostsFolder
from factorbench.results.store import RunFolder
from factorbench.text import printable

_NAMED_POINTS = 4


def document(run: RunFolder, formats: Sequence[str]) -> Document:
    frozen = run.frozen()
    chapters = [_chapter(CostsFolder(host), Easel(host.path / "plots", formats)) for host in run.hosts()]
    notice = (
        "The baseline and the score are what the sensor inspects when it works flat out, in Mbit/s, with all its rules "
        "and without those of the proposal. No rule has been disabled."
    )
    if any(chapter.virtual for chapter in chapters):
        notice += " A virtual sensor's figures say nothing about a real board."
    lede = f"What Suricata's rules cost \N{MIDDLE DOT} {counted(len(chapters), 'sensor')} \N{MIDDLE DOT} run "
    footer = f"Measured by factorbench {frozen.get('factorbench', '')}. heats.csv and live.csv have every measurement."
    return Document(str(frozen["experiment"]), lede + run.path.resolve().name, [notice], chapters, footer)


def _chapter(folder: CostsFolder, easel: Easel) -> Chapter:
    name, facts = folder.host.name, read_json(folder.host.facts_file)
    virtual = facts.get("virtual")
    device = f"virtual ({virtual})" if virtual else str(facts.get("model") or "")
    if (costs := rule_costs.finished_costs(folder)) is None:
        return Chapter(name, device, [Line(State.UNFINISHED)], [("", [rule_costs.situation(folder)])])
    chart: list[Block] = []
    if costs.proposal or costs.groups:
        with easel.drawing():
            chart.append(Gallery([easel.keep("capacity_against_rules_given_up", _chart(costs))]))
    parts: list[tuple[str, Sequence[Block]]] = [
        ("Capacity against rules given up", chart),
        ("Rules", [rule_costs.rules_table(costs)] if costs.rules else []),
        ("Groups", [rule_costs.groups_table(costs)] if costs.groups else []),
        ("Memory and load time", [Fold("Every group", [rule_costs.sizes_table(costs)])]),
        ("The proposal", [Listing("disable.conf", rule_costs.disable_conf(costs, name))] if costs.proposal else []),
    ]
    told, warnings = [("", rule_costs.sentences(costs))], rule_costs.warnings(folder, costs)
    return Chapter(name, device, [_line(costs)], told, warnings, parts, bool(virtual))


def _line(costs: Costs) -> Line:
    if not (costs.proposal and (capacity := costs.capacity)):
        return Line(State.MEASURED, detail=f"the rules take {costs.rules_pct:.0f}% of the CPU time")
    return Line(
        State.GAIN if capacity.confirmed else State.INCONCLUSIVE,
        levels=[f"{counted(len(costs.proposal.keys), 'rule')} given up"],
        baseline=mbps_text(capacity.mbps),
        score=mbps_text(capacity.proposal_mbps),
        gain=mbps_text(capacity.gain_mbps) if capacity.confirmed else "",
        detail=rule_costs.gain_interval(capacity),
    )


def _chart(costs: Costs) -> Figure:
    """The costliest are given up first. The lines follow from the offline shares, and the two crosses were measured."""
    figure = Figure(figsize=(WIDE, 4.2), layout="constrained")
    axes, capacity = figure.subplots(), costs.capacity
    start = capacity.mbps if capacity else 100
    # Live, the kernel's work and the capture are part of each packet's time too, and no rule changes them.
    live_share = 1.0
    if capacity and capacity.confirmed and costs.proposal and costs.proposal.saves_pct > 0:
        live_share = min(1, 100 * (1 - capacity.mbps / capacity.proposal_mbps) / costs.proposal.saves_pct)

    def draw(label: str, steps: Sequence[tuple[str, int, float]], most_pct: float) -> None:
        """Each step has its name, the number of rules given up so far, and its own share."""
        sums = list(accumulate(share for *_, share in steps))
        # Rules that share work save less together than each seems to alone.
        scale = live_share * min(1, max(0, min(most_pct, 99)) / (sums[-1] or 1))
        rates = [start / (1 - scale * total / 100) for total in sums]
        axes.plot([0, *(count for _, count, _ in steps)], [start, *rates], marker="o", markersize=4, label=label)
        for (name, count, _), rate in list(zip(steps, rates, strict=True))[:_NAMED_POINTS]:
            axes.annotate(printable(name)[:32], (count, rate), (5, -11), textcoords="offset points", fontsize=8)

    if costs.proposal:
        given_up, steps = set[str](), []
        for rule in (rule for rule in costs.rules if not rule.objection):
            given_up |= {rule.key, *(tester.key for tester in rule.testers)}
            steps.append((f"sid {rule.key}", len(given_up), rule.share_pct))
        for group in (group for group in costs.groups if group.proposed):
            given_up |= {member.key for member in group.proposed}
            listed_pct = sum(rule.share_pct for rule in costs.rules if rule.group == group.name)
            steps.append((group.name, len(given_up), max(0, group.share_pct - listed_pct)))
        draw("the proposal, estimated", steps, costs.proposal.saves_pct)
    if costs.groups:
        counts = accumulate(group.rules for group in costs.groups)
        steps = [(group.name, count, group.share_pct) for group, count in zip(costs.groups, counts, strict=True)]
        draw("whole groups, estimated", steps, costs.rules_pct - costs.shared_pct)
    if capacity and costs.proposal:
        low, high = capacity.interval_mbps
        errors = [[0, max(0, capacity.gain_mbps - low)], [0, max(0, high - capacity.gain_mbps)]]
        measured = [0, len(costs.proposal.keys)], [capacity.mbps, capacity.proposal_mbps]
        axes.errorbar(*measured, errors, fmt="X", markersize=9, color=plot_style.BLACK, label="live trials")
    _label_axes(axes, "Mbit/s" if capacity else "% of that with all rules")
    return figure


def _label_axes(axes: Axes, unit: str) -> None:
    axes.set_xscale("symlog", linthresh=10, linscale=2)
    axes.xaxis.set_minor_locator(NullLocator())
    last = axes.dataLim.x1
    axes.set_xticks([count for count in (0, 1, 2, 5, 10, 20, 50, 100, 1000, 10_000, 100_000) if count <= 1.2 * last])
    axes.xaxis.set_major_formatter(plot_style.short_numbers())
    axes.set(xlabel="rules given up", ylabel=f"capacity ({unit})", xlim=(-0.2, 1.25 * last), ylim=(0, None))
    axes.legend(loc="lower right")

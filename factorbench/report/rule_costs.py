"""What `rule-costs` found, in words: final.log, and the proposed disable.conf."""

from collections.abc import Iterator

from factorbench.analysis.bit_rate import mbps_text
from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.rule_costs.findings import Capacity, Costs, GroupCost, Interval, Proposal, Reload, RuleCost
from factorbench.report import wording
from factorbench.report.wording import Table
from factorbench.results.files import read_json, write_text
from factorbench.results.rule_costs import CostsFolder
from factorbench.text import paragraph, printable

_IDLE_PCT = 10
"""Where all the rules together take less, hardly any of them looks at the traffic."""
_SHOWN_ON_TERMINAL = 10


def finished_costs(folder: CostsFolder) -> Costs | None:
    costs = folder.costs()
    return costs if costs and costs.reload else None


def situation(folder: CostsFolder) -> str:
    """Of a run that has not finished."""
    if reason := read_json(folder.host.status_file).get("set_aside"):
        return wording.sentence(f"Set aside: {reason}")
    return f"Not finished: {folder.stage}."


def write_files(folder: CostsFolder) -> str:
    """Returns what to show on the terminal."""
    name = folder.host.name
    if (costs := finished_costs(folder)) is None:
        return paragraph(f"{name}: {situation(folder)}", indent=2)
    write_text(folder.disable_file, disable_conf(costs, name))
    first, *rest = sentences(costs)
    opening = "\n".join([paragraph(f"{name}: {first}", indent=2), *(paragraph(text, "  ") for text in rest)])
    listed = [table.as_text() for table in (rules_table(costs), groups_table(costs)) if table.rows]
    cautions = [paragraph(text, "Note: ") for text in warnings(folder, costs)]
    write_text(folder.host.path / "final.log", "\n\n".join([opening, *listed, *cautions]) + "\n")
    shown = [table.as_text() for table in (rules_table(costs, _SHOWN_ON_TERMINAL), groups_table(costs)) if table.rows]
    return "\n\n".join([opening, *shown, *([f"The proposal: {folder.disable_file}"] if costs.proposal else [])])


def sentences(costs: Costs) -> list[str]:
    """The finding first."""
    overall = (
        f"All {counted(costs.rule_count, 'rule')} take {costs.rules_pct:.0f}% of Suricata's CPU time, and raise "
        f"{counted(costs.alerts, 'alert')} on {costs.packets:,} packets."
    )
    if costs.proposal:
        told = [_saving(costs.proposal), _gain(costs.capacity), overall]
    elif costs.rules:
        told = ["Nothing is proposed: what the costliest rules would save is not worth what goes with them.", overall]
    elif costs.rules_pct < _IDLE_PCT:
        told = [
            "Hardly any rule looks at this traffic, so it cannot show what the rules cost. Check that HOME_NET holds "
            "its addresses, and that it has whole sessions of the protocols that the rules are for.",
            overall,
        ]
    else:
        told = ["Nothing is proposed: no single rule has a cost that can be told from noise.", overall]
    return told + ([_reload(costs.reload)] if costs.reload else [])


def _saving(proposal: Proposal) -> str:
    rules, lost = counted(len(proposal.keys), "rule"), counted(proposal.alerts, "alert")
    if proposal.interval_pct[0] <= 0:
        return f"Giving up {rules} saves too little to tell from noise ({_percents(proposal.interval_pct)})."
    return (
        f"Giving up {rules} saves {proposal.saves_pct:.1f}% of Suricata's CPU time "
        f"({_percents(proposal.interval_pct)}), and loses {lost} on this traffic."
    )


def _gain(capacity: Capacity | None) -> str:
    if capacity is None:
        return "Too many live trials failed to confirm a gain. live.csv says why."
    before, after = _rate(capacity.mbps, capacity.pps), _rate(capacity.proposal_mbps, capacity.proposal_pps)
    if capacity.confirmed:
        return (
            f"{capacity.pairs} pairs of live trials confirm a gain of {'' if capacity.saturated else 'at least '}"
            f"{mbps_text(capacity.gain_mbps)} Mbit/s ({gain_interval(capacity)}): from {before} to {after}."
        )
    cause = "" if capacity.saturated else " The generator could not outrun the sensor."
    return (
        f"{capacity.pairs} pairs of live trials do not confirm a gain ({gain_interval(capacity)}): the sensor "
        f"inspected {before} with all rules, and {after} without those.{cause}"
    )


def gain_interval(capacity: Capacity) -> str:
    return f"{wording.interval(capacity.interval_mbps)} Mbit/s"


def _rate(mbps: float, pps: float) -> str:
    return f"{mbps_text(mbps)} Mbit/s ({pps:,.0f} pps)"


def _reload(reload: Reload) -> str:
    if reload.survives is None:
        return wording.sentence(f"The reload could not be measured: {reload.reason}")
    if not reload.survives:
        return (
            f"The sensor does not survive a reload of its rules ({reload.reason.rstrip('.')}). Restart Suricata after "
            "an update, or give up large groups."
        )
    return (
        f"The sensor survives a reload of its rules: Suricata then grows from {reload.running_mb:,.0f} to "
        f"{reload.peak_mb:,.0f} MiB, with {reload.spare_mb:,.0f} MiB to spare for its flows and for other programs."
    )


def _percents(interval: Interval) -> str:
    return f"{interval[0]:.1f} to {interval[1]:.1f}"


def warnings(folder: CostsFolder, costs: Costs) -> list[str]:
    told = list(read_json(folder.host.status_file).get("notes") or ())
    traffic = experiment.traffic_at({}) if (experiment := folder.host.experiment()) else None
    if not getattr(traffic, "pcap", None):
        told.append("The traffic is made up, and what a rule costs depends on the traffic. Give a pcap of your own.")
    if costs.unsplit:
        told.append(
            f"The search ended with {counted(costs.unsplit, 'cheaper part')} of the set unsplit. Once the proposal is "
            "in place, another run may find more."
        )
    return told


def rules_table(costs: Costs, most: int | None = None) -> Table:
    rules = costs.rules[:most]
    rows = [
        [
            rule.key,
            printable(rule.message)[:60],
            f"{rule.share_pct:.1f}",
            _percents(rule.interval_pct),
            f"{rule.alerts:,}",
        ]
        for rule in rules
    ]
    notes = [f"sid {rule.key} {_remark(rule)}." for rule in rules if rule.testers or rule.objection]
    notes += [f"final.log has {len(costs.rules) - len(rules)} more."] if len(rules) < len(costs.rules) else []
    return Table("The costliest rules", ["sid", "message", "CPU %", "interval", "alerts"], rows, 2, notes)


def _remark(rule: RuleCost) -> str:
    if rule.objection == "alerts":
        return "costs too little to give up alerts for, so it is not proposed"
    fate = "so it is not proposed" if rule.objection else "which the proposal gives up too"
    return f"sets a flowbit for {counted(len(rule.testers), 'other rule')}, {fate}"


def groups_table(costs: Costs) -> Table:
    rows = [
        [
            *(group.name, f"{group.rules:,}", f"{group.share_pct:.1f}", _percents(group.interval_pct)),
            *(f"{group.alerts:,}", f"{group.memory_mb:,.0f}", f"{group.load_s:.1f}"),
        ]
        for group in costs.groups
    ]
    shared = (
        f"Another {costs.shared_pct:.0f}% goes to work that rules share, such as unpacking bodies. That is saved "
        "only with the last rule that needs it."
    )
    proposed = [
        f"The proposal gives up {counted(len(group.proposed), 'rule')} of {group.name} for what they cost together."
        for group in costs.groups
        if group.proposed
    ]
    header = ["group", "rules", "CPU %", "interval", "alerts", "MiB", "load s"]
    return Table("The costliest groups", header, rows, notes=[*proposed, shared])


def sizes_table(costs: Costs) -> Table:
    rows = [[size.name, f"{size.rules:,}", f"{size.memory_mb:,.0f}", f"{size.load_s:.1f}"] for size in costs.sizes]
    return Table("", ["group", "rules", "MiB", "load s"], rows, notes=["Each was loaded once, by itself."])


def disable_conf(costs: Costs, sensor: str) -> str:
    """In ASCII, since suricata-update reads it in whatever locale it has."""
    opening = [
        f"Proposed by factorbench rule-costs for {sensor}. Nothing has been disabled.",
        *sentences(costs)[: 2 if costs.proposal else 1],
        "Keep the lines whose rules you can do without, and add them to suricata-update's disable.conf.",
    ]
    comment = [f"# {line}" for sentence in opening for line in paragraph(sentence).splitlines()]
    text = "\n".join([*comment, "", *map(printable, _entries(costs))])
    return text.encode("ascii", "replace").decode().rstrip() + "\n"


def _entries(costs: Costs) -> Iterator[str]:
    written = {rule.key for rule in costs.rules if not rule.objection}
    for rule in costs.rules:
        entry = f"{rule.key} # {_share(rule)}, {counted(rule.alerts, 'alert')}: {rule.message}"
        if rule.objection:
            yield f"# {entry} (it {_remark(rule)})"
            continue
        yield entry
        for tester in (tester for tester in rule.testers if tester.key not in written):
            written.add(tester.key)
            yield f"{tester.key} # needs a flowbit of {rule.key}, {counted(tester.alerts, 'alert')}: {tester.message}"
    for group in (group for group in costs.groups if group.proposed):
        yield ""
        yield f"# {group.name} is costly as a whole: its {counted(group.rules, 'rule')} take {_share(group)}."
        for member in group.proposed:
            cost = f"part of the {group.share_pct:.1f}% of {group.name}"
            yield f"{member.key} # {cost}, {counted(member.alerts, 'alert')}: {member.message}"


def _share(cost: RuleCost | GroupCost) -> str:
    return f"{cost.share_pct:.1f}% of the CPU time ({_percents(cost.interval_pct)})"

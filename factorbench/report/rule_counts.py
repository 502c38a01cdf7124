"""How many rules the baseline and the winner can carry, in words."""

from factorbench.analysis.rule_search import RuleCount
from factorbench.analysis.study import Levels
from factorbench.report import wording
from factorbench.results.record import Record

_LIMITS = {"memory": "memory", "load_time": "the load time", "sensor": "the sensor's hanging"}


def to_plan_on(count: RuleCount) -> str:
    lower, upper = count.lower_rules, count.upper_rules
    if lower is None:
        return "not found" if upper is None else f"under {upper:,}"
    told = [f"measured: at least {lower:,}" if upper is None else f"measured: {lower:,} to {upper:,}"]
    told += ["not validated"] * bool(lower and not count.validated)
    told += [f"limited by {_LIMITS[count.limit]}"] if count.limit in _LIMITS else []
    if count.memory_mb is not None and count.load_s is not None:
        told.append(f"{count.memory_mb:,.0f} MiB and {count.load_s:.3g} s to load at {lower:,}")
    return f"{'none' if count.safe_rules is None else format(count.safe_rules, ',')} ({'; '.join(told)})"


def _under(record: Record, condition: Levels) -> dict[str, RuleCount]:
    return {each.of: each.count for each in record.rule_counts if each.condition == condition}


def of_advice(record: Record, condition: Levels) -> RuleCount | None:
    return _under(record, condition).get("winner")


def sentences(record: Record, condition: Levels) -> list[str]:
    """One, or none where no count was searched."""
    found = _under(record, condition)
    named = len(set(found.values())) > 1
    listed = "; ".join(dict.fromkeys(to_plan_on(count) + f" for the {of}" * named for of, count in found.items()))
    unsettled = " A search stopped short: final.log says why." * (not all(each.settled for each in found.values()))
    return [f"Rules to plan on: {listed}.{unsettled}"] if found else []


def explanations(record: Record) -> list[tuple[str, str]]:
    """Each search's subject, and how it ended. A winner that is the baseline is told once."""
    subjects: dict[tuple[str, str], str] = {}
    for each in record.rule_counts:
        where = f", with {wording.settings(each.condition)}" * bool(each.condition)
        subjects.setdefault((where, each.count.explanation), each.of)
    return [(f"Rules of the {of}{where}", explanation) for (where, explanation), of in subjects.items()]

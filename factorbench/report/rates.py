"""The loss-free rates of the baseline and the winner, in words."""

from factorbench.analysis.bit_rate import both_ways, in_mbps, mbps_text
from factorbench.analysis.rate_search import Rate
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.report import holding, wording
from factorbench.results.record import Record


def bounds(rate: Rate) -> str:
    if rate.lower_pps is None:
        return "not found" if rate.upper_pps is None else f"under {both_ways(rate.upper_pps, rate.frame_bytes)}"
    if rate.upper_pps is None:
        text = f"at least {both_ways(rate.lower_pps, rate.frame_bytes)}"
    else:
        text = f"{rate.lower_pps:,.0f} to {rate.upper_pps:,.0f} pps"
        if rate.frame_bytes:
            low, high = (mbps_text(in_mbps(pps, rate.frame_bytes) or 0) for pps in (rate.lower_pps, rate.upper_pps))
            text += f" ({low} to {high} Mbit/s)"
    return text if rate.validated or not rate.lower_pps else f"{text} (not validated)"


def to_plan_on(rate: Rate) -> str:
    if rate.safe_pps is None or (rate.upper_pps is None and rate.safe_pps == rate.lower_pps):
        return bounds(rate)
    mbps = in_mbps(rate.safe_pps, rate.frame_bytes)
    bits = f" or {mbps_text(mbps)} Mbit/s" if mbps else ""
    return f"{rate.safe_pps:,.0f} pps{bits} (measured: {bounds(rate)})"


def under(record: Record, condition: Levels) -> dict[str, Rate]:
    """By `baseline` and `winner`."""
    return {searched.of: searched.rate for searched in record.rates if searched.condition == condition}


def of_advice(record: Record, condition: Levels) -> Rate | None:
    found = under(record, condition)
    return found.get("winner") or found.get("baseline")


def is_refuted(record: Record, verdict: Verdict) -> bool:
    """Whether the advice failed its soak at the rate that its short trials called safe, or below."""
    advised = of_advice(record, verdict.condition)
    return advised is not None and (advised.safe_pps or 0) >= holding.gave_way_pps(record, verdict)


def name(record: Record) -> str:
    search = record.experiment.rate_search if record.experiment else None
    return f"Highest rate within {search.loss_pct:g}% loss" if search and search.loss_pct else "Loss-free rate"


def sentences(record: Record, verdict: Verdict) -> list[str]:
    """One, or none where no rate was searched."""
    found = under(record, verdict.condition)
    if verdict.best == verdict.baseline_levels:
        found.pop("winner", None)
    refuted = is_refuted(record, verdict)
    in_words = bounds if refuted else to_plan_on
    listed = "; ".join(f"{in_words(each)} for the {of}" for of, each in found.items())
    if refuted:
        return [f"{name(record)} in short trials: {listed}. Do not plan on it, since the soak failed within it."]
    safe = " to plan on" * any(each.safe_pps is not None for each in found.values())
    unsettled = " A search stopped short: final.log says why." * (not all(each.settled for each in found.values()))
    return [f"{name(record)}{safe}: {listed}.{unsettled}"] if found else []


def explanations(record: Record) -> list[tuple[str, str]]:
    """Each search's subject, and how it ended."""
    return [
        (
            f"Rate of the {each.of}" + (f", with {wording.settings(each.condition)}" if each.condition else ""),
            each.rate.explanation,
        )
        for each in record.rates
    ]

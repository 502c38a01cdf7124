"""A sensor's result in a few sentences."""

from collections import Counter
from enum import StrEnum

from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.study import SEEN_METRIC, Level, Limit
from factorbench.analysis.verdict import Verdict
from factorbench.report import cautions, holding, plain_words, rates, rule_counts, seeing, sweep_tables, wording
from factorbench.report.wording import number
from factorbench.results.record import Record
from factorbench.text import printable


class State(StrEnum):
    """Those down to MEASURED are named after the verdict's outcomes."""

    GAIN = "gain confirmed"
    NO_GAIN = "no gain found"
    INCONCLUSIVE = "cannot tell"
    LIMITS_UNMET = "limits not met"
    LOAD_TOO_LIGHT = "load too light"
    NOTHING_PROCESSED = "nothing processed"
    MEASURED = "measured"
    BACKLOG = "rests on a backlog"
    GAVE_WAY = "not sustained"
    SWEPT = "sweep finished"
    UNMEASURED = "nothing measured"
    UNFINISHED = "not finished"
    SET_ASIDE = "set aside"
    UNREADABLE = "unreadable"
    UNCONFIRMED = "not confirmed"


_VIRTUAL = {"namespace": "a network namespace", "qemu": "a QEMU guest"}
_READ_OUTPUT = "read the workload's output, and check its filter and that the traffic reaches capture_interface."
_NEXT = {
    State.GAIN: "apply the best levels, as final.log describes.",
    State.NO_GAIN: "keep the settings, or try other factors or wider levels.",
    State.INCONCLUSIVE: "give it more trials (run --extend TRIALS), or set min_gain to the least gain that matters.",
    State.LIMITS_UNMET: "set a looser limit, lower the load, or try other levels. final.log has each breach.",
    State.LOAD_TOO_LIGHT: "run it with more load (traffic.pps), or find the rate that it holds with rate_search: true.",
    State.NOTHING_PROCESSED: _READ_OUTPUT,
    State.MEASURED: "to look for better settings, run an experiment that has factors.",
    State.BACKLOG: "for a load that lasts, run it with the response sustained_loss_pct.",
}


def state_of(record: Record) -> State:
    """Under conditions, that of the one which the headline tells."""
    if record.verdict is None:
        return State.SET_ASIDE if record.set_aside else State.UNFINISHED
    if all(trial.response is None for trial in record.trials):
        return State.UNMEASURED
    if record.is_sweep:
        return State.NOTHING_PROCESSED if record.verdict.outcome == "nothing_processed" else State.SWEPT
    return state_under(record, _leading(record))


def state_under(record: Record, verdict: Verdict) -> State:
    if _gave_way(record, verdict):
        return State.GAVE_WAY
    if verdict.outcome in ("gain", "load_too_light") and holding.backlog(record, verdict):
        return State.BACKLOG
    return State[verdict.outcome.upper()]


def _gave_way(record: Record, verdict: Verdict) -> bool:
    return record.soak is not None and record.soak.held is False and holding.is_soaked(record, verdict)


def _leading(record: Record) -> Verdict:
    return max(record.verdicts, key=lambda verdict: (_gave_way(record, verdict), verdict.gain_confirmed))


def changes(verdict: Verdict, levels: dict[str, Level]) -> dict[str, Level]:
    return {name: level for name, level in levels.items() if level != verdict.baseline_levels.get(name)}


def scores(verdict: Verdict) -> tuple[str, str]:
    """The baseline's and the advice's."""
    digits = wording.digits_for((verdict.baseline, verdict.score), (verdict.gain or 0) * verdict.gain_confirmed)
    return number(verdict.baseline, digits), number(verdict.score, digits)


def gain_interval(verdict: Verdict) -> str:
    return f"{wording.percent(verdict.confidence)} interval {wording.interval(verdict.gain_interval or (0, 0))}"


def _with_outliers(verdict: Verdict) -> str:
    """Only the user knows whether a wild set-up was an accident or is how the device behaves, so both results stand."""
    if not (outliers := verdict.outliers):
        return ""
    counted = "the one outlier" if outliers.count == 1 else f"the {outliers.count} outliers"
    interval = wording.interval((outliers.low, outliers.high))
    return f" With {counted} counted, it is {number(outliers.gain)} ({interval})."


def _in_short_trials(record: Record, verdict: Verdict, state: State) -> tuple[str, str]:
    """What the trials found, as a title and a sentence."""
    before, after = scores(verdict)
    response = wording.labelled(record.study.response)
    at_baseline = f"At the baseline {response} is {before}."
    plainly = plain_words.result(record, verdict, before, after)
    if plainly:
        at_baseline = f"At the baseline {plainly}"
    match verdict.outcome:
        case "gain":
            moves = "falls" if record.study.goal == "minimize" else "rises"
            gain = f"a gain of {number(verdict.gain)} ({gain_interval(verdict)})"
            title = "Gain rests on a backlog" if state is State.BACKLOG else "Gain confirmed"
            measured = f"{response} {moves} from {before} to {after}, {gain}.{_with_outliers(verdict)}"
            return title, f"at the baseline {plainly} That is, {measured}" if plainly else measured
        case "no_gain":
            return "No gain found", f"keep the baseline, at which {plainly or f'{response} is {before}.'}"
        case "limits_unmet":
            limits = ", ".join(_limit(limit) for limit in record.study.limits if _applies(record, limit))
            return "Limits not met", f"no setting was shown to gain and keep {limits}. {at_baseline}"
        case "load_too_light":
            title = "Trials too short" if state is State.BACKLOG else "Load too light"
            return title, f"{response} is {before} even at the baseline, so no setting can show a gain."
        case "nothing_processed":
            return "Nothing was processed", "every trial lost all its packets, whatever the levels."
        case "measured":
            return "Measured", plainly or f"{response} is {after}."
    if verdict.baseline is None:
        return "Cannot tell", "no trial of the baseline gave a result, so there is nothing to measure a gain from."
    return "Cannot tell", f"the trials neither show a gain nor rule one out. {at_baseline}"


def _applies(record: Record, limit: Limit) -> bool:
    """The limit on `seen_pct` is there by default, also where no trial has that metric."""
    return limit.metric != SEEN_METRIC or SEEN_METRIC in record.metrics


def _limit(limit: Limit) -> str:
    ends = {"at least": limit.min, "at most": limit.max}
    return f"{limit.metric} " + " and ".join(f"{word} {end:g}" for word, end in ends.items() if end is not None)


def finding(record: Record, verdict: Verdict) -> list[str]:
    """What was found and under what load, then whether it lasts."""
    state = state_under(record, verdict)
    title, found = _in_short_trials(record, verdict, state)
    load = holding.load(record, [verdict.condition | verdict.best])
    backlog = [*holding.backlog(record, verdict), *holding.disk(record, verdict)]
    soak = holding.soak(record) if holding.is_soaked(record, verdict) else []
    if state is State.GAVE_WAY:
        return [" ".join([*soak, load]), f"In the short trials: {found}", *backlog]
    if state is State.BACKLOG:
        return [" ".join([f"{title}: {found}", *backlog, load]), *soak]
    return [f"{title}: {found} {load}", *backlog, *soak]


def _next(record: Record, verdict: Verdict) -> str:
    state = state_under(record, verdict)
    if record.soak and state is State.GAVE_WAY:
        return f"Next: {holding.MENDS.get(record.soak.cause, holding.MENDS['unknown'])}"
    if state is State.INCONCLUSIVE and verdict.baseline is None:
        return "Next: choose baseline levels that work. final.log says why these failed."
    if state is State.LOAD_TOO_LIGHT and (rate := rates.of_advice(record, verdict.condition)):
        if rate.upper_pps is None:
            return "Next: keep the settings. It held all that was sent: only a faster line or generator can show more."
        return f"Next: keep the settings, or run it with traffic.pps above {rate.upper_pps:,.0f}, where it loses."
    untried = state is State.GAIN and record.experiment and record.experiment.has_traffic and not record.soak
    return f"Next: {_NEXT[state]}{' Set soak to check that the gain lasts.' * bool(untried)}"


def advice(record: Record, verdict: Verdict, *, brief: bool = False) -> list[str]:
    """The finding, the best levels, what is not recommended, the rates and the next step."""
    changed = changes(verdict, verdict.best)
    kept = {name: level for name, level in verdict.best.items() if name not in changed}
    lines = finding(record, verdict)
    if changed:
        moves = [f"{wording.settings({name: at})} (from {_was(verdict, name)})" for name, at in changed.items()]
        lines.append(f"Best levels: {', '.join(moves)}.")
        if kept and not brief:
            lines.append(f"Not recommended: a change to {_staying(kept)}. Nothing shows that it adds to the gain.")
    elif verdict.outcome == "no_gain":
        lines.append(f"No change is recommended: {wording.settings(kept)}.")
    if verdict.candidate and not verdict.gain_confirmed and verdict.gain is not None:
        lines.append(
            f"The best candidate, {wording.settings(changes(verdict, verdict.candidate))}, is not advised. "
            f"On fresh trials its gain was {number(verdict.gain)} ({gain_interval(verdict)}).{_with_outliers(verdict)}"
        )
    lines += seeing.sentences(record, verdict)
    lines += [*rates.sentences(record, verdict), *rule_counts.sentences(record, verdict.condition)]
    return [*lines, _next(record, verdict)]


def _staying(levels: dict[str, Level]) -> str:
    *rest, last = (f"{name} (stays {wording.level(level)})" for name, level in levels.items())
    return f"{', '.join(rest)} or {last}" if rest else last


def _was(verdict: Verdict, name: str) -> str:
    return wording.level(verdict.baseline_levels[name])


def situation(record: Record) -> str:
    """For a sensor with no advice to give."""
    state, trials = state_of(record), counted(len(record.rows), "trial")
    if state is State.SET_ASIDE:
        when = f"after {trials}" if record.trials else "before its first trial"
        return f"No verdict: the sensor was set aside {when}."
    if state is State.UNFINISHED:
        so_far = f"{trials} so far, in round {record.trials[-1].round}" if record.trials else "no trial so far"
        return f"No verdict yet: {so_far}. If the run was stopped, the same command resumes it."
    load = holding.load(record, [trial.levels for trial in record.trials])
    if state is State.UNMEASURED:
        return f"Nothing was measured: {trials}, and all failed. {load} Next: mend the cause, which final.log gives."
    if state is State.NOTHING_PROCESSED:
        return f"Nothing was processed: every trial lost all its packets. {load} Next: {_READ_OUTPUT}"
    factors = ", ".join(factor.name for factor in record.study.factors)
    return f"Sweep finished: {wording.labelled(record.study.response)} by {factors}, in {trials}. {load}"


def virtual_notice(record: Record) -> str:
    kind = _VIRTUAL.get(record.virtual, "a virtual host")
    return f"This sensor is virtual ({kind}): its figures say nothing about a real board."


def has_advice(record: Record) -> bool:
    return bool(record.verdicts) and state_of(record) is not State.UNMEASURED


def headline(record: Record) -> list[str]:
    """A few lines."""
    if state_of(record) is State.SET_ASIDE:
        lines = [situation(record), *cautions.set_aside(record)]
    elif not has_advice(record):
        lines = [situation(record), *sweep_tables.extremes(record)]
    elif len(record.verdicts) > 1:
        states = Counter(state_under(record, verdict) for verdict in record.verdicts)
        leading, total = _leading(record), len(record.verdicts)
        state = state_of(record)
        opening = f"{state.capitalize()} under {states.pop(state)} of {total} conditions"
        tally = "; ".join([opening, *(f"{other} under {count}" for other, count in states.items())])
        first, *rest = advice(record, leading, brief=True)
        lines = [
            f"{tally}. final.log has the verdict for each.",
            f"With {wording.settings(leading.condition)}: {first}",
            *rest,
        ]
    else:
        lines = advice(record, record.verdicts[0], brief=True)
    lines = list(dict.fromkeys(lines))
    if record.verdict and (count := len(cautions.warnings(record))):
        lines[-1] += f" See {counted(count, 'warning')} in final.log."
    return [printable(line) for line in lines]

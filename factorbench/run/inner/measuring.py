"""From what a sensor reported at the end of a trial to the trial's metrics."""

from collections.abc import Mapping

from factorbench import backlog, ledger, samples
from factorbench.analysis.recorded import LEADING_COLUMNS, TRAILING_COLUMNS
from factorbench.device.agent import Reply
from factorbench.errors import FactorbenchError
from factorbench.jobs import Fault, Output, TrialFailed, json_metrics
from factorbench.metrics import ROUTER, SUSTAINED
from factorbench.run.inner import seeing
from factorbench.run.state import Attempt, SensorRun
from factorbench.workloads.base import DELIVERED, Workload

STOP_S = 20
"""How long a workload has to end after it is told to."""
_KILLED = 128
_SENDERS_COUNTS = ("sent", "offered_pps", "offered_mbps", "rate_error_pct")
_NOTABLE = 0.001


def measure(run: SensorRun, workload: Workload, attempt: Attempt, reply: Reply) -> dict[str, float]:
    """Raises `TrialFailed`."""
    drained = {"drain_s": int(reply["drain_cs"]) / 100} if reply.get("drain_cs", "").isdecimal() else {}
    printed = _printed(run, workload, attempt, reply, attempt.counts | drained)
    known = {*_SENDERS_COUNTS, *ROUTER, *attempt.traffic.METRICS}
    counts = _sampled(run, reply) | drained | _cycles(reply)
    counts |= {name: value for name, value in attempt.counts.items() if name in known}
    # Of what the workload and the user's commands print, only these go into the ledger.
    for name in ("processed", "kernel_drops", *(workload.METRICS.keys() & DELIVERED.keys())):
        if source := next((metrics for metrics in printed if name in metrics and name not in counts), None):
            counts[name] = source.pop(name)
    if counts.get("sent"):
        counts = _accounted(run, workload, attempt, counts)
        counts |= _lasting(run, attempt, counts, reply)
    # Twelve digits, so that the table does not show the noise of binary fractions.
    counts = {name: float(f"{value:.12g}") for name, value in counts.items()}
    for metrics in (*printed, {name: value for name, value in attempt.counts.items() if name not in known}):
        counts |= _beside(run, counts, metrics)
    if attempt.job:
        output = reply.output("workload", attempt.job.read)
        _note_levels_in_use(run, workload, output)
        counts |= seeing.seen(run, output, counts)
    return counts


def _lasting(run: SensorRun, attempt: Attempt, counts: Mapping[str, float], reply: Reply) -> dict[str, float]:
    """What the trial's load would do if it never stopped."""
    found = {}
    if reply.get("written_bytes", "").isdecimal():
        flushed, flush_s = int(reply.get("flushed_bytes", 0)), int(reply.get("flush_cs", 0)) / 100
        found = backlog.disk(counts, int(reply["written_bytes"]), flushed, flush_s)
    pace = int(reply["pace_ppm"]) / 1e6 if reply.get("pace_ppm", "").isdecimal() else None
    found |= backlog.sustained({**counts, **found}, pace)
    experiment = run.sensor.effective
    # A search's probe or the wiring check has traffic of its own, and no use for the figure.
    is_planned = attempt.traffic == experiment.traffic_at(run.setup.levels)
    if is_planned and "backlog_packets" in found and SUSTAINED not in found:
        why = f"it left a backlog after less than {backlog.SHORTEST_TRIAL_S:g} s of traffic, too little to size it"
        if experiment.is_judged_by(SUSTAINED):
            raise TrialFailed(Fault.WORKLOAD, f"{why}. Send for 3 s or more")
        run.journal.note(f"Where a trial has no {SUSTAINED}, {why}.")
    return found


def _note_levels_in_use(run: SensorRun, workload: Workload, output: Output) -> None:
    """Record an option's level as the program has it, where that is not what was asked for."""
    for factor in run.sensor.factors:
        for option in (target.key for target in factor.all_targets if target.option):
            level = workload.level_in_use(option, output, run.sensor.configured_port(run.current.interface))
            if level is not None and not workload.means_same(option, level, run.setup.levels[factor.name]):
                run.current.held[factor.name] = level


def _printed(
    run: SensorRun, workload: Workload, attempt: Attempt, reply: Reply, sent: Mapping[str, float]
) -> list[dict[str, float]]:
    """The metrics of the workload, then of each of the user's further commands."""
    printed = []
    if attempt.job:
        output = reply.output("workload", attempt.job.read)
        _check_ending(workload, reply, output, run.sensor.experiment.has_traffic)
        printed.append(workload.metrics(output, sent))
    if attempt.observer:
        printed[0] |= workload.observed(reply.output("observer", attempt.observer.read))
    for key in ("before_stop", "collect"):
        if getattr(workload, key):
            output = reply.output(key)
            if output.status:
                raise TrialFailed(Fault.WORKLOAD, f"'{key}' ended with status {output.status}: {output.last_words}")
            printed.append(json_metrics(output, f"'{key}'", required=key == "collect"))
    return printed


def _beside(run: SensorRun, ours: Mapping[str, float], theirs: Mapping[str, float]) -> dict[str, float]:
    """`theirs`, with `own_` before each name that is taken."""
    experiment = run.sensor.experiment
    taken = {*ours, *LEADING_COLUMNS, *TRAILING_COLUMNS, *(factor.name for factor in experiment.factors)}
    if experiment.each_trial_is_a_search:
        taken |= {experiment.response.metric, f"{experiment.response.metric}_upper"}
    for name in sorted(taken & theirs.keys()):
        run.journal.note(f"A command printed '{name}', a name that is taken. Its number is kept as 'own_{name}'.")
    return {f"own_{name}" if name in taken else name: value for name, value in theirs.items()}


def _accounted(run: SensorRun, workload: Workload, attempt: Attempt, counts: dict[str, float]) -> dict[str, float]:
    assert run.sensor.generator
    census = attempt.traffic.census(run.sensor.generator.options)
    is_drained = "kernel_drops" in counts and counts.get("drain_s", workload.drain) < workload.drain / 2
    sees_all = not workload.is_filtered and ("delivered" in counts or is_drained)
    counts = ledger.reconciled(counts, census, captures=workload.CAPTURES, sees_all=sees_all)
    if attempt.job is None and "processed" not in counts:
        counts["processed"] = ledger.taken_in(counts)
    counts |= ledger.ledger(counts)
    if counts.get("merged", 0) > _NOTABLE * counts["sent"]:
        run.journal.note(
            "The sensor merged packets (GRO, LRO or reassembly) before the workload saw them. "
            "processed and kernel_drops count them as they were on the wire."
        )
    if (
        census is None
        and not workload.CAPTURES
        and counts.get("nic_drops", 0) > counts["sent"] - counts.get("rx_packets", 0)
    ):
        run.journal.note(
            "nic_drops may include non-IP frames, which Linux counts as dropped. "
            "They are told apart only in a capture that lies on the control host."
        )
    return counts


def _cycles(reply: Reply) -> dict[str, float]:
    cycles = [line.split(",")[0] for line in reply.get("cycles.stderr", "").splitlines() if "cycles" in line]
    counted = [int(number) for number in cycles if number.isdecimal()]
    return {"cycles": sum(counted)} if counted else {}


def check_flood(reply: Reply) -> None:
    if "workload.flooded" in reply:
        raise TrialFailed(Fault.WORKLOAD, "the command printed more than 64 MiB, and was stopped")


def _check_ending(workload: Workload, reply: Reply, output: Output, has_traffic: bool) -> None:
    check_flood(reply)
    if "0" in reply.get("free_blocks", "").split() and (workload.CAPTURES or output.status or not output.stdout):
        raise TrialFailed(Fault.DISK, "the sensor's disk is full. Free some space, or set data_dir")
    if "workload.expired" in reply and has_traffic:
        raise TrialFailed(Fault.GENERATOR, "the workload reached its deadline before the traffic was over")
    if "workload.expired" in reply:
        raise TrialFailed(Fault.WORKLOAD, "the command was still running at its timeout, and was stopped")
    stopped = "workload.stopped" in reply
    if stopped and output.status in (-1, _KILLED + 9):
        raise TrialFailed(Fault.WORKLOAD, f"the workload hung: it did not end within {STOP_S} s of being told to")
    if not stopped and "workload.runs_on" not in reply and (output.status or workload.CAPTURES):
        raise _ended_by_itself(output)


def check_server(attempt: Attempt, reply: Reply) -> None:
    """A client fails when its server has gone, and that is not the generator's fault."""
    output, was_ended = reply.output("workload"), reply.keys() & {"workload.stopped", "workload.expired"}
    if attempt.traffic.ADDRESSED and output.status >= 0 and not (was_ended or attempt.is_last):
        check_flood(reply)
        raise _ended_by_itself(output)


def _ended_by_itself(output: Output) -> TrialFailed:
    signal = output.status - _KILLED
    how = f"was killed by signal {signal}" if signal > 0 else f"ended with status {output.status}"
    return TrialFailed(Fault.WORKLOAD, f"the workload {how}: {output.last_words}")


def _sampled(run: SensorRun, reply: Reply) -> dict[str, float]:
    output, has_traffic = reply.output("sampler"), run.sensor.experiment.has_traffic
    if output.status or (has_traffic and "sampler.stopped" not in reply):
        raise TrialFailed(
            Fault.SAMPLER, f"the sampler died with status {output.status}: {Output(0, stderr=output.stderr).last_words}"
        )
    for line in output.stderr.splitlines()[:5]:
        if "ethtool" in line:
            run.journal.note(f"nic_drops may be too low: {line}")
        elif "gave no answer" in line:
            run.journal.note(line)
    try:
        return samples.summarise(output.stdout, has_traffic)
    except FactorbenchError as error:
        raise TrialFailed(Fault.SAMPLER, str(error)) from None

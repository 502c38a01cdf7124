"""A trial's steps on its generator and its router."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from factorbench import ledger
from factorbench.device.agent import Lost, Reply, Request, Shell, Taken, ask
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.jobs import Fault, Job, Symptom, TrialFailed, symptom_in
from factorbench.run.middle.reboots import await_device, quiets_port
from factorbench.run.middle.setups import apply_and_read, note_read_back
from factorbench.run.state import Attempt, SensorRun
from factorbench.settings import Setting
from factorbench.traffic import router
from factorbench.workloads.command import factor_variables

RATE_TOLERANCE_PCT = 5
_POLL_S = 60
_RECOUNT_S = 3
"""Some drivers refresh their counters only every 2 s."""
_JOB = "traffic"


def sending_deadline_s(seconds: float) -> float:
    """Long enough for a generator at half its rate to finish and say so."""
    return 2 * seconds + 15


@contextmanager
def failing_the_attempt(run: SensorRun, attempt: Attempt, shell: Shell, device: Device) -> Iterator[None]:
    """What goes wrong inside is kept, and recorded once the sensor has stopped its workload."""
    try:
        yield
    except Lost as error:
        reason = f"the {device} was lost: {error}"
        # Without the wait, one reboot of a generator would fail trial after trial.
        try:
            await_device(run.sensor, shell)
        except Lost as absence:
            reason += f"; {absence}"
            attempt.is_last = True
        attempt.failure = TrialFailed(Fault.GENERATOR, reason)
    except TrialFailed as failure:
        attempt.failure = TrialFailed(Fault.GENERATOR, failure.reason, failure.symptom)
    except FactorbenchError as error:
        if isinstance(error, Taken):
            run.note_lapse()
        attempt.failure = TrialFailed(Fault.GENERATOR, f"the {device}: {error}")


def _ask(run: SensorRun, shell: Shell, device: Device, request: Request, seconds: float = 0) -> Reply:
    return ask(shell, run.sensor.leases[device], request, run.sensor.silence_s + seconds)


def _settings(run: SensorRun, device: Device, own: Sequence[Setting]) -> Request:
    request = Request(run.sensor.leases[device]).add("clear_trial").apply(own)
    apply_and_read(request, run.sensor.settings(device, run.setup.levels), with_link=device == "generator")
    return request


def set_router(run: SensorRun, attempt: Attempt, shell: Shell) -> None:
    sensor = run.sensor
    own = [Setting(*each) for each in router.preparation(attempt.traffic, sensor.wiring.traffic_address or "")]
    request = _settings(run, "router", own).add("run", "counters", *router.counters_command(sensor.router_port))
    note_read_back(run, _ask(run, shell, "router", request), sensor.settings("router", run.setup.levels))


def read_router(run: SensorRun, attempt: Attempt, shell: Shell) -> None:
    request = Request(run.sensor.leases["router"])
    request.add("run", "counters", *router.counters_command(run.sensor.router_port))
    attempt.counts |= router.metrics(_ask(run, shell, "router", request).output("counters"), attempt.traffic)


def send(run: SensorRun, attempt: Attempt, shell: Shell, *, has_own_session: bool) -> None:
    """Returns once the traffic has ended, and has been counted."""
    sensor, traffic = run.sensor, attempt.traffic
    assert sensor.generator
    port, options = sensor.generator.port, sensor.generator.options
    port = replace(port, variables=factor_variables(attempt.site.levels), passes_sent=attempt.passes_sent)
    job = traffic.job(port, options)
    if cpu := sensor.host.generator_cpu:
        job = replace(job, argv=("taskset", "-c", cpu, *job.argv))
    deadline_s = sending_deadline_s(traffic.longest_s(options))

    own = [] if traffic.ADDRESSED else [Setting("up", "", "on")]
    own += [Setting(*setting) for setting in traffic.preparation(port)]
    request = _settings(run, "generator", own)
    if quiets_port(sensor):
        request.add("quiet_port").add("await_link")
    flags = "urgent,own_session" if has_own_session else "urgent"
    when = [] if traffic.ADDRESSED else ["counting_port"]
    request.start(_JOB, job, deadline_s, user=port.login_user, flags=flags, when=when)

    if deadline_s <= 2 * _POLL_S:
        reply = _await_traffic(run, shell, request, job, deadline_s)
    else:
        reply = _ask(run, shell, "generator", request)
        # Short calls outlive no firewall's idle timeout, and soon notice a dead generator. The job has a deadline.
        while "running" in _ask(run, shell, "generator", _on_port(run).add("poll_job", _JOB, _POLL_S), _POLL_S):
            pass
        reply.update(_await_traffic(run, shell, _on_port(run), job, 0))
    note_read_back(run, reply, sensor.settings("generator", run.setup.levels))
    _count(run, attempt, shell, job, reply)


def _on_port(run: SensorRun) -> Request:
    return Request(run.sensor.leases["generator"], with_interface=False)


def _await_traffic(run: SensorRun, shell: Shell, request: Request, job: Job, deadline_s: float) -> Reply:
    # A job that has passed its deadline is given 5 s to end.
    seconds = deadline_s + 6
    request.await_job(_JOB, seconds).report(_JOB, job).add("report_port", _JOB)
    return _ask(run, shell, "generator", request, seconds)


def _count(run: SensorRun, attempt: Attempt, shell: Shell, job: Job, reply: Reply) -> None:
    if job.is_shell:
        attempt.texts |= {key: reply.get(key, "") for key in (f"{_JOB}.stdout", f"{_JOB}.stderr")}
    if f"{_JOB}.expired" in reply and not run.current.purpose.MAY_FALL_SHORT:
        raise TrialFailed(Fault.GENERATOR, "the generator took more than twice its time, and was stopped")
    try:
        claimed = attempt.traffic.metrics(reply.output(_JOB, job.read))
    except TrialFailed as failure:
        # The reason quotes the generator's program.
        raise TrialFailed(failure.fault, failure.reason, symptom_in(failure.reason)) from None
    counts, surplus = claimed, ""
    if attempt.traffic.is_counted_by_port and 0 <= int(reply.get("port.sent", -1)) < claimed["sent"]:
        recount = _on_port(run).add("report_port", _JOB, int(claimed["sent"]), _RECOUNT_S)
        reply = _ask(run, shell, "generator", recount, _RECOUNT_S)
        counts = ledger.as_transmitted(claimed, int(reply["port.sent"]))
    if counts.get("sent") != claimed.get("sent"):
        surplus = f"the generator claimed {claimed['sent']:,.0f} packets, and {counts['sent']:,.0f} left its port"
        if not counts["sent"]:
            raise TrialFailed(Fault.GENERATOR, f"{surplus}. Check the port's link and its qdisc", Symptom.OVERCOUNT)
        run.journal.note("The generator claimed more packets than left its port. Only those that left count as sent.")
    _check_rate(run, counts, int(reply.get("port.mbps", 0)), surplus)
    attempt.counts |= counts


def _check_rate(run: SensorRun, counts: dict[str, float], line_mbps: int, surplus: str) -> None:
    if line_mbps > 0 and ledger.exceeds_line(counts, line_mbps):
        raise TrialFailed(
            Fault.GENERATOR,
            f"the generator claimed {counts['offered_pps']:,.0f} packets a second, more than its port's {line_mbps} "
            "Mbit/s can carry, so they were not all sent. Lower the rate or the frames' size",
            Symptom.OVERCOUNT,
        )
    error = counts.get("rate_error_pct", 0)
    if error > RATE_TOLERANCE_PCT or (error < -RATE_TOLERANCE_PCT and not run.current.purpose.MAY_FALL_SHORT):
        detail = f" ({surplus})" if surplus else ""
        raise TrialFailed(
            Fault.GENERATOR,
            f"the generator missed its rate by {error:+.1f}%{detail}; {RATE_TOLERANCE_PCT}% is allowed. "
            "Lower the rate, free the generator of other work, or turn flow control off",
            Symptom.OVERCOUNT if surplus else Symptom.OTHER,
        )

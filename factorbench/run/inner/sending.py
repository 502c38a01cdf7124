"""The inner loop's steps on generators and routers. One request serves all of a device's sensors."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from factorbench import ledger
from factorbench.device.agent import Lost, Reply, Request, Shell, Taken, ask_each
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device, Setting
from factorbench.jobs import Fault, TrialFailed
from factorbench.run.middle.reboots import await_device, quiets_port
from factorbench.run.middle.setups import apply_and_read, note_read_back
from factorbench.run.sensor import Sensor
from factorbench.run.state import Attempt, SensorRun
from factorbench.traffic import router
from factorbench.workloads.command import factor_variables

RATE_TOLERANCE_PCT = 5
_ROUND_TRIP_MARGIN = 1.5
_HOLD_S_PER_PORT = 0.25
"""A port that takes longer to prepare, as one with a dead link does, is not waited for by the others."""
_POLL_S = 60
_RECOUNT_S = 3
"""Some drivers refresh their counters only every 2 s."""
_JOB = "traffic"
_Reader = Callable[[SensorRun, Attempt, Reply], None]
_Step = tuple[SensorRun, Attempt, Request, _Reader]


def make_traffic(runs: Sequence[SensorRun], shells: Mapping[str, Shell]) -> None:
    """For every trial that has been started. Returns once the traffic has ended, and has been counted."""
    routers, generators = (
        sorted({run.sensor.leases[device].host for run in runs if run.attempt and device in run.sensor.leases})
        for device in ("router", "generator")
    )
    for host in routers:
        _set_router(runs, shells[host], host)
    # The first generator called is told to wait until the last will have been.
    sensors = [run.sensor for run in runs if run.attempt]
    trips = {s.leases["generator"].host: s.generator.round_trip_s for s in sensors if s.generator}
    start_at = time.monotonic() + _ROUND_TRIP_MARGIN * sum(sorted(trips.values())[1:])
    for attempt in (run.attempt for run in runs if run.attempt):
        attempt.start_at = start_at
    for host in generators:
        # The last is waited for in the call that starts it, which saves a round trip.
        _send(runs, shells[host], host, wait=host == generators[-1])
    for host in generators[:-1]:
        _await_traffic(runs, shells[host], host)
    for host in routers:
        _read_router(runs, shells[host], host)


def _armed(runs: Sequence[SensorRun], device: Device, host: str) -> list[tuple[SensorRun, Attempt]]:
    return [
        (run, run.attempt)
        for run in runs
        if run.attempt and not run.attempt.failure and device in run.sensor.leases
        if run.sensor.leases[device].host == host
    ]


def _exchange(
    shell: Shell,
    device: Device,
    steps: Sequence[_Step],
    seconds: float,
) -> None:
    """Send every step's request at once, and hand each reply to its reader. A failure fails that sensor's trial."""
    if not steps:
        return
    as_root = any(run.sensor.leases[device].as_root for run, *_ in steps)
    seconds += max(run.sensor.silence_s for run, *_ in steps)
    try:
        replies = ask_each(shell, [request for _, _, request, _ in steps], as_root=as_root, seconds=seconds)
    except Lost as error:
        reason = f"the {device} was lost: {error}"
        # Without the wait, one reboot of a generator would fail trial after trial.
        try:
            await_device(steps[0][0].sensor, shell)
        except Lost as absence:
            reason += f"; {absence}"
            for _, attempt, *_ in steps:
                attempt.is_last = True
        replies = [Reply(fault=Fault.GENERATOR, error=reason)] * len(steps)
    for (run, attempt, _, read), reply in zip(steps, replies, strict=True):
        try:
            if not attempt.failure:
                read(run, attempt, reply.checked())
        except TrialFailed as failure:
            attempt.failure = TrialFailed(Fault.GENERATOR, failure.reason)
        except FactorbenchError as error:
            if isinstance(error, Taken):
                run.note_lapse()
            attempt.failure = TrialFailed(Fault.GENERATOR, f"the {device}: {error}")


def _settings(run: SensorRun, device: Device, own: Sequence[Setting]) -> Request:
    request = Request(run.sensor.leases[device]).add("clear_trial").apply(own)
    apply_and_read(request, run.sensor.settings(device, run.setup.levels), with_link=device == "generator")
    return request


def _read_back(device: Device) -> _Reader:
    def read(run: SensorRun, _: Attempt, reply: Reply) -> None:
        note_read_back(run, reply, run.sensor.settings(device, run.setup.levels))

    return read


def _set_router(runs: Sequence[SensorRun], shell: Shell, host: str) -> None:
    steps = []
    for run, attempt in _armed(runs, "router", host):
        own = [Setting(*each) for each in router.preparation(attempt.traffic, run.sensor.wiring.traffic_address or "")]
        request = _settings(run, "router", own).add("run", "counters", *_counters(run.sensor))
        steps.append((run, attempt, request, _read_back("router")))
    _exchange(shell, "router", steps, 0)


def _counters(sensor: Sensor) -> tuple[str, ...]:
    return router.counters_command(sensor.router_port)


def _read_router(runs: Sequence[SensorRun], shell: Shell, host: str) -> None:
    def read(_: SensorRun, attempt: Attempt, reply: Reply) -> None:
        attempt.counts |= router.metrics(reply.output("counters"), attempt.traffic)

    steps = [
        (run, attempt, Request(run.sensor.leases["router"]).add("run", "counters", *_counters(run.sensor)), read)
        for run, attempt in _armed(runs, "router", host)
    ]
    _exchange(shell, "router", steps, 0)


def _send(runs: Sequence[SensorRun], shell: Shell, host: str, *, wait: bool) -> None:
    armed = _armed(runs, "generator", host)
    # Ports are prepared one after another, so their jobs are held back and then released together.
    hold_s = math.ceil(_HOLD_S_PER_PORT * len(armed)) if len(armed) > 1 else 0
    steps: list[_Step] = []
    for run, attempt in armed:
        generator = run.sensor.generator
        assert generator
        port = replace(generator.port, variables=factor_variables(attempt.site.levels))
        try:
            attempt.sending = attempt.traffic.job(port, generator.options)
        except FactorbenchError as error:
            attempt.failure = TrialFailed(Fault.GENERATOR, str(error))
            continue
        own = [] if attempt.traffic.ADDRESSED else [Setting("up", "", "on")]
        own += (Setting(*setting) for setting in attempt.traffic.preparation(generator.port))
        request = _settings(run, "generator", own)
        if quiets_port(run.sensor):
            request.add("quiet_port").add("await_link")
        delay_s = max(0, attempt.start_at - time.monotonic())
        when = ["after", f"{delay_s:.3f}"] if delay_s else []
        when += ["held", str(hold_s)] if hold_s else []
        when += [] if attempt.traffic.ADDRESSED else ["counting_port"]
        deadline_s = _deadline_s(run.sensor, attempt) + delay_s + hold_s
        request.start(_JOB, attempt.sending, deadline_s, user=generator.port.login_user, flags="urgent", when=when)
        steps.append((run, attempt, request, _read_back("generator")))
    if hold_s:
        release = Request().add("release_jobs", _JOB, *(run.sensor.leases["generator"].folder for run, _ in armed))
        steps.append((*armed[0], release, lambda *_: None))
    if wait:
        _await_traffic(runs, shell, host, steps, hold_s)
    else:
        _exchange(shell, "generator", steps, hold_s)


def _await_traffic(
    runs: Sequence[SensorRun], shell: Shell, host: str, starts: Sequence[_Step] = (), hold_s: float = 0
) -> None:
    steps, longest = list(starts), 0.0
    is_long = any(_deadline_s(run.sensor, attempt) > 2 * _POLL_S for run, attempt in _armed(runs, "generator", host))
    if is_long:
        _exchange(shell, "generator", steps, hold_s)
        _poll(runs, shell, host)
        steps = []
    recounts: list[_Step] = []
    for run, attempt in _armed(runs, "generator", host):
        assert attempt.sending
        seconds = 6 + (0 if is_long else _deadline_s(run.sensor, attempt) + max(0, attempt.start_at - time.monotonic()))
        request = Request(run.sensor.leases["generator"], with_interface=False).await_job(_JOB, seconds)
        request.report(_JOB, attempt.sending).add("report_port", _JOB)
        steps.append((run, attempt, request, partial(_read_traffic, recounts)))
        longest = max(longest, seconds)
    _exchange(shell, "generator", steps, longest + hold_s)
    _exchange(shell, "generator", recounts, _RECOUNT_S * len(recounts))


def _poll(runs: Sequence[SensorRun], shell: Shell, host: str) -> None:
    """Wait in short calls, which outlive no firewall's idle timeout and soon notice a dead generator.

    Each job has its own deadline on the generator, so this ends.
    """
    running: list[SensorRun] = []

    def read(run: SensorRun, _: Attempt, reply: Reply) -> None:
        running.extend([run] if "running" in reply else [])

    while armed := _armed(runs, "generator", host):
        seconds = math.ceil(_POLL_S / len(armed))
        steps: list[_Step] = []
        for run, attempt in armed:
            request = Request(run.sensor.leases["generator"], with_interface=False)
            steps.append((run, attempt, request.add("poll_job", _JOB, seconds), read))
        _exchange(shell, "generator", steps, seconds * len(armed))
        runs = running.copy()
        running.clear()


def sending_deadline_s(seconds: float) -> float:
    """Long enough for a generator at half its rate to finish and say so."""
    return 2 * seconds + 15


def _deadline_s(sensor: Sensor, attempt: Attempt) -> float:
    assert sensor.generator
    return sending_deadline_s(attempt.traffic.longest_s(sensor.generator.options))


def _read_traffic(recounts: list[_Step], run: SensorRun, attempt: Attempt, reply: Reply) -> None:
    assert attempt.sending
    if attempt.sending.is_shell:
        attempt.texts |= {key: reply.get(key, "") for key in (f"{_JOB}.stdout", f"{_JOB}.stderr")}
    if f"{_JOB}.expired" in reply and not run.current.purpose.MAY_FALL_SHORT:
        raise TrialFailed(Fault.GENERATOR, "the generator took more than twice its time, and was stopped")
    counts = attempt.traffic.metrics(reply.output(_JOB, attempt.sending.read))
    if attempt.traffic.is_counted_by_port and 0 <= int(reply.get("port.sent", -1)) < counts["sent"]:
        request = Request(run.sensor.leases["generator"], with_interface=False)
        request.add("report_port", _JOB, int(counts["sent"]), _RECOUNT_S)
        recounts.append((run, attempt, request, partial(_read_recount, counts)))
    else:
        _accept(run, attempt, counts, reply)


def _read_recount(claimed: dict[str, float], run: SensorRun, attempt: Attempt, reply: Reply) -> None:
    counts = ledger.as_transmitted(claimed, int(reply["port.sent"]))
    if counts["sent"] == claimed["sent"]:
        _accept(run, attempt, counts, reply)
        return
    surplus = f"the generator claimed {claimed['sent']:,.0f} packets, and {counts['sent']:,.0f} left its port"
    if not counts["sent"]:
        raise TrialFailed(Fault.GENERATOR, f"{surplus}. Check the port's link and its qdisc")
    run.journal.note("The generator claimed more packets than left its port. Only those that left count as sent.")
    _accept(run, attempt, counts, reply, f" ({surplus})")


def _accept(run: SensorRun, attempt: Attempt, counts: dict[str, float], reply: Reply, detail: str = "") -> None:
    speed, error = int(reply.get("port.mbps", 0)), counts.get("rate_error_pct", 0)
    if speed > 0 and ledger.exceeds_line(counts, speed):
        raise TrialFailed(
            Fault.GENERATOR,
            f"the generator claimed {counts['offered_pps']:,.0f} packets a second, more than its port's {speed} Mbit/s "
            "can carry, so they were not all sent. Lower the rate or the frames' size",
        )
    if error > RATE_TOLERANCE_PCT or (error < -RATE_TOLERANCE_PCT and not run.current.purpose.MAY_FALL_SHORT):
        raise TrialFailed(
            Fault.GENERATOR,
            f"the generator missed its rate by {error:+.1f}%{detail}; {RATE_TOLERANCE_PCT}% is allowed. "
            "Lower the rate, free the generator of other work, or turn flow control off",
        )
    attempt.counts |= counts

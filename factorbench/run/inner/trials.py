"""A trial on the sensor: start the workload and the sampler, then let it drain and stop them."""

import math
import secrets
import signal
import time
from collections.abc import Mapping
from dataclasses import replace

from factorbench.analysis.study import Levels
from factorbench.device.agent import Reply, Request, Shell, ask
from factorbench.experiment.secrets import hide
from factorbench.fields import members
from factorbench.jobs import Fault, Symptom, TrialFailed, symptom_in
from factorbench.run.inner.measuring import STOP_S, check_flood, check_server, measure
from factorbench.run.inner.sending import sending_deadline_s
from factorbench.run.middle.setups import check_boot
from factorbench.run.sensor import Sensor
from factorbench.run.state import Attempt, RunningOn, SensorRun
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Site, Workload
from factorbench.workloads.command import shell_job

OWN_SAMPLER = "own-sampler"
"""The name of the user's sampler on the sensor."""
_COLLECT_S = 60
_COUNT_S = 15
_OBSERVER_S = 60
_COMMAND_S = 600
_FLUSH_S = 5
"""For how long at most the disk is timed after a trial."""
_DISK_S = 90
"""How long a slow disk may then take over the writes that it has begun."""
_BETWEEN_TASKS_S = 60
"""What Ansible and the other devices of a trial may take, on a busy control host."""
_KEPT_CHARACTERS = 4096
_SAMPLES_BYTES = 64 * 2**20
_TRAFFIC_SHARE = 0.1
"""Packets that arrive at less than this share of the offered rate are the link's own chatter."""


def site(sensor: Sensor, interface: str, workload: Workload, levels: Levels, every_s: float | None = None) -> Site:
    lease = sensor.lease
    scratch = f"{workload.data_dir or sensor.wiring.data_dir or lease.folder}/factorbench-{secrets.token_hex(6)}"
    state, named = lease.folder.rpartition("/")[0], sensor.named(levels)
    return Site(
        interface, state, f"{lease.files}/work", scratch, named, watch_every_s=every_s, real_port=sensor.host.real_port
    )


def start(run: SensorRun, shell: Shell) -> None:
    sensor, current, levels = run.sensor, run.current, run.setup.levels
    experiment = sensor.effective
    if (traffic := current.purpose.traffic(run, experiment.traffic_at(levels))) is None:
        return
    workload = _off_the_generators_cpu(sensor, current.purpose.workload(run, experiment.workload_at(levels)))
    earlier, current.running_on = current.running_on, None
    if earlier and _start(run, shell, workload, traffic, earlier):
        return
    _start(run, shell, workload, traffic, None)


def _may_run_on(run: SensorRun, workload: Workload, traffic: Traffic) -> bool:
    """Whether the workload can serve the set-up's next trial too, which saves loading its rules again."""
    sensor, current = run.sensor, run.current
    if not (workload.count_signal and sensor.generator and traffic.may_go_on(sensor.generator.options)):
        return False
    # On a shared port it would take in the other sensors' packets meanwhile.
    if sensor.turn.sharing > 1 or sensor.experiment.searches_rules or current.purpose.watch_every_s(sensor):
        return False
    return current.purpose.SHARES_A_START and current.purpose.most_trials(sensor) - current.trials_made > 1


def _start(run: SensorRun, shell: Shell, workload: Workload, traffic: Traffic, earlier: RunningOn | None) -> bool:
    """False where the `earlier` workload has gone, and nothing was started."""
    sensor, current, experiment = run.sensor, run.current, run.sensor.effective
    place = site(sensor, current.interface, workload, run.setup.levels, current.purpose.watch_every_s(sensor))
    place = replace(earlier.site if earlier else place, runs_on=_may_run_on(run, workload, traffic))
    attempt = current.attempt = Attempt(place, traffic, workload.pinned_job(place), workload.observer(place))

    request, seconds = Request(sensor.lease), sensor.silence_s + workload.ready_timeout
    if earlier:
        attempt.passes_sent = earlier.passes_sent
        request.add("go_on_with_workload", math.ceil(_deadline_s(sensor, workload, attempt)))
    else:
        request.add("stop_workload", STOP_S)
    if experiment.cool_down_c is not None:
        request.add("cool_down", round(experiment.cool_down_c * 1000), math.ceil(experiment.recovery.wait))
        seconds += experiment.recovery.wait
    user = sensor.host.login_user if attempt.job and attempt.job.as_login_user else ""
    if not earlier:
        request.add("make_scratch", place.scratch, user)
    if attempt.observer:
        request.start("observer", attempt.observer, _deadline_s(sensor, workload, attempt) + _OBSERVER_S)
        request.add("await_ready", "observer", _OBSERVER_S, attempt.observer.ready)
        seconds += _OBSERVER_S
    _start_jobs(request, run, workload, attempt, is_running=earlier is not None)
    reply = ask(shell, sensor.lease, request, seconds)
    if "workload.gone" in reply:
        return False
    check_boot(run, reply)
    if "still_hot" in reply:
        run.journal.note(f"The CPU did not always cool to {experiment.cool_down_c:g} C within recovery.wait.")
    if name := reply.get("unready"):
        attempt.texts["workload"] = _printed(sensor, reply)
        check_flood(reply)
        output = reply.output(name)
        if name == "observer":
            workload.observed(output)
        how = f"ended with status {output.status} before it was" if output.status >= 0 else "did not get"
        fault = {"workload": Fault.WORKLOAD, "sampler": Fault.SAMPLER}.get(name, Fault.GENERATOR)
        symptom = _symptom_of(reply, name) if output.status >= 0 else Symptom.NOT_READY
        raise TrialFailed(fault, f"the {name} {how} ready: {output.last_words}", symptom)
    return True


def _symptom_of(reply: Reply, job: str) -> Symptom:
    """Of a job that has failed."""
    output = reply.output(job)
    was_ended = reply.keys() & {f"{job}.stopped", f"{job}.expired", f"{job}.flooded"}
    symptom = symptom_in(output.last_words)
    if symptom is Symptom.OTHER and output.status == 128 + signal.SIGKILL and not was_ended:
        return Symptom.KILLED
    return symptom


def _off_the_generators_cpu(sensor: Sensor, workload: Workload) -> Workload:
    host = sensor.host
    if not host.generator_cpu or (workload.cpus and int(host.generator_cpu) not in members(workload.cpus)):
        return workload
    return workload.model_copy(update={"cpus": host.other_cpus})


def deadline_s(sensor: Sensor, workload: Workload, traffic: Traffic) -> float:
    """When the workload ends by itself, should the control host not come back to stop it."""
    if sensor.generator is None:
        return float(getattr(workload, "timeout", _COMMAND_S))
    seconds = workload.ready_timeout + sending_deadline_s(traffic.longest_s(sensor.generator.options)) + workload.drain
    if workload.before_stop:
        seconds += _COLLECT_S
    return seconds + _BETWEEN_TASKS_S + sensor.turn.held_up_s


def _deadline_s(sensor: Sensor, workload: Workload, attempt: Attempt) -> float:
    return deadline_s(sensor, workload, attempt.traffic) + (_OBSERVER_S if attempt.observer else 0)


def _start_jobs(request: Request, run: SensorRun, workload: Workload, attempt: Attempt, *, is_running: bool) -> None:
    sensor, every_s = run.sensor, attempt.site.watch_every_s
    job, traffic, has_traffic = attempt.job, attempt.traffic, sensor.experiment.has_traffic
    deadline, ready_s = _deadline_s(sensor, workload, attempt), math.ceil(workload.ready_timeout)
    if server := traffic.server(sensor.wiring.traffic_address or ""):
        request.start("server", server, deadline, user=sensor.host.login_user)
        request.add("await_ready", "server", ready_s, server.ready)
    if job and not is_running:
        when = () if job.ready or has_traffic else ("once_sampling",)
        request.start(
            "workload", job, deadline, user=sensor.host.login_user, flags="" if job.ready else "quota", when=when
        )
    if job and job.ready and not is_running:
        request.add("await_ready", "workload", ready_s, job.ready).add("impose_quota", "workload")
    interval = every_s or sensor.experiment.sample_interval or min(1.0, max(0.1, (traffic.seconds or 5) / 5))
    script = OWN_SAMPLER if sensor.experiment.sampler else "gather_stats.bash"
    ending = "" if has_traffic else "with_workload"
    request.add("start_sampler", script, f"{deadline + 10:.2f}", f"{interval:.3f}", ending)
    if job and has_traffic:
        least_pps = int(_TRAFFIC_SHARE * (traffic.pps or 0))
        limits = (round(100 * workload.settle_s), round(100 * workload.drain))
        request.add("start_drain_watch", f"{deadline:.2f}", least_pps, *limits)
    request.add("await_ready", "sampler", 20, "interval_s")
    if job and every_s:
        tally = workload.tally(attempt.site)
        asking = (tally.signal, tally.file, tally.processed) if tally else ()
        request.add("start_soak_watch", f"{deadline:.2f}", f"{every_s:.3f}", attempt.site.scratch, *asking)
    if sensor.host.counts_cycles and workload.CAPTURES:
        request.add("start_cycle_count", f"{deadline:.2f}")


def stop(run: SensorRun, shell: Shell) -> dict[str, float]:
    """The trial's metrics. Raises `TrialFailed` or `Lost`, once everything has been stopped."""
    sensor, attempt = run.sensor, run.attempt
    assert attempt
    job, has_traffic = attempt.job, sensor.experiment.has_traffic
    workload = sensor.effective.workload_at(run.setup.levels)
    request = Request(sensor.lease, with_interface=False)
    if not has_traffic:
        waited = _deadline_s(sensor, workload, attempt) + 10
        request.await_job("workload", waited).await_job("sampler", 10)
    else:
        waited = math.ceil(workload.drain + workload.settle_s) + 5
        request.add("await_drain", waited) if job else request.add("nap", workload.settle_s)
        if attempt.observer:
            request.add("write_file", f"{sensor.lease.folder}/jobs/observer/drained", "")
            request.await_job("observer", _OBSERVER_S).report("observer", attempt.observer)
            waited += _OBSERVER_S
        if attempt.site.watch_every_s:
            request.add("end_job", "watch", "KILL", 5).add("report_job", "watch", _SAMPLES_BYTES)
        request.add("stop_sampler").add("end_job", "cycles", "INT", 5)
    waited += _ask_user(request, "before_stop", workload.before_stop, sensor, attempt)
    if attempt.site.runs_on and not attempt.failure:
        request.add("count_or_stop_workload", workload.count_signal, round(100 * workload.drain / 2), STOP_S)
        waited += _COUNT_S
    elif has_traffic:
        request.add("end_job", "workload", "TERM", STOP_S, "whole" if job and job.is_shell else "")
    request.add("report_job", "sampler", _SAMPLES_BYTES)
    if job:
        request.report("workload", job).add("report_free_space", attempt.site.scratch)
    if sensor.host.counts_cycles:
        request.add("report_job", "cycles")
    waited += _ask_user(request, "collect", workload.collect, sensor, attempt)
    if job and has_traffic:
        request.add("time_disk", attempt.site.scratch, _FLUSH_S, "keep" if attempt.site.runs_on else "")
        waited += _FLUSH_S + _DISK_S
    request.add("clear_trial_but_workload" if attempt.site.runs_on else "clear_trial")
    if sensor.experiment.meter:
        request.add("report_time")
    reply = ask(shell, sensor.lease, request, sensor.silence_s + waited + STOP_S * has_traffic)
    attempt.clock_ahead_s = float(reply["time"]) - time.time() if "time" in reply else 0
    check_boot(run, reply)
    attempt.texts |= {name: reply.get(f"{name}.stdout", "") for name in ("sampler", "watch")}
    attempt.texts["workload"] = _printed(sensor, {**attempt.texts, **reply})
    try:
        if attempt.failure:
            check_server(attempt, reply)
            raise attempt.failure
        metrics = measure(run, workload, attempt, reply)
    except TrialFailed as failure:
        if failure.fault is Fault.WORKLOAD and failure.symptom is Symptom.OTHER:
            failure.symptom = _symptom_of(reply, "workload")
        raise
    # Flows that have filled a memory limit would be in the next trial's way.
    if "workload.runs_on" in reply and workload.share_taken(metrics) == 1:
        assert sensor.generator
        capture = attempt.traffic.first_pass(sensor.generator.options)
        passes = math.ceil(metrics["sent"] / capture.packets) if capture else 0
        run.current.running_on = RunningOn(attempt.site, attempt.passes_sent + passes)
    return metrics


def _ask_user(request: Request, name: str, command: str | None, sensor: Sensor, attempt: Attempt) -> float:
    """Run one of the user's commands as the workload's user. Returns how long that may take."""
    if not command:
        return 0
    job = shell_job(command, attempt.site, as_root=not (attempt.job and attempt.job.as_login_user))
    request.start(name, job, _COLLECT_S, user=sensor.host.login_user).await_job(name, _COLLECT_S + 10).report(name, job)
    return _COLLECT_S


def _printed(sensor: Sensor, reply: Mapping[str, str]) -> str:
    """The end of what the trial's programs printed, for `output/`."""
    jobs = ("workload", "observer", "before_stop", "collect", "traffic")
    streams = (f"{job}.{stream}" for job in jobs for stream in ("stdout", "stderr"))
    texts = {name: hide(reply[name], sensor.secrets)[-_KEPT_CHARACTERS:] for name in streams if reply.get(name)}
    return "".join(f"==> {name} <==\n{text.rstrip()}\n" for name, text in texts.items())

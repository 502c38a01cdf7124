"""Before a set-up's first trial: the offline passes that its `seen_pct` rests on."""

from factorbench.device.agent import Request, Shell, ask, upload
from factorbench.jobs import Upload
from factorbench.packets.capture import Capture
from factorbench.run.inner.seeing import comparison, remark
from factorbench.run.inner.trials import site
from factorbench.run.state import SensorRun
from factorbench.workloads.base import Workload
from factorbench.workloads.sight import Sight

_READING_S = 900
"""What an offline pass may take, once the workload has started."""


def look(run: SensorRun, shell: Shell) -> None:
    """Make the offline passes that the set-up needs and the run has not made yet. Raises `TrialFailed`."""
    sensor = run.sensor
    if not (compared := comparison(sensor, run.setup.levels)):
        return
    # With the baseline's options a pass gives only the alerts to expect, and those are for the planner's own trials.
    if not compared.differs and (not run.setup.number or sensor.experiment.each_trial_is_a_search):
        return
    for workload in (compared.baseline, compared.own):
        if sensor.folder.seen.offline_pass(compared.key(workload)) is not None:
            continue
        sight = _pass_on_sensor(run, shell, workload, compared.capture)
        if sight is None and compared.differs:
            sight = workload.sight_of(compared.capture)
        if sight is not None:
            sensor.folder.seen.keep_pass(compared.key(workload), sight)


def _pass_on_sensor(run: SensorRun, shell: Shell, workload: Workload, capture: Capture) -> Sight | None:
    sensor, lease = run.sensor, run.sensor.lease
    place, copy = site(sensor, run.current.interface, workload, {}), Upload(capture.path, f"{capture.sha256}.pcap")
    path = f"{lease.files}/{copy.name}"
    if (job := workload.offline_job(place, path, capture.packets)) is None:
        return None
    seconds = workload.ready_timeout + _READING_S
    is_there = "capture" in ask(shell, lease, Request(lease).add("probe_file", "capture", path), sensor.silence_s)
    request = upload(shell, lease, [] if is_there else [copy], "capture", sensor.silence_s + _READING_S)
    request.add("clear_trial").add("make_scratch", place.scratch, "").start("offline", job, seconds)
    request.await_job("offline", seconds + 10).report("offline", job).add("clear_trial")
    output = ask(shell, lease, request, sensor.silence_s + seconds).output("offline", job.read)
    sight = workload.sight_in(output)
    remark(run, workload.remarks(output))
    return sight

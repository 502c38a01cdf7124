"""Read what the sensor and its workload have before any trial changes them."""

import math

from factorbench.analysis.study import as_text
from factorbench.device.agent import Reply, Request, Shell, ask
from factorbench.errors import FactorbenchError
from factorbench.experiment.baselines import UNSET, is_readable, read_on_sensor
from factorbench.experiment.knobs import UNMEASURED
from factorbench.experiment.targets import Target
from factorbench.jobs import Output
from factorbench.run.inner.measuring import STOP_S
from factorbench.run.inner.trials import site
from factorbench.run.preflight.programs import CHECKS_S
from factorbench.run.sensor import Sensor
from factorbench.settings import Setting


def read_baselines(sensor: Sensor, shell: Shell, interface: str) -> dict[str, list[str]]:
    """What the sensor has now, for each factor where that can be known."""
    experiment, workload = sensor.effective, sensor.effective.workload_at({})
    factors = [factor for factor in sensor.factors if is_readable(factor, experiment, UNMEASURED)]
    request = Request(sensor.lease)
    for place, factor in enumerate(factors):
        for index, target in enumerate(read_on_sensor(factor, experiment)):
            if target.set_by_agent:
                setting = target.setting(factor.known_levels[0])
                request.add("read_setting", f"found.{place}.{index}", setting.kind, setting.key)
    reply = ask(shell, sensor.lease, request, sensor.silence_s + CHECKS_S) if factors else Reply()
    running = _inspect(sensor, shell, interface)

    def shown(target: Target, name: str) -> str:
        if target.set_by_agent:
            return reply[name]
        level = workload.level_in_use(target.key, running, sensor.configured_port(interface)) if running else None
        return UNSET if level is None else as_text(level)

    return {
        factor.name: [shown(t, f"found.{place}.{index}") for index, t in enumerate(read_on_sensor(factor, experiment))]
        for place, factor in enumerate(factors)
    }


def _inspect(sensor: Sensor, shell: Shell, interface: str) -> Output | None:
    """Start the workload with none of the factors, and stop it again."""
    workload = sensor.effective.workload_at({})
    place = site(sensor, interface, workload, {})
    if (job := workload.inspection(place)) is None:
        return None
    ready_s = math.ceil(workload.ready_timeout)
    request = Request(sensor.lease).apply([Setting("up", "", "on")])
    request.add("clear_trial").add("make_scratch", place.scratch, "").start("workload", job, ready_s + STOP_S)
    request.add("await_ready", "workload", ready_s, job.ready).add("end_job", "workload", "TERM", STOP_S)
    request.report("workload", job).add("clear_trial")
    output = ask(shell, sensor.lease, request, sensor.silence_s + ready_s + STOP_S).output("workload", job.read)
    if output.status:
        raise FactorbenchError(f"{workload.type} does not start on {sensor.lease.host}: {output.last_words}")
    workload.check_inspection(output, sensor.effective.workload_variants())
    return output

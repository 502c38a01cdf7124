"""Makes heats on the sensor, and keeps their times."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from factorbench.analysis.rule_costs.heats import ALL, Heat, Lane, Timing, Timings
from factorbench.device import owner
from factorbench.device.agent import Request, Shell, ask, upload
from factorbench.errors import FactorbenchError
from factorbench.jobs import Output, Symptom, Upload, symptom_in
from factorbench.packets import fresh_flows, heads
from factorbench.packets.capture import Capture
from factorbench.results.rule_costs import STAGE, CostsFolder
from factorbench.run.inner.trials import site
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.workloads.suricata.rule_choice import ChosenRules, choice_text

_READING_S = 1800
"""What the lanes of a heat may take for the capture, all together."""
_APART = "lanes_apart"
"""In `status.json`, once a heat's lanes have not fitted in memory together."""


def capture_of(sensor: Sensor) -> Capture:
    """What the rules are timed on."""
    assert sensor.generator
    options = sensor.generator.options
    if (capture := sensor.effective.traffic_at({}).first_pass(options)) is None:
        raise FactorbenchError(
            "traffic: rule-costs reads the traffic offline too, so it needs the type tcpreplay, with mix: office or a "
            "pcap that lies on the control host."
        )
    return heads.head(capture, options.cache)


class SensorTimer:
    """Makes each heat that the run has not made yet. Raises `TrialFailed` where Suricata fails."""

    def __init__(self, run: SensorRun, shell: Shell, backdrop: str, show_lines: Callable[[], None]) -> None:
        self._run, self._shell, self._backdrop, self._show_lines = run, shell, backdrop, show_lines
        self._sensor, self._folder = run.sensor, CostsFolder(run.sensor.folder)
        self._workload = run.sensor.effective.workload_at({})
        self._capture = capture_of(run.sensor)
        self._made = self._folder.heats()
        self._uploaded: dict[int, str] = {}

    def __call__(self, heat: Heat) -> Timings:
        if not self._made.get(heat.name, {}).keys() >= {lane.name for lane in heat.lanes}:
            self._run.journal.say(f"heat {len(self._made) + 1}  {heat.name}")
            self._run.journal.update_status(**{STAGE: heat.name})
            self._show_lines()
            timings = list(map(self._timing, heat.lanes, self._outputs(heat)))
            for lane, timing in zip(heat.lanes, timings, strict=True):
                self._keep(heat, lane, timing)
            # From the table, so that a resumed run decides on the very same numbers.
            self._made = self._folder.heats()
            owner.renew_folder(self._sensor.folder.path.parents[1], self._sensor.lease.seconds)
        return self._made[heat.name]

    def _outputs(self, heat: Heat) -> list[Output]:
        capture, journal = self._on_sensor(heat.laps), self._run.journal
        if not journal.status().get(_APART):
            outputs = self._race(heat.lanes, capture)
            if not any(output.status and symptom_in(output.stderr) is Symptom.OUT_OF_MEMORY for output in outputs):
                return outputs
            journal.update_status(**{_APART: True})
            journal.note(
                "The sensor's memory does not hold several engines at once, so rules are timed one set after the "
                "other. That is noisier if anything else runs on it."
            )
        return [output for lane in heat.lanes for output in self._race([lane], capture)]

    def _race(self, lanes: Sequence[Lane], capture: str) -> list[Output]:
        """They load one after the other, so that each has the memory limit that those before it leave."""
        sensor, loading_s = self._sensor, math.ceil(self._workload.ready_timeout)
        place = site(sensor, sensor.lease.interface, self._workload, {})
        gate, seconds = f"{place.scratch}/gate", len(lanes) * loading_s + _READING_S
        request, jobs = Request(sensor.lease).add("clear_trial").add("make_scratch", place.scratch, ""), {}
        for number, lane in enumerate(lanes):
            name, choice = f"lane{number}", choice_text(lane.rules, self._backdrop if lane.has_backdrop else "")
            own = replace(place, scratch=f"{place.scratch}/{name}")
            job = jobs[name] = ChosenRules.of(self._workload, choice).timed_job(own, capture, gate)
            request.add("run", "made", "mkdir", own.scratch).start(name, job, seconds)
            request.add("await_ready", name, loading_s, job.ready)
        request.add("write_file", gate, "")
        for name, job in jobs.items():
            request.await_job(name, _READING_S).report(name, job)
        reply = ask(self._shell, sensor.lease, request.add("clear_trial"), sensor.silence_s + seconds)
        if unready := reply.get("unready"):
            if reply.output(unready).status < 0:
                raise FactorbenchError("Suricata was still loading its rules after workload.ready_timeout. Raise that.")
            return [reply.output(unready)] * len(lanes)
        return [reply.output(name, job.read) for name, job in jobs.items()]

    def _timing(self, lane: Lane, output: Output) -> Timing:
        workload = ChosenRules.of(self._workload)
        loaded = workload.rules_loaded(output)
        if lane.name != ALL:
            return workload.timing(output)
        remarks = list(workload.remarks(output))
        if not loaded:
            raise FactorbenchError(" ".join(["No rule loads, so there is nothing to time.", *remarks[:1]]))
        for remark in remarks:
            self._run.journal.note(remark)
        return replace(workload.timing(output), alerts=workload.alerts(output))

    def _keep(self, heat: Heat, lane: Lane, timing: Timing) -> None:
        row = {"heat": heat.name, "lane": lane.name, "rules": len(lane.rules), "laps": heat.laps}
        row |= {"cpu_s": timing.cpu_s, "load_s": timing.load_s, "memory_mb": timing.memory_mb}
        self._folder.heats_table.append(row | {"alerts": json.dumps(timing.alerts) if timing.alerts else ""})

    def _on_sensor(self, laps: int) -> str:
        """The path of the capture, so many times over."""
        if laps not in self._uploaded:
            sensor, lease, capture = self._sensor, self._sensor.lease, self._capture
            assert sensor.generator
            if laps > 1:
                # It writes twice the packets that are asked for.
                options = sensor.generator.options
                capture = fresh_flows.unroll(capture, options.cache, capture.packets * laps // 2, options.named_ports)
            copy, seconds = Upload(capture.path, f"{capture.sha256}.pcap"), sensor.silence_s + _READING_S
            ask(self._shell, lease, upload(self._shell, lease, [copy], "capture", seconds), seconds)
            self._uploaded[laps] = f"{lease.files}/{copy.name}"
        return self._uploaded[laps]

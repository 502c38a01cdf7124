"""Let a sensor's workload drain, stop it, and record the trial."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, SensorStep

from factorbench.run import recording, trials
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        if sensor.attempt:
            with recording.failing_the_trial(sensor):
                recording.record(sensor, trials.stop(sensor, self.shell))

    def answer(self, sensor: Sensor) -> Result:
        return {"lost": bool(sensor.lost and sensor.active)}

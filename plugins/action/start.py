"""Start a sensor's workload, wait until it is ready, and start sampling."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run import recording, trials
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        if trials.has_turn(sensor, self.arguments["inner_pass"]):
            with recording.failing_the_trial(sensor):
                trials.start(sensor, self.shell)

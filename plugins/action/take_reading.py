"""Act on what the user's tasks read from a device, or on their failure."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run import recording, user_tasks
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        item = self.arguments["setting"]
        reading = (item, self.arguments.get("current"), self.arguments.get("failure") or None)
        if item["then"] in ("save", "forget"):
            user_tasks.take_reading(sensor, self.shell, *reading)
        elif sensor.visit:
            with recording.failing_the_trial(sensor, ends_setup=True):
                user_tasks.take_reading(sensor, self.shell, *reading)

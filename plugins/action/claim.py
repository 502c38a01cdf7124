from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run import device_state
from factorbench.run.preflight import claiming
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: claim
short_description: Take a device for the run
description:
  - Locks it, undoes what a killed run left, and checks its programs and settings.
options:
  device: {type: str, description: "C(generator) or C(router), for its port. By default the sensor."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    def act(self, run: SensorRun) -> None:
        if not run.active:
            return
        if device := self.arguments.get("device"):
            with device_state.same_captures(run.sensor):
                claiming.claim_support(run, self.shell, device)
        else:
            state = device_state.confirm(run.sensor, self.shell, local=self.is_local)
            claiming.claim_sensor(run, self.shell, self.definition(), local=self.is_local)
            device_state.record(run.sensor, state)

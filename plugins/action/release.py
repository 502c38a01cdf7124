from contextlib import suppress

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.inner import metering
from factorbench.run.production.diffs import write_diffs
from factorbench.run.teardown import closing

DOCUMENTATION = """
module: release
short_description: Put a device back and unlock it
description:
  - Restores every setting from the record on the device, and reads each back.
options:
  device: {type: str, description: "C(sensor), C(generator), C(router), or C(meter), whose polling is ended."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True

    def perform(self) -> None:
        device = self.arguments.get("device", "sensor")
        # A full disk on the control host must not keep the next device from being put back.
        with suppress(OSError), self.records.run(self.host) as run:
            if device == "meter":
                metering.end(run, self.shell)
            elif device in run.sensor.leases:
                if device == "sensor":
                    write_diffs(run, self.shell)
                closing.release(run, self.shell, device)

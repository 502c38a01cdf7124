from contextlib import suppress

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.production.diffs import write_diffs
from factorbench.run.teardown import closing

DOCUMENTATION = """
module: release
short_description: Put a device back and unlock it
description:
  - Restores every setting from the record on the device, and reads each back.
options:
  device: {type: str, description: "C(sensor), C(generator) or C(router)."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True

    def perform(self) -> None:
        device = self.arguments.get("device", "sensor")
        # A full disk on the control host must not keep the next device from being put back.
        with suppress(OSError), self.memory.runs([self.host]) as (run,):
            if device in run.sensor.leases:
                if device == "sensor":
                    write_diffs(run, self.shell)
                closing.release(run, self.shell, device)

from contextlib import suppress

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run import stopping, turns

DOCUMENTATION = """
module: give_up
short_description: Take a sensor out of the run after one of its tasks has failed
description:
  - Frees its generator port, and lets its pool go on without it.
options:
  reason: {type: str, description: "What the task said."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True

    def perform(self) -> None:
        # It must not fail, even on a full disk: the sensor would leave the play, and would not be put back.
        with suppress(OSError), self.records.run(self.host) as run:
            run.end_setup()
            turns.free_port(self.records, run)
            if run.active and not stopping.exit_status():
                run.put_aside(self.arguments["reason"])

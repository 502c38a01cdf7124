from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, SensorStep

from factorbench.run import outer
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: plan
short_description: Plan a sensor's next round
description:
  - Returns a slot for each set-up to measure, and none once the verdict is written.
options:
  soaking: {type: bool, description: "Every sensor has its verdict, so the soak may begin."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    def act(self, run: SensorRun) -> None:
        if run.active and (verified := self.verified()):
            from factorbench.run.production import verifying

            verifying.plan(run, verified)
        elif run.active:
            outer.plan(run, soaking=self.arguments["soaking"])

    def answer(self, run: SensorRun) -> Result:
        if run.progress.away:
            # It stays in the loop. With nobody else at work, that would only spin. It does not wait at once, though:
            # it may hold the only worker that is free for the others' plans.
            memory, host = self.memory, self.host
            self.wait_until(
                lambda: (
                    not (memory.is_away(host) and memory.missed_plan(host))
                    or any(memory.went_on_without(host, other) for other in self.sensors)
                )
            )
            memory.miss_plan(host)
        slots = len(run.progress.queue) if run.active else 0
        return {"slots": list(range(slots or run.progress.away or run.awaits_recovery))}

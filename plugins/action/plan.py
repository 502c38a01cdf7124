import os

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep, Result

from factorbench.run import outer, pool
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: plan
short_description: Plan a sensor's next round, or write its verdict
description:
  - Returns a slot for each set-up to measure, and none once the verdict is written.
  - A board of a pool first waits for the others to finish their set-ups.
  - Under rule_costs.yml it times the rules offline, and its set-ups are the live trials.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def perform(self) -> Result:
        pool.await_hand(self.records, self.host, self.sensors)
        return super().perform()

    def act(self, run: SensorRun) -> None:
        if not run.is_measuring or run.progress.setups_left or run.sensor.wiring.pool:
            return
        run.progress.slots = 0
        if verified := self.verified():
            from factorbench.run.production import verifying

            verifying.plan(run, verified)
        elif self.costs_rules:
            from factorbench.run.rule_costs import planning

            planning.plan(run, self.shell, self.records.show_lines)
        elif not outer.checks_wiring(run):
            # Planning takes a whole core, so no more sensors plan at once than the control host has.
            core = self.sensors.index(self.host) % (os.cpu_count() or 1)
            with self.records.locked(str(core), "core"):
                outer.fill_queue(run)

    def result(self, run: SensorRun) -> Result:
        return {"slots": list(range(outer.give_slots(run)))}

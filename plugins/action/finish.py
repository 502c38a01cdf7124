from collections.abc import Sequence
from pathlib import Path

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run import stopping
from factorbench.run.state import SensorRun
from factorbench.run.teardown.closing import finish, finish_stopped

DOCUMENTATION = """
module: finish
short_description: Write the logs and the report
description:
  - Fails if a sensor has no verdict, or is not as it was found.
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True

    def perform(self) -> None:
        stopping.unguard()
        with self.records.runs(self.sensors) as runs:
            if stopping.exit_status():
                finish_stopped(runs)
            elif verified := self.verified():
                from factorbench.run.production.verifying import conclude

                conclude(runs, verified, self.lines)
            else:
                self._write_costs(runs)
                finish(runs, self.lines)

    def _write_costs(self, runs: Sequence[SensorRun]) -> None:
        if self.costs_rules and (file := self.variables.get("rule_costs_json")):
            from factorbench.run.rule_costs.planning import write_answers

            write_answers(runs, Path(self.templar.template(file)))

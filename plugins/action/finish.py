from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.teardown.closing import finish

DOCUMENTATION = """
module: finish
short_description: Write the logs and the report
description:
  - Fails if a sensor has no verdict, or is not as it was found.
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    def perform(self) -> None:
        with self.all_runs() as runs:
            if verified := self.verified():
                from factorbench.run.production.verifying import conclude

                conclude(runs, verified, self.lines)
            else:
                finish(runs, self.lines)

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.middle import user_tasks

DOCUMENTATION = """
module: user_tasks
short_description: List the user's tasks to run
description:
  - Those that save each original value, and those that put it back.
options:
  stage: {type: str, description: "C(opening), before the first trial, or C(closing), after the last."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True

    def perform(self) -> Result:
        opening = self.arguments["stage"] == "opening"
        with self.records.run(self.host) as run:
            return {"tasks": user_tasks.to_restore(run, opening=opening) + (user_tasks.to_save(run) if opening else [])}

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

from factorbench.run.inner import recording, trials
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: stop_trial
short_description: Let the workload drain, stop it, and record the trial
description:
  - A trial with a meter is recorded once the meter has been read.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def act(self, run: SensorRun) -> None:
        if attempt := run.attempt:
            with recording.failing_the_trial(run):
                attempt.counts = trials.stop(run, self.shell)
                if not run.progress.meter_folder:
                    recording.record(run, attempt.counts)

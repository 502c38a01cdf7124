from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.inner import recording, trials
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: stop
short_description: End a trial and record it
description:
  - Lets the workload drain, stops it, and turns its counts and samples into metrics.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    STEPS_ASIDE = True

    def act(self, run: SensorRun) -> None:
        if run.attempt:
            with recording.failing_the_trial(run):
                metrics = trials.stop(run, self.shell)
                if run.sensor.experiment.meter:
                    run.attempt.unmetered = metrics
                else:
                    recording.record(run, metrics)

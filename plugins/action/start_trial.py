from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

from factorbench.run import turns
from factorbench.run.inner import recording, trials
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: start_trial
short_description: Start the workload and the sampler
description:
  - A sensor that shares its generator port first waits for its turn.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def act(self, run: SensorRun) -> None:
        lacks_its_meter = run.sensor.experiment.meter and not run.progress.meter_folder
        if run.progress.current and not lacks_its_meter and turns.take_port(self.records, run.sensor):
            with recording.failing_the_trial(run):
                trials.start(run, self.shell)

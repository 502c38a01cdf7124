"""Name the programs that a sensor's experiment needs on each device. Touches no device."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.opening import supporting_devices
from factorbench.traffic import router


class ActionModule(Step):
    def perform(self) -> Result:
        definition = self.definition()
        definition.read()
        experiment = definition.load().experiment
        workloads, traffics = experiment.workload_variants(), experiment.traffic_variants()
        programs = {
            "sensor": [p for w in workloads for p in w.programs()] + [p for t in traffics for p in t.sensor_programs()],
            "generator": [program for traffic in traffics for program in traffic.programs()],
            "router": list(router.PROGRAMS) if "router" in supporting_devices(experiment) else [],
        }
        for change in experiment.changes:
            programs[change.device] += ("ethtool" for target in change.all_targets if target.ethtool)
        return {f"{device}_programs": sorted(set(names)) for device, names in programs.items()}

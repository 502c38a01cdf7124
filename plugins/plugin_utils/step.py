"""What the action plugins share: the sensors' records, and errors as messages."""

import multiprocessing
import os
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible import constants
from ansible.utils.display import Display
from ansible_collections.factorbench.bench.plugins.plugin_utils.connection import Connection

from factorbench.ansible_internals import Action, poll_less_often
from factorbench.device.agent import source
from factorbench.device.owner import die_with_parent, owner_name
from factorbench.errors import FactorbenchError, file_trouble
from factorbench.experiment.loading import Definition
from factorbench.experiment.secrets import hide
from factorbench.results.inheritance import newest_result
from factorbench.run import stopping, turns
from factorbench.run.records import Records
from factorbench.run.rule_costs.definition import Costed
from factorbench.run.state import SensorRun
from factorbench.traffic import TRAFFIC
from factorbench.workloads import WORKLOADS

if TYPE_CHECKING:
    from factorbench.run.production.verified import Verified

Result = dict[str, Any]

# Done once here, before Ansible forks for each task.
source(with_kinds=True)
source(with_kinds=False)
WORKLOADS.survey()
TRAFFIC.survey()
stopping.catch_signals()
poll_less_often()


class Step(Action):
    CAN_CHECK = False
    """It heeds `check_mode` itself."""
    RUNS_WHEN_STOPPING = False
    """It helps to put the devices back, so a signal does not end it."""

    def perform(self) -> Result | None:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Result:
        self.variables = task_vars or {}
        self.host = str(self.variables["inventory_hostname"])
        self.records = Records(Path(constants.DEFAULT_LOCAL_TMP), Display().display)
        self.lines = self.records.lines
        self.shell = Connection(self, self.tick)
        self.owner = self._bind_to_playbook()
        if stopping.is_guarded():
            # Ansible has given the worker handlers of its own, and gives up when one of its workers dies.
            stopping.catch_signals()
        try:
            self.tick()
            if self.check_mode and not self.CAN_CHECK:
                raise FactorbenchError(
                    "--check cannot try a measurement. `factorbench plan` shows what a run would do."
                )
            return {"changed": False, **(self.perform() or {})}
        except stopping.Stopped:
            return {"failed": True, "msg": "The trials were stopped."}
        except FactorbenchError as error:
            return {"failed": True, "msg": str(error)}
        except OSError as error:
            return {"failed": True, "msg": file_trouble(error)}
        finally:
            self.records.show_lines()

    def tick(self) -> None:
        """Called every so often while the step waits."""
        if not self.RUNS_WHEN_STOPPING:
            stopping.check()

    @property
    def sensors(self) -> list[str]:
        """Those of the run, once it has been opened."""
        return list(map(str, self.variables["__benchmark_run"]["sensors"]))

    @staticmethod
    def _bind_to_playbook() -> str:
        """A worker that outlived a killed playbook could record a trial into the run that resumed it."""
        die_with_parent()
        playbook = multiprocessing.parent_process()
        name = owner_name(os.getppid())
        if playbook is None or playbook.pid != os.getppid() or name is None:
            os._exit(1)
        return name

    def definition(self) -> Definition:
        kind = Costed if self.costs_rules else Definition
        return self.verified() or kind(self.variables, self.loader, self.templar, newest_result)

    @property
    def costs_rules(self) -> bool:
        """Whether the playbook is rule_costs.yml."""
        return "__rule_costs_running" in self.variables

    def verified(self) -> "Verified | None":
        """Within the role `verify`, the experiment that takes the place of the user's file."""
        if "__verify_running" not in self.variables:
            return None
        # It brings in pandas, which each fork of a benchmark would carry.
        from factorbench.run.production.verified import Verified

        return Verified(self.variables, self.loader, self.templar, self.records.folder / "results")


class SensorStep(Step):
    """A step of one sensor. An error sets that sensor aside, and the others go on."""

    def act(self, run: SensorRun) -> None:
        raise NotImplementedError

    def perform(self) -> None:
        with self.records.run(self.host) as run, run.aside_after_an_error(self.delegate_to or self.host):
            self.act(run)


class LoopStep(Step):
    """A task of the loops. It fails once its sensor has been set aside, which ends that sensor's loops alone."""

    def act(self, run: SensorRun) -> None:
        raise NotImplementedError

    def result(self, run: SensorRun) -> Result:
        return {}

    def perform(self) -> Result:
        with self.records.run(self.host) as run:
            if run.active:
                self._act_or_put_aside(run)
            turns.free_port(self.records, run)
            if run.progress.set_aside:
                raise FactorbenchError(f"{self.host} takes no further part in this run.")
            result = self.result(run)
            pause_s = 0.0
            # A meter is polled until the last task of the trial.
            if not run.progress.meter_folder:
                pause_s, run.progress.pause_s = run.progress.pause_s, 0
        stopping.sleep(pause_s)
        return result

    def _act_or_put_aside(self, run: SensorRun) -> None:
        try:
            with run.aside_after_an_error(self.delegate_to or self.host):
                self.act(run)
        except OSError as error:
            with suppress(OSError):
                run.put_aside(file_trouble(error))
        except Exception as error:
            # Ansible would print the traceback with any secrets in it.
            self.lines.append(hide(traceback.format_exc(), run.sensor.secrets))
            run.put_aside(f"factorbench failed: {error!r}")

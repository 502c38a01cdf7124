"""The resident that keeps the sensors in step. Each task of the three loops is one call to it.

It hands the sensors' steps to their attendants, and makes those on generators and routers itself.
"""

import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from factorbench.device.agent import Shell
from factorbench.errors import FactorbenchError
from factorbench.experiment.secrets import hide
from factorbench.report.host import write_host
from factorbench.run import stopping
from factorbench.run.inner import sending, trials
from factorbench.run.memory import Memory
from factorbench.run.middle import setups, user_tasks
from factorbench.run.pool import plan_pools
from factorbench.run.residents import Call, Caller
from factorbench.run.state import SensorRun

Answer = dict[str, Any]
_PATIENCE_S = 0.5
"""While answers come this often, the control host is only busy, and no sensor is late."""


class Conductor:
    _caller: Caller
    _sensors: Sequence[str]

    def __init__(self, memory: Memory, shells: Mapping[str, Shell]) -> None:
        self._memory, self._shells = memory, shells
        self._failure: BaseException | None = None
        self._soaking = self._with_tasks = False
        self._through: set[str] = set()
        """Those with nothing more to do before the soak, or after it."""

    def serve(self, caller: Caller) -> None:
        """A failure after an early answer goes to the next caller."""
        self._caller, self._sensors = caller, caller.arguments.pop("sensors")
        try:
            caller.answer(self._failure or getattr(self, caller.step)(**caller.arguments))
        except (stopping.Stopped, FactorbenchError, OSError) as error:
            self._failure = error
        except Exception:
            secrets = tuple(secret for name in self._sensors for secret in self._memory.peek(name).sensor.secrets)
            self._failure = FactorbenchError(hide(traceback.format_exc(), secrets))
        caller.answer(self._failure)

    def plan(self, soaking: bool) -> Answer:
        if soaking != self._soaking:
            self._soaking, self._through = soaking, set()
        names = [name for name in self._sensors if name not in self._through]
        with self._memory.runs(names) as runs:
            plan_pools(runs, soaking=soaking)
        # Planning takes a whole core.
        active, cores = [run.sensor.name for run in runs if run.active], os.cpu_count() or 1
        for first in range(0, len(active), cores):
            self._attend(active[first : first + cores], "plan", soaking=soaking)

        runs = [self._memory.peek(name) for name in names]
        _write_logs(runs)
        slots = {run.sensor.name: (len(run.progress.queue) or run.awaits_recovery) * run.active for run in runs}
        away = [run.sensor.name for run in runs if run.progress.away]
        self._through |= {name for name in names if not slots[name] and name not in away}
        if away and not any(slots.values()):
            stopping.wait_until(lambda: not all(map(self._memory.is_away, away)))
        self._with_tasks = any(user_tasks.has_any(run.sensor) or run.awaits_recovery for run in runs)
        return {"slots": list(range(max([bool(away), *slots.values()]))), "with_tasks": self._with_tasks}

    def set_up(self) -> Answer:
        with self._memory.runs(self._sensors) as runs:
            for run in (run for run in runs if run.active):
                setups.begin(run)
        self._let_ansible_go_on({"passes": list(range(max(map(setups.passes, runs))))})
        self._attend([run.sensor.name for run in runs if run.progress.current], "set_up")
        return self._rest_of_set_up() if self._with_tasks else {}

    def reboot(self) -> Answer:
        self._attend(self._those(lambda run: user_tasks.to_apply(run, before_reboot=True)), "reboot")
        return self._rest_of_set_up()

    def trial(self, inner_pass: int) -> Answer:
        self._attend(self._those(lambda run: trials.has_turn(run, inner_pass)), "start")
        with self._memory.runs(self._sensors) as runs:
            sending.make_traffic(runs, self._shells)
        started = [run for run in runs if run.attempt]
        # A command that makes its own load is still at work, maybe on the control host.
        if all(run.sensor.experiment.has_traffic for run in started):
            self._let_ansible_go_on({})
        self._attend([run.sensor.name for run in started], "stop")
        return {}

    def recover(self, power_cycled: Sequence[str] = ()) -> Answer:
        self._attend(power_cycled, "recover", power_cycled=True)
        return {
            "needs_power": self._those(lambda run: run.progress.needs_power),
            "lapsed": self._those(lambda run: run.progress.lapsed),
        }

    def _let_ansible_go_on(self, answer: Answer) -> None:
        """Where its next task is only a call that waits its turn, Ansible can fork for that meanwhile."""
        if not self._with_tasks:
            self._caller.answer(answer)

    def _rest_of_set_up(self) -> Answer:
        runs = {name: self._memory.peek(name) for name in self._sensors}
        return {
            "passes": list(range(max(map(setups.passes, runs.values())))),
            "before_reboot": {name: user_tasks.to_apply(run, before_reboot=True) for name, run in runs.items()},
            "tasks": {name: user_tasks.to_apply(run) for name, run in runs.items()},
        }

    def _those(self, wanted: Callable[[SensorRun], object]) -> list[str]:
        return [run.sensor.name for run in map(self._memory.peek, self._sensors) if run.active and wanted(run)]

    def _attend(self, names: Sequence[str], step: str, **arguments: object) -> None:
        """Returns when each has made the step, or has stepped aside."""
        calls: dict[Any, str] = {Call(self._memory.folder, name, step, **arguments): name for name in names}
        while calls:
            answered: list[Any] = wait(calls, _PATIENCE_S)
            for call in answered:
                call.answer()
                del calls[call]
            others = set(self._sensors) - self._through - set(calls.values())
            if not answered and any(self._memory.peek(name).active for name in others):
                for call in calls:
                    call.urge()
        stopping.check()


def _write_logs(runs: Sequence[SensorRun]) -> None:
    """Here, so that only one process loads what a log needs. The end of the run tries again, and names any trouble."""
    for folder in {run.sensor.folder for run in runs if run.progress.done and run.sensor.folder.verdict_file.exists()}:
        with suppress(Exception):
            write_host(folder)

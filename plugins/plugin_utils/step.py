"""What the action plugins share: the run's memory, a shell on the task's host, and errors as messages."""

import ctypes
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from factorbench.ansible_internals import Action
from factorbench.device.agent import Lost, source
from factorbench.device.owner import owner_name
from factorbench.errors import FactorbenchError
from factorbench.experiment.loading import Definition
from factorbench.jobs import Output, TrialFailed
from factorbench.results.inheritance import newest_result
from factorbench.run import stopping
from factorbench.run.aside import Aside, SteppedAside
from factorbench.run.memory import Memory
from factorbench.run.state import Progress, SensorRun
from factorbench.run.teardown import recovering
from factorbench.traffic import TRAFFIC
from factorbench.workloads import WORKLOADS

if TYPE_CHECKING:
    from factorbench.run.production.verified import Verified

Result = dict[str, Any]
_PR_SET_PDEATHSIG = 1
_TICK_S = 0.1
_prctl = ctypes.CDLL(None).prctl

# Done once here, before Ansible forks for each task.
source(with_kinds=True)
source(with_kinds=False)
WORKLOADS.survey()
TRAFFIC.survey()
stopping.catch_signals()


class _Late(BaseException):
    """Not an Exception, which the SSH connection would catch and retry."""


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
        self.memory = Memory(Path(constants.DEFAULT_LOCAL_TMP))
        self.lines: list[str] = []
        self.owner = self._bind_to_playbook()
        self.in_background = False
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
            return {"failed": True, "msg": _file_trouble(error)}
        except Exception:
            self.lines += [traceback.format_exc()] * self.in_background
            raise
        finally:
            self._show_lines()
            # Its copy has answered Ansible long ago.
            if self.in_background:
                os._exit(0)

    def _show_lines(self) -> None:
        if self.lines:
            Display().display("\n".join(self.lines))
            self.lines.clear()

    def tick(self) -> None:
        """Called every so often while the step waits."""
        if not self.RUNS_WHEN_STOPPING:
            stopping.check()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.tick()
            time.sleep(_TICK_S)

    @property
    def sensors(self) -> list[str]:
        return list(map(str, self.variables["ansible_play_hosts_all"]))

    @staticmethod
    def _bind_to_playbook() -> str:
        """A worker that outlived a killed playbook could record a trial into the run that resumed it."""
        _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        playbook = multiprocessing.parent_process()
        name = owner_name(os.getppid())
        if playbook is None or playbook.pid != os.getppid() or name is None:
            os._exit(1)
        return name

    def definition(self) -> Definition:
        return self.verified() or Definition(self.variables, self.loader, self.templar, newest_result)

    def verified(self) -> "Verified | None":
        """Within the role `verify`, the experiment that takes the place of the user's file."""
        if "__verify_running" not in self.variables:
            return None
        # It brings in pandas, which each fork of a benchmark would carry.
        from factorbench.run.production.verified import Verified

        return Verified(self.variables, self.loader, self.templar, self.memory.folder / "results")

    @contextmanager
    def all_runs(self) -> Iterator[list[SensorRun]]:
        """For a task that runs once for the whole play."""
        with self.memory.runs(self.sensors, self.lines) as runs:
            yield runs

    def shell(self, command: str, stdin: bytes, *, as_root: bool, seconds: float) -> Output:
        """A `Shell` on this task's host. A lost host is an exception to handle here: `rescue` would not catch it."""
        self.tick()
        try:
            output = self.call(command, stdin, as_root=as_root, seconds=seconds)
        except Lost as error:
            # The shared connection is as stuck as this call was.
            if isinstance(error.__context__, _Late) and not self.is_local:
                with suppress(AnsibleError):
                    self.reset_connection()
            self.tick()
            raise
        # A signal that reached every process has also cut this call short.
        self.tick()
        return output

    def call(self, command: str, stdin: bytes, *, as_root: bool, seconds: float) -> Output:
        """As `shell`, but it leaves the connection to whoever else uses it."""
        deadline = time.monotonic() + seconds

        def on_alarm(*_: object) -> None:
            if time.monotonic() > deadline:
                raise _Late
            self.tick()
            signal.setitimer(signal.ITIMER_REAL, _TICK_S)

        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, _TICK_S)
        try:
            return Output(*self.execute(command, stdin, as_root))
        except stopping.Stopped:
            _end_children()
            raise
        except _Late:
            _end_children()
            raise Lost(f"no answer within {seconds:.0f} s") from None
        except AnsibleConnectionFailure as error:
            cause = str(error).strip().splitlines()[-1].rpartition("over ssh:")[2].strip()
            raise Lost(cause or "the SSH connection broke") from None
        except AnsibleError as error:
            raise FactorbenchError(f"{error}. This needs root: add --ask-become-pass.") from None
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


class SensorStep(Step):
    """A step of one sensor. An error sets that sensor aside, and the others go on."""

    STEPS_ASIDE = False
    """When it takes unusually long, the other sensors go on without it."""
    _may_step_aside = False

    def act(self, run: SensorRun) -> None:
        raise NotImplementedError

    def answer(self, run: SensorRun) -> Result:
        """What the playbook needs to know afterwards."""
        return {}

    def perform(self) -> Result:
        try:
            with self.memory.busy(self.host), self.memory.runs([self.host], self.lines) as (run,):
                self._act_or_put_aside(run)
        except SteppedAside:
            run = SensorRun(self.memory.peek(self.host).sensor, Progress(away=True))
        lapsed, needs_power = (run.active and each for each in (run.progress.lapsed, run.progress.needs_power))
        return {"lost": run.awaits_recovery, "lapsed": lapsed, "needs_power": needs_power, **self.answer(run)}

    def _act_or_put_aside(self, run: SensorRun) -> None:
        progress, others = run.progress, [name for name in self.sensors if name != self.host]
        aside = self._aside = Aside(self.memory, run, others, type(self).__module__, time.monotonic())
        self._may_step_aside, was_lost, had_work = self.STEPS_ASIDE, progress.lost, progress.current
        try:
            self.act(run)
            if (had_work or progress.current) and not progress.lost:
                aside.note_length()
            # A step on another host has no way to the sensor. The playbook's own task then waits for it.
            if progress.lost and not was_lost and run.active and self.delegate_to in (None, self.host):
                self.recover(run, power_cycled=False)
            self._may_step_aside = aside.in_trouble = True
            end, progress.pause_s = time.monotonic() + progress.pause_s, 0
            self.wait_until(lambda: time.monotonic() >= end)
        except (FactorbenchError, TrialFailed) as error:
            run.put_aside(error.args[-1])
        except Lost as error:
            run.put_aside(f"{self.delegate_to or self.host} cannot be reached: {error}")
        finally:
            # An answer may wait for this very sensor to come back.
            self._may_step_aside = False
            if progress.aside:
                aside.rejoin()

    def recover(self, run: SensorRun, *, power_cycled: bool) -> None:
        self._may_step_aside = self._aside.in_trouble = True
        recovering.recover(run, self.shell, power_cycled=power_cycled)

    def tick(self) -> None:
        super().tick()
        if self._may_step_aside:
            self._show_lines()
            self._aside.look()
            self.in_background = self._aside.run.progress.aside


def _end_children() -> None:
    for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        with suppress(OSError):
            os.kill(int(child), signal.SIGKILL)


def _file_trouble(error: OSError) -> str:
    return (
        f"The control host could not use {error.filename or 'its results'}: {error.strerror}. "
        "Mend that; the same command then resumes the run."
    )

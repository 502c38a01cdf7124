"""What the action plugins share: the run's memory, a shell on the task's host, and errors as messages."""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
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
from factorbench.run.memory import Memory
from factorbench.run.state import SensorRun
from factorbench.traffic import TRAFFIC
from factorbench.workloads import WORKLOADS

if TYPE_CHECKING:
    from factorbench.run.production.verified import Verified

Result = dict[str, Any]
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl

# Done once here, before Ansible forks for each task.
source(with_kinds=True)
source(with_kinds=False)
WORKLOADS.survey()
TRAFFIC.survey()


class _Late(BaseException):
    """Not an Exception, which the SSH connection would catch and retry."""


def _raise_late(number: int, frame: FrameType | None) -> None:
    raise _Late


class Step(Action):
    CAN_CHECK = False
    """It heeds `check_mode` itself."""

    def perform(self) -> Result | None:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Result:
        self.variables = task_vars or {}
        self.host = str(self.variables["inventory_hostname"])
        self.memory = Memory(Path(constants.DEFAULT_LOCAL_TMP))
        self.lines: list[str] = []
        self.owner = self._bind_to_playbook()
        try:
            if self.check_mode and not self.CAN_CHECK:
                raise FactorbenchError(
                    "--check cannot try a measurement. `factorbench plan` shows what a run would do."
                )
            return {"changed": False, **(self.perform() or {})}
        except FactorbenchError as error:
            return {"failed": True, "msg": str(error)}
        except OSError as error:
            return {"failed": True, "msg": _file_trouble(error)}
        finally:
            if self.lines:
                Display().display("\n".join(self.lines))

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
        with self.memory.runs(list(self.variables["ansible_play_hosts_all"]), self.lines) as runs:
            yield runs

    def shell(self, command: str, stdin: bytes, *, as_root: bool, seconds: float) -> Output:
        """A `Shell` on this task's host. A lost host is an exception to handle here: `rescue` would not catch it."""
        signal.signal(signal.SIGALRM, _raise_late)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            return Output(*self.execute(command, stdin, as_root))
        except _Late:
            self._hang_up()
            raise Lost(f"no answer within {seconds:.0f} s") from None
        except AnsibleConnectionFailure as error:
            cause = str(error).strip().splitlines()[-1].rpartition("over ssh:")[2].strip()
            raise Lost(cause or "the SSH connection broke") from None
        except AnsibleError as error:
            raise FactorbenchError(f"{error}. This needs root: add --ask-become-pass.") from None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _hang_up(self) -> None:
        for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            with suppress(OSError):
                os.kill(int(child), signal.SIGKILL)
        if not self.is_local:
            # The shared connection is as stuck as this call was.
            with suppress(AnsibleError):
                self.reset_connection()


class SensorStep(Step):
    """A step of one sensor. An error sets that sensor aside, and the others go on."""

    def act(self, run: SensorRun) -> None:
        raise NotImplementedError

    def answer(self, run: SensorRun) -> Result:
        """What the playbook needs to know afterwards."""
        return {}

    def perform(self) -> Result:
        with self.memory.runs([self.host], self.lines) as (run,):
            try:
                self.act(run)
            except (FactorbenchError, TrialFailed) as error:
                run.put_aside(error.args[-1])
            except Lost as error:
                run.put_aside(f"{self.delegate_to or self.host} cannot be reached: {error}")
            return {"lost": run.awaits_recovery, **self.answer(run)}


def _file_trouble(error: OSError) -> str:
    return (
        f"The control host could not use {error.filename or 'its results'}: {error.strerror}. "
        "Mend that; the same command then resumes the run."
    )

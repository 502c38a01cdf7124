"""The resident that makes one sensor's steps.

A sensor's trouble stays its own. When a step keeps the other sensors waiting, the attendant answers before the step is
over, and keeps the sensor to itself until then: it steps aside.
"""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from factorbench.device.agent import Shell
from factorbench.errors import FactorbenchError, file_trouble
from factorbench.experiment.secrets import hide
from factorbench.run import stopping
from factorbench.run.inner import metering, recording, trials
from factorbench.run.memory import Memory
from factorbench.run.middle import reboots, setups, user_tasks
from factorbench.run.residents import Caller
from factorbench.run.state import SensorRun
from factorbench.run.teardown import recovering

Connect = Callable[[Callable[[], None]], Shell]
"""Gives a shell that calls its argument every so often while it waits."""


@dataclass
class _Step:
    run: SensorRun
    caller: Caller
    held: ExitStack
    """Given up once the sensor's state has been written."""
    began: float
    in_trouble: bool = False
    """It waits for a lost sensor or backs off, which nobody else need wait for."""
    urged: float = 0

    @property
    def is_overdue(self) -> bool:
        now, longest_s = time.monotonic(), self.run.progress.longest_s.get(self.caller.step)
        # A step that it has never made is judged by what the other sensors took.
        limit_s = 2 * (self.urged - self.began) + 4 if longest_s is None else 1.5 * longest_s + 2
        return self.in_trouble or now - self.began > limit_s

    @property
    def works_for_its_pool(self) -> bool:
        """One board makes a pool's final search or soak. Another would begin it anew."""
        progress = self.run.progress
        return bool(self.run.sensor.wiring.pool and progress.round and progress.current and not self.run.setup.number)


class Attendant:
    _step: _Step

    def __init__(
        self, memory: Memory, name: str, sensor: Connect, meter: Connect, plan: Callable[[SensorRun, bool], None]
    ) -> None:
        self._memory, self._name, self.plan = memory, name, plan
        self._shell, self._meter = sensor(self._tick), meter(self._tick)

    def set_up(self, run: SensorRun) -> None:
        with recording.failing_the_trial(run, ends_setup=True):
            setups.set_up(run, self._shell)
            if reboots.needs_reboot(run.sensor) and not user_tasks.to_apply(run, before_reboot=True):
                setups.reboot_and_apply(run, self._shell)

    def reboot(self, run: SensorRun) -> None:
        with recording.failing_the_trial(run, ends_setup=True):
            setups.reboot_and_apply(run, self._shell)

    def start(self, run: SensorRun) -> None:
        # Its host has failed a task, and a `rescue` around the role has kept it in the play.
        if run.current.tasks_read < len(user_tasks.to_apply(run)):
            raise FactorbenchError("Ansible did not run its own tasks")
        metering.start(run, self._meter)
        if run.progress.current:
            with recording.failing_the_trial(run):
                trials.start(run, self._shell)
        if not run.attempt:
            metering.end(run, self._meter)

    def stop(self, run: SensorRun) -> None:
        with recording.failing_the_trial(run):
            recording.record(run, trials.stop(run, self._shell) | metering.metrics(run, self._meter))
        metering.end(run, self._meter)

    def recover(self, run: SensorRun, power_cycled: bool) -> None:
        self._step.in_trouble = True
        recovering.recover(run, self._shell, power_cycled=power_cycled)

    def serve(self, caller: Caller) -> None:
        with suppress(stopping.Stopped), ExitStack() as held, self._memory.runs([self._name]) as (run,):
            stopping.check()
            self._step = _Step(run, caller, held, time.monotonic())
            try:
                with _aside_after_a_mishap(run), run.aside_after_an_error(self._name):
                    self._act(run, caller)
            finally:
                if run.progress.aside:
                    _rejoin(run)
        caller.answer()

    def _act(self, run: SensorRun, caller: Caller) -> None:
        progress, was_lost = run.progress, run.progress.lost
        getattr(self, caller.step)(run, **caller.arguments)
        if not progress.lost:
            # A board that is only slow is given longer next time.
            took_s = time.monotonic() - self._step.began
            progress.longest_s[caller.step] = max(progress.longest_s.get(caller.step, 0), took_s)
        elif not was_lost and run.active:
            self.recover(run, power_cycled=False)
        self._step.in_trouble = True
        end, progress.pause_s = time.monotonic() + progress.pause_s, 0
        stopping.wait_until(lambda: time.monotonic() >= end, self._tick)

    def _tick(self) -> None:
        stopping.check()
        step = self._step
        self._memory.show_lines()
        if not step.caller.is_urging:
            return
        step.urged = step.urged or time.monotonic()
        if step.is_overdue and not step.works_for_its_pool:
            step.held.enter_context(self._memory.away(self._name))
            step.run.progress.aside = True
            step.caller.answer()


@contextmanager
def _aside_after_a_mishap(run: SensorRun) -> Iterator[None]:
    """One on the control host, such as a full disk, that may leave the other sensors alone."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError):
            run.lines.append(hide(traceback.format_exc(), run.sensor.secrets))
        with suppress(OSError):
            run.put_aside(file_trouble(error) if isinstance(error, OSError) else f"factorbench failed: {error!r}")


def _rejoin(run: SensorRun) -> None:
    """The others have gone on, so the set-up under way is made anew, or planned again where it has had trials."""
    progress = run.progress
    if progress.current and not progress.current.trials_made:
        progress.queue.insert(0, progress.current.purpose)
    # A pool deals again whatever is open. The empty slot keeps this sensor in the loop until its next plan.
    if run.sensor.wiring.pool or not progress.queue:
        progress.queue = [None]
    run.end_setup()
    progress.aside = False

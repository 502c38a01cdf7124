"""A sensor's trouble stays its own: a step that keeps the other sensors waiting goes on in the background.

Ansible ends a task only when every host has. So the worker forks, and the copy answers for it. The worker itself, whose
child the SSH call is, finishes the step and keeps the sensor to itself until then.
"""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from factorbench.run.memory import Memory
from factorbench.run.state import SensorRun

_WAIT_S = 0.5
"""Shorter than this, another sensor may only be between two tasks."""


class SteppedAside(BaseException):
    """Raised in the copy that is to answer Ansible."""


@dataclass
class Aside:
    """Watches one step of one sensor."""

    memory: Memory
    run: SensorRun
    others: Sequence[str]
    step: str
    began: float
    in_trouble: bool = False
    """It waits for a lost sensor or backs off, which nobody else need wait for."""
    _waiting_since: float = math.inf

    def look(self) -> None:
        """To be called every so often while the step waits."""
        now = time.monotonic()
        longest_s = self.run.progress.longest_s.get(self.step)
        is_overdue = self.in_trouble or longest_s is None or now - self.began > 1.5 * longest_s + 2
        if self.run.progress.aside or self.run.progress.away or not is_overdue or self._works_for_its_pool:
            return
        if not any(map(self.memory.is_waiting, self.others)):
            self._waiting_since = math.inf
            return
        self._waiting_since = min(self._waiting_since, now)
        # A step that it has never made is judged by what the quickest sensor took.
        first_time_s = self._waiting_since - self.began + 5 if longest_s is None and not self.in_trouble else 0
        if now - self._waiting_since >= max(_WAIT_S, first_time_s):
            self._step_aside()

    @property
    def _works_for_its_pool(self) -> bool:
        """One board makes a pool's final search or soak. Another would begin it anew."""
        progress = self.run.progress
        return bool(self.run.sensor.wiring.pool and progress.round and progress.current and not self.run.setup.number)

    def _step_aside(self) -> None:
        lock = self.memory.send_away(self.run.sensor.name)
        if os.fork() == 0:
            os.close(lock)
            raise SteppedAside
        self.run.progress.aside = True

    def note_length(self) -> None:
        """After a step that was answered. A board that is only slow is given longer next time."""
        longest_s = self.run.progress.longest_s
        longest_s[self.step] = max(longest_s.get(self.step, 0), time.monotonic() - self.began)

    def rejoin(self) -> None:
        """The others have gone on, so the set-up under way is made anew, or planned again where it has had trials."""
        progress = self.run.progress
        if progress.current and not progress.current.trials_made:
            progress.queue.insert(0, progress.current.purpose)
        if self.run.sensor.wiring.pool:
            # A pool deals again whatever is open. The empty slot keeps this board in the loop until then.
            progress.queue = [None]
        elif self.memory.missed_plan(self.run.sensor.name):
            progress.queue.clear()
        self.run.end_setup()
        progress.aside = False

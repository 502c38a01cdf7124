import os
from functools import partial
from typing import ClassVar

from ansible_collections.factorbench.bench.plugins.plugin_utils.connection import Connection, LastingConnection
from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run import heartbeat, outer, residents, stopping
from factorbench.run.attendant import Attendant
from factorbench.run.conductor import Conductor
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: keep_alive
short_description: Start a process that makes the run's steps, with its heartbeat
description:
  - Called for each of that process's hosts in one loop, in which it collects the way to each. The last call starts it.
  - From then on a signal puts the devices back.
options:
  resident: {type: str, description: "C(conductor), for the whole run, or C(attendant), for one sensor."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True
    _ways: ClassVar[dict[str, Step]] = {}

    def perform(self) -> None:
        ways, memory = self._ways, self.memory
        ways[self.delegate_to or self.host] = self
        if not self.variables["ansible_loop"]["last"]:
            return
        stopping.guard()
        stopping.catch_signals()
        is_conductor = self.arguments["resident"] == "conductor"
        name, sensors = (residents.CONDUCTOR, self.sensors) if is_conductor else (self.host, [self.host])
        kind = Connection if any(memory.peek(each).sensor.may_change_logins for each in sensors) else LastingConnection
        if is_conductor:
            serve = Conductor(memory, {host: kind(way, stopping.check) for host, way in ways.items()}).serve
        else:
            # Lines to a meter that many sensors share would use up the sessions that its sshd allows.
            meter = partial(Connection, next(iter(ways.values())))
            serve = Attendant(memory, name, partial(kind, self), meter, self._plan).serve
        shells = {host: Connection(way).call for host, way in ways.items()}
        residents.start(memory.folder, name, serve, partial(heartbeat.beat, memory, sensors, shells, os.getppid()))

    def _plan(self, run: SensorRun, soaking: bool) -> None:
        if verified := self.verified():
            from factorbench.run.production import verifying

            verifying.plan(run, verified)
        else:
            outer.plan(run, soaking=soaking)

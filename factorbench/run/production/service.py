"""The advice for a Suricata that runs as a systemd unit: in its real file, and in force in the running process."""

import base64
import hashlib
import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from factorbench.analysis.study import as_text
from factorbench.device.agent import SCRIPTS, Lease, Reply, Request, Shell, ask, ask_each
from factorbench.device.leases import RESTORE_S
from factorbench.device.reading import Reading
from factorbench.errors import FactorbenchError
from factorbench.experiment.withheld import holds_mask
from factorbench.run.teardown.restoring import SILENCE_S
from factorbench.workloads.suricata import Suricata, units
from factorbench.workloads.suricata.options import KEY_OF_OPTION
from factorbench.workloads.suricata.units import Installed

PATCH = "patch"
"""The kind of its entry in the device's record: see settings/service.bash."""

_NOT_FOR_THE_TEST = ("-c", "-l", "-s", "-S", "--pidfile", "--user", "--group")
_CLOCK_SLACK_S = 2
_MOST_FRAMES_IN_A_BLOCK = 2048
"""The kernel's ring is made of whole blocks, so it is a little longer than was asked."""


def is_in_the_file(option: str) -> bool:
    return option.partition(".")[0] in (*KEY_OF_OPTION, "set")


@dataclass(frozen=True)
class Service:
    shell: Shell
    unit: str
    workload: Suricata
    """At the advice."""
    installed: Installed

    @classmethod
    def read(cls, shell: Shell, workload: Suricata, port: str) -> Self:
        """As the unit is today, which may be on another sensor than the one that was measured."""
        assert workload.service
        installed = units.read(workload.service, Reading(shell, SILENCE_S), port, with_rules=False)
        return cls(shell, workload.service, workload.model_copy(update={"installed": installed}), installed)

    @property
    def path(self) -> str:
        return self.installed.config_file

    def texts(self) -> tuple[str, str]:
        """Its configuration file as it is, and with the advice."""
        content = b"".join(Reading(self.shell, SILENCE_S).files(Path(self.path)).values())
        text = content.decode(errors="surrogateescape")
        if holds_mask(self.workload.model_dump_json(include={"set"})):
            raise FactorbenchError(f"{self.path} cannot take the advice: it holds a secret, which results do not keep.")
        try:
            return text, self.workload.config_with_options(text, self.installed.port)
        except ValueError as error:
            raise FactorbenchError(f"{self.path} cannot take the advice: {error}.") from None

    def patch(self, lease: Lease, before: str, after: str) -> str:
        """Returns the key of its entry in the lease's record, through which leaving the lease takes it back."""
        key = shlex.join([self.path, self.unit, hashlib.sha256(after.encode()).hexdigest()[:16]])
        words = (key, hashlib.sha256(before.encode()).hexdigest(), base64.b64encode(after.encode()).decode())
        request = _with_verbs(Request(lease)).add("patch_file", *words, *self._test_command())
        ask(self.shell, lease, request, SILENCE_S + RESTORE_S)
        return key

    def restart(self, lease: Lease) -> None:
        """Raises unless it then captures, and has the advice."""
        wait = math.ceil(self.workload.ready_timeout)
        request = _with_verbs(Request(lease)).add("restart_or_fail", self.unit)
        request.add("await_capture", self.unit, self.installed.port, wait)
        ask(self.shell, lease, request, SILENCE_S + 2 * RESTORE_S + wait)
        if lacks := self.lacks():
            raise FactorbenchError(f"{lease.host}: after its restart, {'; '.join(lacks)}. The apply is taken back.")

    @property
    def is_running(self) -> bool:
        return "threads" in self._report()

    def lacks(self) -> list[str]:
        """Where the running process differs from its file, or from the advice."""
        return [f"{self.unit} {lack}" for lack in self._differences(self._report())]

    def _report(self) -> Reply:
        request = _with_verbs(Request()).add("report_service", self.unit, self.installed.port, self.path)
        return ask_each(self.shell, [request], as_root=True, seconds=SILENCE_S)[0].checked()

    def _differences(self, found: Reply) -> Iterator[str]:
        if "threads" not in found:
            yield "is not running"
            return
        if int(found["started_after_file_s"]) < -_CLOCK_SLACK_S:
            yield f"has not been restarted since {self.path} changed"
        runmode = self._advised("runmode", "runmode")
        # Only autofp has threads that do nothing but receive.
        if runmode and (runmode == "autofp") != bool(re.search("(?m)^RX#", found["thread_names"])):
            yield f"does not run in the runmode {runmode}"
        threads = self._advised("threads", "af-packet.0.threads")
        # The runmode single has one, whatever is asked.
        is_single = runmode == "single" or bool(
            re.search("(?m)^W#01$", found["thread_names"]) and found["threads"] == "1"
        )
        if threads.isdecimal() and threads != found["threads"] and not is_single:
            yield f"has {found['threads']} capture threads on {self.installed.port}, not {threads}"
        ring = self._advised("ring_size", "af-packet.0.ring-size")
        frames = [int(count) for count in re.findall(r"\d+", found["rings"])]
        if ring.isdecimal() and frames and not 0 <= frames[0] - int(ring) <= _MOST_FRAMES_IN_A_BLOCK:
            yield f"has a ring of {frames[0]} packets, not {ring}"

    def _advised(self, option: str, key: str) -> str:
        level = getattr(self.workload, option) or self.workload.set.get(key)
        return "" if level is None else as_text(level)

    def _test_command(self) -> list[str]:
        """Without the rules: -T fails on any that it refuses, and a second set may not fit in memory."""
        environment = [f"{name}={value}" for name, value in self.installed.environment.items()]
        return ["env", *environment, *_without_places(self.installed.command), "-T", "-S", "/dev/null"]


def _with_verbs(request: Request) -> Request:
    return request.add("eval", (SCRIPTS / "apply/service.bash").read_text())


def _without_places(command: Sequence[str]) -> Iterator[str]:
    """The unit's command, less what would make it a daemon or have it touch the running one's files."""
    words = iter(command)
    for word in words:
        if word in _NOT_FOR_THE_TEST:
            next(words, None)
        elif word != "-D" and word.partition("=")[0] not in _NOT_FOR_THE_TEST:
            yield word

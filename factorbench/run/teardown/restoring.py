"""Outside a run: put a device back from its record."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from factorbench.device import leases
from factorbench.device.agent import Lost, Request, Shell, Taken, ask
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.experiment.loading import Definition
from factorbench.experiment.schema import Recovery
from factorbench.experiment.targets import TaskFiles
from factorbench.experiment.wiring import Wiring
from factorbench.jobs import TrialFailed

SILENCE_S = Recovery().silence


def read_if_there(definition: Definition) -> None:
    """A device can be put back whatever has become of the experiment file."""
    with suppress(FactorbenchError):
        definition.read()


def _wiring(definition: Definition) -> Wiring:
    wiring = definition.wiring()
    return wiring.through_veth(definition.host) if wiring.replay_on_board else wiring


def devices(definition: Definition) -> list[dict[str, str]]:
    read_if_there(definition)
    wiring = _wiring(definition)
    # Traffic is stopped first.
    kinds: tuple[Device, ...] = ("generator", "router", "sensor")
    places = {device: leases.place(device, definition.host, wiring, local=False) for device in kinds}
    return [
        {"device": device, "host": host}
        for device, (host, _, interface) in places.items()
        if device == "sensor" or (host and interface)
    ]


def user_variables(definition: Definition) -> dict[str, Any]:
    """What a run hands to the user's tasks."""
    return definition.user_variables() if _task_files(definition) else {}


def _task_files(definition: Definition) -> dict[str, TaskFiles]:
    with suppress(FactorbenchError):
        targets = (target for change in definition.load().experiment.changes for target in change.all_targets)
        return {target.key: target.tasks for target in targets if target.tasks}
    return {}


@dataclass(frozen=True)
class Maintenance:
    """One host's devices, reached outside a run."""

    shell: Shell
    definition: Definition
    owner: str
    local: bool
    lines: list[str]

    @contextmanager
    def _on(self, host: str) -> Iterator[None]:
        try:
            yield
        except Lost as error:
            raise FactorbenchError(f"{host} cannot be reached: {error}") from None
        except TrialFailed as failure:
            raise FactorbenchError(f"{host}: {failure.reason}") from None

    def restore(self, device: Device, undone: Sequence[dict[str, Any]] | None, *, force: bool) -> dict[str, Any]:
        """The first call returns the user's tasks to run. The second is told of them, and fails on what is left."""
        read_if_there(self.definition)
        host, name, interface = leases.place(device, self.definition.host, _wiring(self.definition), local=self.local)
        records: dict[str, str] = {}
        changed, troubles = False, []
        # Sensors that share a port all come to put it back, and the first one does.
        with self._on(host), suppress(Taken):
            name = leases.resolve(self.shell, name, interface, SILENCE_S)
            probed = leases.probe(self.shell, name, SILENCE_S)
            for home in ("root",) if probed["uid"] == "0" else ("root", "user"):
                if f"{home}.used" not in probed:
                    continue
                lease = leases.lease_for(probed, host, name, interface, self.owner, need_root=home == "root")
                what = leases.title(device, lease)
                leases.claim(self.shell, lease, probed, what, SILENCE_S, may_reboot=True, force=force)
                for item in undone or ():
                    request = Request(lease, with_interface=False).add("forget", "tasks", item["apply"])
                    ask(self.shell, lease, request, SILENCE_S)
                reply = leases.leave(self.shell, lease, SILENCE_S)
                changed = True
                records |= leases.task_records(reply)
                troubles += leases.unrestored(reply, what)
                self.lines.extend(leases.spared(reply, what))
        known = _task_files(self.definition) if records and undone is None else {}
        tasks = [
            {"read": str(known[file].read), "apply": file, "level": json.loads(value)}
            for file, value in reversed(records.items())
            if file in known
        ]
        if troubles and not tasks:
            raise FactorbenchError("\n".join(troubles))
        if not tasks:
            self.lines.append(f"{host}  {device}: {'put back as it was found' if changed else 'nothing to put back'}")
        return {"changed": changed, "tasks": tasks}

"""Lock what a run will change on a machine, and start the watchdog that puts it back if the run goes silent."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

from factorbench.device import leases, owner
from factorbench.device.agent import Lease, Request, Shell, ask, source
from factorbench.errors import FactorbenchError

_GRACE_S = 3
"""The run's next request, or its heartbeat, may take this long to arrive."""
_FOR_EVER_S = 10**9


class Lock(NamedTuple):
    kind: str
    key: str
    what: str
    """For people."""
    share: str
    """Leases of one run that give the same one may change the same thing."""


def arm(shell: Shell, lease: Lease, locks: Sequence[Lock], restore_after: float, seconds: float) -> None:
    """Raises if another lease of the machine, under whatever name, changes one of the same things."""
    words = [
        word
        for lock in locks
        for word in (lock.kind, lock.key, hashlib.sha256(f"{lease.owner} {lock.share}".encode()).hexdigest()[:16])
    ]
    silence_s, tried = math.ceil(min(restore_after, _FOR_EVER_S)) + _GRACE_S, [""]
    while True:
        request = Request(lease).add("arm", silence_s, source(), lease.host, tried[-1], *words)
        reply = ask(shell, lease, request, seconds + leases.RESTORE_S)
        if "holder" not in reply:
            return
        holder, name, what = reply["holder"], reply["holder_name"], locks[int(reply["locked"])].what
        if holder == lease.owner:
            raise FactorbenchError(
                f"{lease.host} and {name} are one machine, and both would change {what}. "
                "Run them one after the other, with -l."
            )
        mend = f"run playbooks/restore.yml for {name}"
        if not owner.is_gone(holder):
            raise owner.in_use(f"{what} on {lease.host} (also known as {name})", holder, f"{mend}, taking it over")
        if holder in tried:
            raise FactorbenchError(f"an earlier run still holds {what} on {lease.host}. As its user, {mend}.")
        tried.append(holder)

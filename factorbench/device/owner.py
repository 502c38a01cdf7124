"""The name under which a run holds its devices and its results folder."""

import ctypes
import fcntl
import hashlib
import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

from factorbench.errors import FactorbenchError

LEASE_S = 1800
"""The least time for which a silent run on another machine keeps what it holds."""

_MACHINE_ID = Path("/etc/machine-id")
_PR_SET_PDEATHSIG = 1


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def _machine() -> str:
    # Its manual asks that the id itself is not shown to other machines.
    digest = hashlib.sha256(b"factorbench" + (_MACHINE_ID.read_bytes() if _MACHINE_ID.exists() else b""))
    return f"{socket.gethostname()} {digest.hexdigest()[:12]}"


def _stat(pid: int) -> list[str]:
    """From the state on. One that has gone is a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ["Z"]


def owner_name(pid: int) -> str | None:
    """Unique to a process of this machine, even when its id is used again. None once it has ended."""
    state, *fields = _stat(pid)
    return None if state == "Z" else f"{pid} {_machine()} {boot_id()} {fields[18]}"


def is_suspended(pid: int) -> bool:
    return _stat(pid)[0] == "T"


def children(pid: int) -> list[int]:
    """From each process's own entry, since not every kernel lists a process's children."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        # Other users' processes may be hidden.
        with suppress(PermissionError):
            if _stat(int(entry.name))[1:2] == [str(pid)]:
                found.append(int(entry.name))
    return found


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _is_here(owner: str) -> bool:
    return owner.partition(" ")[2].startswith(_machine() + " ")


def is_gone(owner: str) -> bool:
    """Whether that run is known to be over. One from another machine loses a device only when its lease ends."""
    pid = owner.partition(" ")[0]
    return not pid.isdecimal() or (_is_here(owner) and owner_name(int(pid)) != owner)


def in_use(what: str, owner: str, if_gone: str) -> FactorbenchError:
    pid, host, *_ = [*owner.split(), ""]
    mend = "" if _is_here(owner) else f" If that machine is gone, the lock runs out by itself; or {if_gone}."
    return FactorbenchError(f"{what} is in use by another run (process {pid} on {host}). Wait for it, or end it.{mend}")


def lock_folder(folder: Path, owner: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        holder = lock.read()
        if not is_gone(holder) and (_is_here(holder) or time.time() < os.fstat(lock.fileno()).st_mtime):
            raise in_use(str(folder), holder, f"remove {lock.name}")
        lock.truncate(0)
        lock.write(owner)
        lock.flush()
        renew_folder(folder, LEASE_S)


def renew_folder(folder: Path, lease_s: float) -> None:
    """The lock's time of change is the end of its lease."""
    end = time.time() + lease_s
    with suppress(FileNotFoundError):
        os.utime(folder / ".lock", (end, end))


def unlock_folder(folder: Path) -> None:
    (folder / ".lock").unlink(missing_ok=True)

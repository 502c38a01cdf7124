"""Ending what runs in a lab. Processes are found by namespace, cgroup or control socket, never by name."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from factorbench.errors import FactorbenchError
from factorbench.lab.programs import run

_PATIENCE_S = 20


def close_control_masters(folder: Path) -> None:
    for socket in filter(Path.is_socket, folder.glob("*")):
        with suppress(FactorbenchError):  # The master of a stale socket has gone already.
            run("ssh", "-F", "none", "-S", socket, "-O", "exit", "lab")
        # The master removes it too, but a moment later, when it may vanish under whoever is clearing the folder.
        socket.unlink(missing_ok=True)


def end_all(namespaces: list[Path], cgroups: list[Path]) -> None:
    """Kill until nothing is left, since a process may fork between the look and the signal."""
    deadline = time.monotonic() + _PATIENCE_S
    while pids := _in_namespaces(namespaces) | _in_cgroups(cgroups):
        if os.getpid() in pids:
            raise FactorbenchError("lab down: this command runs inside the lab. Run it on the control host.")
        if time.monotonic() > deadline:
            raise FactorbenchError(f"lab down: processes {sorted(pids)} do not end. Try again when they have.")
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _in_namespaces(namespaces: list[Path]) -> set[int]:
    wanted = {_identity(namespace) for namespace in namespaces}
    pids = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has just ended, or is a zombie.
            if _identity(process / "ns/net") in wanted:
                pids.add(int(process.name))
    return pids


def _identity(namespace: Path) -> tuple[int, int]:
    status = namespace.stat()
    return status.st_dev, status.st_ino


def _in_cgroups(cgroups: list[Path]) -> set[int]:
    listed = {int(pid) for cgroup in cgroups for pid in (cgroup / "cgroup.procs").read_text().split()}
    return listed - {0}  # 0 stands for a process in another PID namespace; to kill(2) it means our own group.

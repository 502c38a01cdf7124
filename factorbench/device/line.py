"""A bash that stays on a device between requests, which saves starting SSH, sudo and the agent for each."""

import os
import select
import shlex
import time
from contextlib import suppress
from subprocess import Popen

from factorbench.device.agent import Lost, source
from factorbench.jobs import Output

_IDLE_S = 120
"""It then ends by itself, since a control host that has lost power does not hang up."""
_OVER = b"\n{over}\n"
# It speaks only in answer: Ansible would swallow whatever came along with sudo's own last word.
COMMAND = "bash -c " + shlex.quote(
    f'has_own_session=1; while read -r -t {_IDLE_S} size && LC_ALL=C read -r -t {_IDLE_S} -N "$size" script; do '
    f'eval "$script" </dev/null; printf {shlex.quote(_OVER.decode())}; done'
)


class Line:
    def __init__(self, process: "Popen[bytes]") -> None:
        """`process` runs `COMMAND`. Its pipes are copied, so whoever started it may close them."""
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._process, self._unsent, self._used = process, source(), time.time()
        self._in, self._out, self._err = (os.dup(p.fileno()) for p in (process.stdin, process.stdout, process.stderr))

    @staticmethod
    def greets(process: "Popen[bytes]") -> bool:
        """Waits until `COMMAND` has started, or the process has given up."""
        assert process.stdin
        assert process.stdout
        _send(process.stdin.fileno(), ":")
        return _read(process.stdout.fileno())[0].endswith(_OVER)

    @property
    def is_usable(self) -> bool:
        is_fresh = abs(time.time() - self._used) < _IDLE_S / 2
        return is_fresh and self._process.poll() is None and not select.select([self._out], [], [], 0)[0]

    def tell(self, requests: str) -> Output:
        _send(self._in, self._unsent + requests)
        self._unsent = ""
        stdout, stderr = _read(self._out, self._err)
        self._used = time.time()
        if not stdout.endswith(_OVER):
            raise Lost(stderr.decode(errors="replace").strip().rpartition("\n")[2] or "the SSH connection broke")
        return Output(0, stdout.removesuffix(_OVER).decode(errors="replace"), stderr.decode(errors="replace"))

    def close(self) -> None:
        for descriptor in (self._in, self._out, self._err):
            os.close(descriptor)
        self._process.kill()
        self._process.wait()


def _send(pipe: int, script: str) -> None:
    left = memoryview(b"%d\n%b" % (len(script.encode()), script.encode()))
    # Why it has ended is read from its output.
    with suppress(BrokenPipeError):
        while left:
            left = left[os.write(pipe, left) :]


def _read(*pipes: int) -> list[bytearray]:
    """Until the first says that it is over, or is closed."""
    texts, waiting = {pipe: bytearray() for pipe in pipes}, list(pipes)
    while pipes[0] in waiting and not texts[pipes[0]].endswith(_OVER):
        for pipe in select.select(waiting, [], [])[0]:
            texts[pipe] += (chunk := os.read(pipe, 2**16))
            if not chunk:
                waiting.remove(pipe)
    return list(texts.values())

"""Requests to the bash agent in `scripts/agent`, and its replies."""

import base64
import functools
import json
import math
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from factorbench.device import config_files
from factorbench.device.owner import LEASE_S
from factorbench.errors import FactorbenchError
from factorbench.jobs import Fault, Job, Output, Symptom, TrialFailed, Upload
from factorbench.settings import Setting, bash_source

SCRIPTS = Path(__file__).parent.parent / "scripts"
_CHUNK_BYTES = 16 * 2**20
_WITHOUT_KINDS = re.compile(
    r"(start|stop|end|await|report)_(job|ready|sampler|drain\w*|free_space)|renew_own|use_interface|clear_trial"
    r"|make_scratch|time_disk|heartbeat|impose_quota|write_file|put_file|borrow_file|nap|\w+_workload"
)
_REPLY_START = '{"agent":'


class Lost(Exception):
    """The device cannot be reached, or did not answer in time."""


class Taken(FactorbenchError):
    """The lease is no longer this run's."""


class Shell(Protocol):
    def __call__(self, command: str, stdin: bytes, *, as_root: bool, seconds: float) -> Output:
        """Run a shell command on one device, or raise `Lost`."""


@runtime_checkable
class Lasting(Protocol):
    """A `Shell` that can keep the agent on the device."""

    def tell(self, requests: str, *, as_root: bool, seconds: float) -> Output | None:
        """None if its kind of connection cannot."""


@dataclass(frozen=True)
class Lease:
    """One use of a device that a run holds: as a sensor, or one port of a generator or a router."""

    host: str
    folder: str
    owner: str
    as_root: bool
    interface: str
    """By name or MAC address; empty when the run uses none."""
    seconds: int = LEASE_S
    """After this long without a request, another control host may take it."""
    machine: str = ""
    """The same for every name that leads to this kernel and network namespace."""

    @property
    def files(self) -> str:
        return f"{self.folder}/files"


class Reply(dict[str, str]):
    def checked(self) -> Self:
        """Raises what the agent reported: `TrialFailed`, or `Taken`."""
        if self.get("fault") == "taken":
            raise Taken(self["error"])
        if "error" in self:
            raise TrialFailed(Fault(self["fault"]), self["error"].strip(), Symptom(self.get("symptom", Symptom.OTHER)))
        return self

    def output(self, job: str, files: Iterable[str] = ()) -> Output:
        """The status is -1 while the job has not ended, but 0 for a workload that has given its counts and runs on."""
        status = "0" if f"{job}.runs_on" in self else self.get(f"{job}.status", "")
        return Output(
            int(status) if status.isdecimal() else -1,
            self.get(f"{job}.stdout", self.get(job, "")),
            self.get(f"{job}.stderr", ""),
            {Path(path).name: self.get(f"{job}.file.{index}", "") for index, path in enumerate(files)},
        )


class Request:
    """Verbs to run in order. Every argument is quoted, so it stays text."""

    def __init__(self, lease: Lease | None = None, *, with_interface: bool = True) -> None:
        self.verbs: list[config_files.Verb] = []
        self.uses_kinds = False
        if lease:
            self.add("renew_own", lease.folder, lease.owner, lease.seconds)
        if lease and lease.interface and with_interface:
            self.add("use_interface", lease.interface)

    def add(self, verb: str, *arguments: object) -> Self:
        self.uses_kinds |= not _WITHOUT_KINDS.fullmatch(verb)
        self.verbs.append((verb, *map(str, arguments)))
        return self

    def apply(self, settings: Iterable[Setting]) -> Self:
        for setting in sorted(settings, key=lambda setting: setting.parameter.rank):
            self.add("apply_setting", setting.kind, setting.key, setting.value)
        return self

    def start(
        self, name: str, job: Job, deadline_s: float, *, user: str = "", flags: str = "", when: Sequence[str] = ()
    ) -> Self:
        """`flags` is `quota` or `urgent`. `when` is a verb that holds the job back, such as `after SECONDS`."""
        for path, text in job.write.items():
            self.add("write_file", path, text)
        environment = (f"{variable}={value}" for variable, value in job.env.items())
        command = ("program", user if job.as_login_user else "", job.cwd, *environment, *job.argv)
        return self.add("start_job", name, f"{deadline_s:.2f}", flags + ",shell" * job.is_shell, *when, *command)

    def await_job(self, name: str, seconds: float) -> Self:
        return self.add("await_job", name, math.ceil(seconds))

    def report(self, name: str, job: Job) -> Self:
        self.add("report_job", name)
        for index, path in enumerate(job.read):
            self.add("put_file", f"{name}.file.{index}", path)
        return self

    def __str__(self) -> str:
        return _script(self.verbs)


def _script(verbs: Iterable[config_files.Verb]) -> str:
    return "\n".join(["(", "request", *map(shlex.join, verbs), ")\n"])


@functools.cache
def source(*, with_kinds: bool = True) -> str:
    folder = SCRIPTS / "agent"
    files = [folder / "core.bash", *(file for file in sorted(folder.glob("*.bash")) if file.name != "core.bash")]
    return "".join(file.read_text() for file in files) + (bash_source() if with_kinds else "")


def ask_each(shell: Shell, requests: Sequence[Request], *, as_root: bool, seconds: float) -> list[Reply]:
    """Several requests to one device in one round trip. Each fails or succeeds alone."""
    send = functools.partial(
        _send, shell, with_kinds=any(request.uses_kinds for request in requests), as_root=as_root, seconds=seconds
    )
    replies = send([config_files.opening(request.verbs) for request in requests])
    return [
        Reply(config_files.completed(request.verbs, reply, lambda verbs: send([verbs])[0]))
        for request, reply in zip(requests, replies, strict=True)
    ]


def _send(
    shell: Shell, requests: Sequence[Sequence[config_files.Verb]], *, with_kinds: bool, as_root: bool, seconds: float
) -> list[Reply]:
    text = "".join(map(_script, requests))
    if not (isinstance(shell, Lasting) and (output := shell.tell(text, as_root=as_root, seconds=seconds))):
        # The kinds of setting are half of the agent, and a board takes time to read them.
        script = source(with_kinds=with_kinds) + text
        # Read in one piece: from a pipe, bash itself would read a script byte by byte.
        output = shell("""bash -c 'eval "$(cat)"'""", script.encode(), as_root=as_root, seconds=seconds)
    try:
        lines = [line for line in output.stdout.split("\n") if line.startswith(_REPLY_START)]
        replies = [_decode(line) for line in lines]
    except ValueError:
        replies = []
    if len(replies) != len(requests):
        raise Lost(f"no answer from bash{' as root' if as_root else ''}: {output.last_words}")
    return replies


def ask(shell: Shell, lease: Lease, request: Request, seconds: float) -> Reply:
    return ask_each(shell, [request], as_root=lease.as_root, seconds=seconds)[0].checked()


def _decode(line: str) -> Reply:
    reply = Reply()
    for key, text in json.loads(line, strict=False).items():
        name = key.removeprefix("base64:")
        reply[name] = str(text) if name == key else base64.b64decode(text).decode(errors="replace")
    return reply


def upload(shell: Shell, lease: Lease, uploads: Iterable[Upload], tag: str, seconds: float) -> Request:
    """Copy files over the agent's own channel, straight into the lease. The request returned puts them in place."""
    request = Request(lease)
    pairs = [(file, Path(u.name, file.relative_to(u.source))) for u in uploads for file in files_under(u.source)]
    for number, (file, name) in enumerate(pairs):
        draft = f"{lease.files}/.draft-{tag}-{number}"
        with file.open("rb") as content:
            # An empty file has no chunk, so a last byte is added to each and cut off again.
            while True:
                chunk = content.read(_CHUNK_BYTES)
                command = f"head -c -1 >> {shlex.quote(draft)}"
                output = shell(command, chunk + b".", as_root=lease.as_root, seconds=seconds)
                if output.status:
                    raise FactorbenchError(f"cannot copy {file} to {lease.host}: {output.last_words}")
                if len(chunk) < _CHUNK_BYTES:
                    break
                # The watchdog hears only requests.
                ask(shell, lease, Request(lease), seconds)
        request.add("settle_upload", draft, name, f"{file.stat().st_mode & 0o755 | 0o400:o}")
    return request


def files_under(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]

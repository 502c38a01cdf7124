"""One trial of a workload in the lab, made directly, so that a test chooses what is sent and when it is stopped."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from factorbench.jobs import Output
from factorbench.packets import generated
from factorbench.workloads.base import Site


class Bench:
    def __init__(self, lab, folder):
        self.lab, self.folder = lab, folder
        self.state = folder / "state"
        self.capture = generated.generate(folder, size=(64, 1500), sources=200, seed=1, alert_every=100).path

    def on(self, host, *argv):
        return ["ip", "netns", "exec", self.lab.namespace(host), *map(str, argv)]

    def site(self):
        trial = Path(tempfile.mkdtemp(dir=self.folder))
        (trial / "files").mkdir()
        (trial / "scratch").mkdir()
        return Site("cap0", str(self.state), str(trial / "files"), str(trial / "scratch"), {})

    def send(self, packets, pps):
        replay = ("tcpreplay", "-i", "to-sensor1", "--timer=nano", "--loop=0", f"--pps={pps}", f"--limit={packets}")
        subprocess.run(self.on("generator", *replay, self.capture), check=True, capture_output=True)

    def send_from_sensor(self):
        program = (
            "import socket; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW); s.bind(('cap0', 0))\n"
            "for _ in range(7): s.send(b'\\2' * 6 + s.getsockname()[4] + b'\\x88\\xb5' + bytes(50))"
        )
        subprocess.run(self.on("sensor1", "python3", "-c", program), check=True)

    def run(self, workload, packets=1000, pps=5000, *, throttled=False, before=None, after=None, site=None):
        """A throttled workload gets no CPU during the traffic, and is ended with its backlog."""
        site = site or self.site()
        for upload in workload.uploads():
            (shutil.copytree if upload.source.is_dir() else shutil.copy)(upload.source, Path(site.files, upload.name))
        job = workload.job(site)
        for path, text in job.write.items():
            Path(path).write_text(text)
        out, err = (Path(site.files).with_name(name) for name in ("stdout", "stderr"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                self.on("sensor1", *job.argv),
                env=os.environ | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"} | dict(job.env),
                cwd=job.cwd or None,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            if _became_ready(process, job.ready, (out, err)):
                if before:
                    before()
                if throttled:
                    os.killpg(process.pid, signal.SIGSTOP)
                self.send(packets, pps)
                if throttled:
                    os.killpg(process.pid, signal.SIGCONT)
                elif after:
                    after(process)
                else:
                    time.sleep(workload.SETTLE_S + 0.3)
                process.terminate()
            status = process.wait(30)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        files = {path.name: path.read_text() for path in map(Path, job.read) if path.exists()}
        return Output(status, out.read_text(), err.read_text(), files)


def _became_ready(process, pattern, streams):
    deadline = time.monotonic() + 60
    while process.poll() is None:
        if any(re.search(pattern, stream.read_text(), re.MULTILINE) for stream in streams):
            return True
        assert time.monotonic() < deadline, [stream.read_text() for stream in streams]
        time.sleep(0.02)
    return False


@pytest.fixture(scope="session")
def bench(lab, tmp_path_factory):
    return Bench(lab, tmp_path_factory.mktemp("bench"))

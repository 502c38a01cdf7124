"""Finds the load that a lab sensor cannot hold, which depends on the machine that the tests run on."""

import re
import signal
import subprocess
from pathlib import Path

from factorbench.packets import generated

FRAME_BYTES = 1500
# Writing each packet at once costs several times as much, so a modest load is too much even on a fast machine.
TCPDUMP = {"type": "tcpdump", "packet_buffered": True, "drain": 20}

_SECONDS = 1
_RATES = [4000 * 2**doublings for doublings in range(8)]


def overload_pps(lab, sensor, folder):
    """Three times the rate at which `TCPDUMP` takes frames of `FRAME_BYTES` under the sensor's quota."""
    capture = generated.generate(folder, size=(FRAME_BYTES, FRAME_BYTES), sources=1, seed=1).path
    for pps in _RATES:
        if (taken := _taken_pps(lab, sensor, capture, pps)) < pps / 2:
            return round(3 * taken, -2)
    raise AssertionError(f"{sensor} keeps up with {_RATES[-1]:,} pps")


def buffer_kib(pps, seconds):
    """A capture buffer that holds so long a burst, with each frame's header in the ring."""
    return round(pps * seconds * (FRAME_BYTES + 100) / 1024)


def _taken_pps(lab, sensor, capture, pps):
    file = capture.with_name("taken.pcap")
    tcpdump = ["tcpdump", "-i", "cap0", "-Q", "in", "-n", "-Z", "root", "-U", "-B", "512", "-w", file]
    replay = ["tcpreplay", "-i", f"to-{sensor}", "--timer=nano", "--loop=0", f"--pps={pps}", f"--duration={_SECONDS}"]
    with subprocess.Popen(_on(lab, sensor, tcpdump), stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "listening on" in process.stderr.readline()
            Path(lab.cgroup(sensor), "cgroup.procs").write_text(str(process.pid))
            subprocess.run(_on(lab, "generator", [*replay, capture]), check=True, capture_output=True)
        finally:
            process.send_signal(signal.SIGINT)
        counts = process.stderr.read()
    file.unlink()
    return int(re.search(r"(\d+) packets? captured", counts)[1]) / _SECONDS


def _on(lab, host, argv):
    return ["ip", "netns", "exec", lab.namespace(host), *argv]

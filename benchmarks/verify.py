"""How often `factorbench verify` is right, on a lab sensor whose CPU quota limits what it can capture.

sudo .venv/bin/python benchmarks/verify.py [TRIES]

It makes one run, verifies it TRIES times (20) with nothing changed, and three times with half the quota.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lab_runs

from factorbench.lab import Lab, down, up
from factorbench.results.store import HostFolder

QUOTA_PCT = 10
EXPERIMENT = {
    "workload": {"type": "tcpdump", "buffer_kib": 512, "snaplen": 128, "immediate": True, "drain": 0.2},
    "traffic": {"type": "tcpreplay", "pps": 30_000, "seconds": 0.5, "size": 200},
    "response": {"metric": "sustained_loss_pct", "goal": "minimize"},
    "factors": [
        {"name": "packet_buffered", "option": "packet_buffered", "low": True, "high": False},
        {"name": "somaxconn", "sysctl": "net.core.somaxconn", "low": 4096, "high": 8192},
    ],
    "replicates": 8,
    "max_trials": 48,
}


def verify(lab: Lab, host: HostFolder, report: Path) -> tuple[int, int]:
    """The exit status, and the trials that it took."""
    command = [sys.executable, "-m", "factorbench", "verify", host.path, "-i", lab.inventory, "--report", report]
    status = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode
    return status, json.loads(report.read_text())["sensors"][lab_runs.SENSOR]["trials"]


def checks(lab: Lab, host: HostFolder, report: Path, tries: int) -> Iterator[lab_runs.Check]:
    unchanged = [verify(lab, host, report) for _ in range(tries)]
    statuses = [status for status, _ in unchanged]
    yield f"nothing changed: exit 0 in {statuses.count(0)} of {tries} {statuses}", 20 * statuses.count(0) >= 19 * tries
    lab.set_quota(lab_runs.SENSOR, QUOTA_PCT / 2)
    halved = [verify(lab, host, report) for _ in range(3)]
    statuses = [status for status, _ in halved]
    yield f"half the quota: exit 1 in {statuses.count(1)} of 3 {statuses}", statuses.count(1) == 3
    counts, made = [trials for _, trials in unchanged + halved], len(host.trials_table.rows())
    yield f"{min(counts)} to {max(counts)} trials, against the run's {made}", 5 * max(counts) < made


def main(tries: int) -> int:
    name, met = f"benchmark-{os.getpid()}", []
    try:
        with tempfile.TemporaryDirectory() as folder:
            lab = up(1, [QUOTA_PCT], name=name)
            host = lab_runs.run(lab, Path(folder), "capture", **EXPERIMENT)
            for text, is_met in checks(lab, host, Path(folder, "report.json"), tries):
                print(f"{'met   ' if is_met else 'MISSED'}  {text}", flush=True)
                met.append(is_met)
    finally:
        down(name)
    return 0 if all(met) else 1


if __name__ == "__main__":
    if len(sys.argv) > 2 or not all(word.isdecimal() and int(word) for word in sys.argv[1:]):
        sys.exit(__doc__)
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))

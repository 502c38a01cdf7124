"""Runs a benchmark's experiments through the real playbook, on a lab sensor of its own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from factorbench.lab import Lab, down, up
from factorbench.results.store import HostFolder, runs_of

PLAYBOOK = Path(__file__).resolve().parents[1] / "playbooks/benchmark.yml"
SENSOR = "sensor1"
Check = tuple[str, bool]
"""A figure in words, and whether it meets its target."""


def run(lab: Lab, folder: Path, name: str, **keys: Any) -> HostFolder:
    sensor = lab.sensors[0]
    file = folder / f"{name}.yml"
    usual = {"workload": "tcpdump", "response": {"metric": "loss_pct", "goal": "minimize"}, "replicates": 1}
    file.write_text(yaml.safe_dump({"experiment": name, "preflight": False, **usual, **keys}))
    command = [str(Path(sys.executable).with_name("ansible-playbook")), str(PLAYBOOK), "-i", str(lab.inventory)]
    command += ["-l", sensor, "-e", f"vars_file={file}", "-e", f"results_dir={folder}"]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
    return runs_of(folder / name)[0].host(sensor)


def measured(host: HostFolder) -> list[dict[str, str]]:
    return [row for row in host.trials_table.rows() if row["status"] == "ok"]


def main(parts: Mapping[str, Callable[[Lab, Path], Iterator[Check]]], quota_pct: float, usage: str) -> int:
    chosen = sys.argv[1:] or list(parts)
    if not set(chosen) <= parts.keys():
        sys.exit(usage)
    name, checks = f"benchmark-{os.getpid()}", []
    try:
        with tempfile.TemporaryDirectory() as folder:
            for part in chosen:
                lab = up(1, [quota_pct], router=part == "dropper", name=name)
                for text, met in parts[part](lab, Path(folder)):
                    print(f"{'met   ' if met else 'MISSED'}  {text}", flush=True)
                    checks.append(met)
    finally:
        down(name)
    return 0 if checks and all(checks) else 1

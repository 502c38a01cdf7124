"""What the playbook adds to a trial, over a long run and with many sensors. Run it as root on a quiet machine.

python benchmarks/overhead.py [--beside CHECKOUT] long [--trials 1000]
python benchmarks/overhead.py [--beside CHECKOUT] wide [--sensors 40]
python benchmarks/overhead.py pool
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import yaml

from factorbench.lab import Lab, down, up
from factorbench.results.store import RunFolder, read_json, runs_of
from factorbench.workloads.tcpdump import Tcpdump

CHECKOUT = Path(__file__).resolve().parents[1]
WINDOW = 40
"""A trial's cost is the mean of this many around it."""


@contextmanager
def lab_of(sensors: int, quota_pct: float = 100) -> Iterator[tuple[Lab, Path]]:
    name = f"overhead-{os.getpid()}"
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield up(sensors, (quota_pct,), name=name), Path(folder)
    finally:
        down(name)


def experiment(name: str, trials: int, seconds: float, **workload: Any) -> dict[str, Any]:
    """A new set-up for every trial: a sysctl is put back, changed and read, and tcpdump starts afresh."""
    return {
        "experiment": name,
        "workload": {"type": "tcpdump", **workload},
        "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": seconds},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "depth", "sysctl": "net.core.somaxconn", "low": 128, "high": 256, "condition": True}],
        "replicates": trials // 2,
    }


def play(
    lab: Lab, folder: Path, definition: dict[str, Any], hosts: str, checkout: Path | None = None, **variables: str
) -> tuple[RunFolder, list[float]]:
    """The run, and the playbook's resident megabytes as each trial was reported."""
    (folder / "vars.yml").write_text(yaml.safe_dump(definition))
    programs = checkout / ".venv/bin" if checkout else Path(sys.executable).parent
    variables |= {"vars_file": f"{folder}/vars.yml", "results_dir": str(folder)}
    command = [f"{programs}/ansible-playbook", f"{checkout or CHECKOUT}/playbooks/benchmark.yml"]
    command += ["-i", str(lab.inventory), "-l", hosts, "-e", json.dumps(variables)]
    megabytes = []
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as playbook:
        assert playbook.stdout
        for line in playbook.stdout:
            if line.endswith(" left\n"):
                pages = int(Path(f"/proc/{playbook.pid}/statm").read_text().split()[1])
                megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
    if playbook.returncode:
        raise click.ClickException("the playbook failed")
    return runs_of(folder / definition["experiment"])[0], megabytes


def starts(run: RunFolder, host: str) -> list[float]:
    return [datetime.fromisoformat(row["started"]).timestamp() for row in run.host(host).trials_table.rows()]


def report(figure: str, met: bool) -> bool:
    click.echo(f"{'met   ' if met else 'MISSED'}  {figure}")
    return met


@click.group()
@click.option("--beside", type=click.Path(exists=True, path_type=Path), help="Another checkout, with its .venv.")
@click.pass_context
def main(context: click.Context, beside: Path | None) -> None:
    context.obj = beside and beside.resolve()


@main.command()
@click.option("--trials", default=1000)
@click.pass_obj
def long(beside: Path | None, trials: int) -> None:
    """Overhead: from one trial's start to the next one's, less the traffic and the wait for the ring to settle."""
    seconds = 0.1
    spent = seconds + Tcpdump(immediate=True).settle_s

    def overheads_of(run: RunFolder) -> list[float]:
        return [later - earlier - spent for earlier, later in pairwise(starts(run, "sensor1"))]

    with lab_of(1) as (lab, folder):
        run, megabytes = play(lab, folder, experiment("long", trials, seconds, immediate=True), "sensor1")
        overheads = overheads_of(run)
        failed = sum(row["status"] != "ok" for row in run.host("sensor1").trials_table.rows())
        if beside:
            run, _ = play(
                lab, folder, experiment("other", min(trials, 100), seconds, immediate=True), "sensor1", beside
            )
            click.echo(f"{beside}: {statistics.mean(overheads_of(run)):.3f} s of overhead per trial")
    mean = statistics.mean(overheads)
    results = [report(f"{mean:.3f} s of overhead per trial, over {trials} trials ({failed} failed)", mean <= 0.4)]
    if trials >= 50 + 2 * WINDOW:
        early, late = statistics.mean(overheads[50 - WINDOW // 2 :][:WINDOW]), statistics.mean(overheads[-WINDOW:])
        growth = megabytes[-1] - megabytes[49]
        results += [
            report(f"{early:.3f} s at trial 50, {late:.3f} s at the end", late <= 1.2 * early),
            report(f"{megabytes[49]:.0f} MB at trial 50, and {growth:+.0f} MB by the end", growth <= 50),
        ]
    sys.exit(not all(results))


def first_packet_spread(run: RunFolder, trial: int) -> float:
    """Lab sensors share a clock. Each one's first sample with traffic, and its packet count, date the first packet."""
    firsts = []
    for host in run.hosts():
        header, *rows = (line.split(",") for line in host.samples_file(trial).read_text().splitlines())
        samples = (dict(zip(header, row, strict=True)) for row in rows)
        sample = next(sample for sample in samples if int(sample["rx_packets"]))
        firsts.append(float(sample["time"]) - int(sample["rx_packets"]) / 1000)
    return max(firsts) - min(firsts)


@main.command()
@click.option("--sensors", default=40)
@click.option("--seconds", default=2.0, help="Of traffic in each trial.")
@click.option("--trials", default=8)
@click.pass_obj
def wide(beside: Path | None, sensors: int, seconds: float, trials: int) -> None:
    """One round on one sensor and then on all, with Ansible's default of 5 forks."""
    with lab_of(sensors) as (lab, folder):
        for checkout in (beside, None) if beside else (None,):
            paces = []
            for hosts in ("sensor1", "lab"):
                run, _ = play(lab, folder, experiment(hosts, trials, seconds), hosts, checkout)
                times = starts(run, "sensor1")
                paces.append((times[trials - 1] - times[0]) / (trials - 1))
            added = (paces[1] - paces[0]) / (sensors - 1)
            failed = sum(row["status"] != "ok" for host in run.hosts() for row in host.trials_table.rows())
            click.echo(
                f"{checkout or 'this one'}: a trial takes {paces[0]:.2f} s alone and {paces[1]:.2f} s with {sensors} "
                f"sensors, or {added:.3f} s for each added; {failed} failed"
            )
        spread = max(first_packet_spread(run, trial) for trial in range(1, trials + 1))
    results = [
        report(f"each added sensor costs {added:.3f} s a trial", added <= 0.1),
        report(f"traffic starts within {spread:.2f} s on all sensors", spread <= 1),
    ]
    sys.exit(not all(results))


@main.command()
@click.option("--seconds", default=5.0, help="Of traffic in each trial.")
def pool(seconds: float) -> None:
    """The whole command's time to a verdict on the shipped experiment, for one sensor and for a pool of four."""
    shipped = yaml.safe_load((CHECKOUT / "vars.yml").read_text())
    del shipped["soak"]
    # Light enough for two cores to send four times over.
    shipped["traffic"] |= {"seconds": seconds, "pps": 15_000}
    walls, verdicts = [], []
    with lab_of(4, quota_pct=1.5) as (lab, folder):
        for name, hosts, keys in (("sensor1", "sensor1", {}), ("boards", "lab", {"pool": "boards"})):
            began = time.time()
            run, _ = play(lab, folder, shipped | {"experiment": name}, hosts, None, **keys)
            walls.append(time.time() - began)
            verdicts.append(run.host(name).verdict_file.stat().st_mtime - began)
            verdict = read_json(run.host(name).verdict_file)
            click.echo(
                f"{name}: {walls[-1]:.0f} s, {verdict['trials']} trials, {verdict['outcome']}, {verdict['best']}"
            )
    click.echo(f"before the restore and the report, the verdicts stood after {verdicts[0]:.0f} and {verdicts[1]:.0f} s")
    sys.exit(not report(f"a pool of four takes {walls[1] / walls[0]:.0%} of the time", walls[1] <= 0.35 * walls[0]))


if __name__ == "__main__":
    main()

"""What the playbook adds to a trial, over a long run and with many sensors. Run it as root on a quiet machine.

python benchmarks/overhead.py [--beside CHECKOUT] long [--trials 1000]
python benchmarks/overhead.py wide [--sensors 40] [--forks 5]
python benchmarks/overhead.py pace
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
from factorbench.results.files import read_json
from factorbench.results.store import RunFolder, runs_of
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
    lab: Lab,
    folder: Path,
    definition: dict[str, Any],
    hosts: str,
    checkout: Path | None = None,
    forks: int = 5,
    **variables: str,
) -> tuple[RunFolder, list[float]]:
    """The run, and the playbook's resident megabytes as each trial was reported."""
    (folder / "vars.yml").write_text(yaml.safe_dump(definition))
    programs = checkout / ".venv/bin" if checkout else Path(sys.executable).parent
    variables |= {"vars_file": f"{folder}/vars.yml", "results_dir": str(folder)}
    command = [f"{programs}/ansible-playbook", f"{checkout or CHECKOUT}/playbooks/benchmark.yml"]
    command += ["-i", str(lab.inventory), "-l", hosts, "-f", str(forks), "-e", json.dumps(variables)]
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


def pipelined_task_s(lab: Lab, folder: Path, tasks: int = 20) -> float:
    """What one ordinary task costs on the first sensor. The first of them also connects, and is left out."""
    stamps = folder / "stamps"
    stamps.unlink(missing_ok=True)
    stamp = {"ansible.builtin.shell": f"date +%s.%N >>{stamps}"}
    one_play = {"hosts": "sensor1", "gather_facts": False, "vars": {"ansible_pipelining": True}}
    (folder / "tasks.yml").write_text(json.dumps([one_play | {"tasks": [stamp] * (tasks + 1)}]))
    command = [str(Path(sys.executable).with_name("ansible-playbook")), f"-i{lab.inventory}", f"{folder}/tasks.yml"]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    times = [float(line) for line in stamps.read_text().split()]
    return (times[-1] - times[0]) / tasks


def seconds_per_trial(run: RunFolder, host: str) -> float:
    times = starts(run, host)
    return (times[-1] - times[0]) / (len(times) - 1)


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
        task_before_s = pipelined_task_s(lab, folder)
        run, megabytes = play(lab, folder, experiment("long", trials, seconds, immediate=True), "sensor1")
        task_s = (task_before_s + pipelined_task_s(lab, folder)) / 2
        overheads = overheads_of(run)
        failed = sum(row["status"] != "ok" for row in run.host("sensor1").trials_table.rows())
        if beside:
            run, _ = play(
                lab, folder, experiment("other", min(trials, 100), seconds, immediate=True), "sensor1", beside
            )
            click.echo(f"{beside}: {statistics.mean(overheads_of(run)):.3f} s of overhead per trial")
    mean = statistics.mean(overheads)
    click.echo(f"{mean:.3f} s of overhead per trial, over {trials} trials ({failed} failed)")
    results = [report(f"that is {mean / task_s:.2f} pipelined tasks of {task_s:.3f} s", mean <= 2 * task_s)]
    if trials >= 50 + 2 * WINDOW:
        early, late = statistics.mean(overheads[50 - WINDOW // 2 :][:WINDOW]), statistics.mean(overheads[-WINDOW:])
        growth = megabytes[-1] - megabytes[49]
        results += [
            report(f"{early:.3f} s at trial 50, {late:.3f} s at the end", late <= 1.2 * early),
            report(f"{megabytes[49]:.0f} MB at trial 50, and {growth:+.0f} MB by the end", growth <= 50),
        ]
    sys.exit(not all(results))


@main.command()
@click.option("--sensors", default=40)
@click.option("--forks", type=int, help="By default one for each sensor, as `factorbench run` has.")
@click.option("--seconds", default=2.0, help="Of traffic in each trial.")
@click.option("--trials", default=4)
def wide(sensors: int, forks: int | None, seconds: float, trials: int) -> None:
    """One round on many sensors."""
    with lab_of(sensors) as (lab, folder):
        began = time.time()
        run, _ = play(lab, folder, experiment("wide", trials, seconds), "lab", forks=forks or sensors)
        failed = sum(row["status"] != "ok" for host in run.hosts() for row in host.trials_table.rows())
        verdicts = sum(host.verdict_file.exists() for host in run.hosts())
        pace_s = statistics.mean(seconds_per_trial(run, host.name) for host in run.hosts())
        click.echo(f"{time.time() - began:.0f} s in all, and {pace_s:.1f} s a trial; {failed} trials failed")
    sys.exit(not report(f"{verdicts} of {sensors} sensors have a verdict", verdicts == sensors))


@main.command()
def pace() -> None:
    """A sensor with trials of 0.5 s, alone and beside one with trials of 6 s."""
    definition = experiment("", 16, 0)
    definition["traffic"]["seconds"] = "{{ 0.5 if inventory_hostname == 'sensor1' else 6 }}"
    definition["replicates"] = "{{ 8 if inventory_hostname == 'sensor1' else 3 }}"
    with lab_of(2) as (lab, folder):
        runs = [play(lab, folder, definition | {"experiment": hosts}, hosts)[0] for hosts in ("sensor1", "lab")]
        alone, beside = (seconds_per_trial(run, "sensor1") for run in runs)
    sys.exit(not report(f"a trial takes {alone:.2f} s alone, and {beside:.2f} s beside it", beside <= 1.5 * alone))


@main.command()
@click.option("--seconds", default=5.0, help="Of traffic in each trial.")
def pool(seconds: float) -> None:
    """The whole command's time to a verdict on the shipped experiment, for one sensor and for a pool of four."""
    shipped = yaml.safe_load((CHECKOUT / "vars.yml").read_text())
    del shipped["soak"]
    # Light enough for two cores to send four times over.
    shipped["traffic"] |= {"seconds": seconds, "pps": 15_000, "overload": None}
    walls, verdicts = [], []
    with lab_of(4, quota_pct=1.5) as (lab, folder):
        for name, hosts, keys in (("sensor1", "sensor1", {}), ("boards", "lab", {"pool": "boards"})):
            began = time.time()
            run, _ = play(lab, folder, shipped | {"experiment": name}, hosts, None, 5, **keys)
            walls.append(time.time() - began)
            verdicts.append(run.host(name).verdict_file.stat().st_mtime - began)
            verdict = read_json(run.host(name).verdict_file)
            click.echo(
                f"{name}: {walls[-1]:.0f} s, {verdict['trials']} trials, {verdict['outcome']}, {verdict['best']}"
            )
    click.echo(f"before the restore and the report, the verdicts stood after {verdicts[0]:.0f} and {verdicts[1]:.0f} s")
    sys.exit(not report(f"a pool of four takes {walls[1] / walls[0]:.0%} of the time", walls[1] <= 0.45 * walls[0]))


if __name__ == "__main__":
    main()

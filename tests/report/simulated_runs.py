"""Run folders as the playbook leaves them, made by the real planner and store on simulated trials."""

import json
import random

from factorbench.analysis.optimiser import planner
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.parsing import parse, study_of
from factorbench.results.files import read_json, write_json
from factorbench.results.store import FORMAT_VERSION, RunFolder

CAPTURE = {
    "experiment": "capture",
    "workload": {"type": "tcpdump"},
    "traffic": {"type": "tcpreplay", "pps": 100_000, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "factors": [
        {"name": "buffer", "option": "buffer_kib", "low": 512, "high": 8192},
        {"name": "backlog", "sysctl": "net.core.netdev_max_backlog", "low": 1000, "high": 32768},
        {"name": "gro", "ethtool": "features.gro", "low": False, "high": True},
    ],
    "controls": [{"swap": False}],
    "replicates": 2,
}
FACTS = {"board": "rpi", "model": "Raspberry Pi 4", "kernel": "6.6.0", "interface": "eth0", "cpu_count": 4}


def losing(percent):
    """A device that loses `percent(levels)` of its packets. A text in place of a number fails the trial."""

    def measure(levels, noise):
        if isinstance(loss := percent(levels), str):
            return loss
        dropped = round(1000 * max(0, loss + noise.gauss(0, 1)))
        counts = {"sent": 100_000, "offered_pps": 1e5, "processed": 100_000 - dropped, "kernel_drops": dropped}
        return counts | {"loss_pct": dropped / 1000, "nic_drops": 0, "pid_cpu_pct_mean": 95 + noise.random()}

    return measure


helped_by_buffer = losing(lambda levels: 60 if levels["buffer"] == 512 else 20)
flat = losing(lambda levels: 30)


def simulate(path, measure, *, host="pi", stop_after=None, rates=(), facts=FACTS, status=None, seed=1, **changed):
    """Adds a sensor to the run at `path`. `measure` may give a factor's name as a metric: its level on the device."""
    definition = CAPTURE | changed
    experiment = parse(definition, "vars.yml", path.parent, any_metric=True)
    run, study, noise = RunFolder(path), study_of(experiment), random.Random(seed)
    folder = run.host(host)
    folder.samples_file(0).parent.mkdir(parents=True)
    frozen = {"format_version": FORMAT_VERSION, "factorbench": "0.1.0", "experiment": definition["experiment"]}
    write_json(run.frozen_file, frozen | {"started": "2026-01-05T10:00:00+00:00", "definition": definition})
    values = experiment.model_dump(mode="json", exclude_unset=True)
    write_json(folder.frozen_file, {"experiment": values, "folder": str(path.parent)})
    write_json(folder.facts_file, facts)
    write_json(folder.status_file, status or {"set_aside": None, "notes": []})
    number = 0
    while not isinstance(step := planner.next_step(study, folder.trials(experiment)), Verdict):
        for setup in [each for each in step.setups for _ in range(each.trials)]:
            if number == stop_after:
                return folder
            number += 1
            _record(folder, number, setup, measure(setup.levels, noise))
    write_json(folder.verdict_file, step.to_json() | {"virtual": facts.get("virtual"), "rates": list(rates)})
    return folder


def _record(folder, number, setup, result):
    failed = isinstance(result, str)
    row = {"trial": number, "round": setup.round, "block": setup.block, "code": setup.code}
    row |= {"status": "failed" if failed else "ok", "reason": result if failed else "", **setup.levels}
    row |= {"setup": setup.number, "phase": setup.phase, "fault": "workload" if failed else "", "wall_s": 2}
    folder.trials_table.append(row | {"planned": json.dumps(setup.levels)} | ({} if failed else result))
    if not failed:
        rows = "".join(f"{second},0.2,{90 + number % 7 + second},100000\n" for second in range(5))
        folder.samples_file(number).write_text(f"time,interval_s,pid_cpu_pct,rx_pps\n{rows}")


def rate(of, lower, upper, **more):
    found = {"lower_pps": lower, "upper_pps": upper, "limit": "device" if upper else "generator", "validated": True}
    found |= more
    return {"of": of, "condition": {}, "levels": {}, "trials": 9, "explanation": f"It held {lower} pps.", **found}


def soak(folder, cause=None, **changed):
    """Adds a soak of 600 s to a verdict. With a cause it gives way after 240 s."""
    for end in range(60, 601, 60):
        hot = bool(cause) and end > 240
        folder.soak_table.append(
            {"t_s": end, "loss_pct": 20 + 30 * hot, "temp_c": min(60 + end / 10, 84), "cpu_mhz": 1500 - 900 * hot}
        )
    way = cause and {"at_s": 240, "cause": cause, "detail": "The clock fell to 600 MHz."}
    found = {"seconds": 600, "score": 38 if cause else 20, "held": not cause, "promised": 20.1, "metric": "loss_pct"}
    write_json(folder.verdict_file, read_json(folder.verdict_file) | {"sustained": found | {"gave_way": way} | changed})

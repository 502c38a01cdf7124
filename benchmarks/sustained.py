"""Do short trials tell what a long one loses? Through the real playbook, in a lab of its own.

Run it as root on a quiet machine. It takes about 25 minutes; name parts (tcpdump, suricata, disk, demo) to run only
those. The part `disk` needs what `make test-vm` installs.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from lab_runs import PLAYBOOK, SENSOR, Check, main, measured, run

from factorbench.lab import Lab, up
from factorbench.lab.layout import DEFAULT_QUOTAS_PCT
from factorbench.results.files import read_json

QUOTA_PCT = 5
SHORT_S, LONG_S = 3, 30
LONG_TRIALS = 3
AGAIN = [4096, 4097]
LOADS = (0.7, 1.4, 2.5)
"""Times the rate that the workload handles."""
TOLERANCE = 5
DISK_MB_PER_S, DISK_TOLERANCE = 1, 10


def agreement(workload: Mapping[str, Any], option: str, sizes: list[int], lab: Lab, folder: Path) -> Iterator[Check]:
    """Short and long trials are shuffled together: a shared machine's speed moves by more than the tolerance."""
    workload = {**workload, option: sizes[0]}
    traffic = {"type": "tcpreplay", "seconds": 3, "pps": 60_000 if workload["type"] == "tcpdump" else 20_000}
    overloaded = measured(run(lab, folder, f"{option}-capacity", workload=workload, traffic=traffic, replicates=2))
    rates = [round(load * fmean(float(trial["processed_pps"]) for trial in overloaded)) for load in LOADS]
    factors = [
        {"name": "rate", "traffic": "pps", "levels": rates},
        {"name": "length", "traffic": "seconds", "levels": [SHORT_S, LONG_S]},
        {"name": "buffer", "option": option, "levels": sizes, "condition": True},
        # It does nothing, but lets the short trials outnumber the long ones.
        {"name": "again", "sysctl": "net.core.somaxconn", "levels": AGAIN, "condition": True},
    ]
    exclude = [{"length": LONG_S, "again": again} for again in AGAIN[1:]]
    design = {"exclude": [{"length": LONG_S, "buffer": sizes[1]}, *exclude]}
    keys = {"workload": workload, "traffic": traffic, "factors": factors, "design": design, "replicates": LONG_TRIALS}
    trials = measured(run(lab, folder, option, **keys))

    def values(metric: str, *levels: int) -> list[float]:
        return [float(t[metric]) for t in trials if tuple(int(t[n]) for n in ("rate", "length", "buffer")) == levels]

    for rate, size in product(rates, sizes):
        long = values("loss_pct", rate, LONG_S, sizes[0])
        seen, short = fmean(values("loss_pct", rate, SHORT_S, size)), values("sustained_loss_pct", rate, SHORT_S, size)
        sustained = fmean(short)
        yield (
            f"{workload['type']} at {rate:,} pps, {option} {size}: loss {seen:.1f}%, sustained {sustained:.1f}% "
            f"({min(short):.1f} to {max(short):.1f}); "
            f"in {LONG_S} s with {sizes[0]}, {fmean(long):.1f}% ({min(long):.1f} to {max(long):.1f})",
            abs(sustained - fmean(long)) <= TOLERANCE,
        )


def disk(lab: Lab, folder: Path) -> Iterator[Check]:
    """A guest is sent three times what its disk takes. Its page cache is made small, for a long trial to fill."""
    traffic = {"type": "tcpreplay", "pps": 2000 * DISK_MB_PER_S, "seconds": 4, "size": 1484}  # 1,500 bytes in the file.
    slow = up(vm=True, disk_mb_per_s=DISK_MB_PER_S, name=lab.name)
    trials = measured(run(slow, folder, "slow-disk", traffic=traffic, replicates=4))
    short = [float(trial["sustained_loss_pct"]) for trial in trials]
    cache = [{"sysctl": "vm.dirty_bytes", "value": 8 * 2**20}]
    (filled,) = measured(run(slow, folder, "full-cache", traffic=traffic | {"seconds": 120}, controls=cache))
    long = float(filled["loss_pct"])
    yield (
        f"disk of {DISK_MB_PER_S} MB/s: loss {fmean(float(trial['loss_pct']) for trial in trials):.1f}%, "
        f"sustained {fmean(short):.1f}% ({min(short):.1f} to {max(short):.1f}); in 120 s, {long:.1f}%",
        max(abs(each - long) for each in short) <= DISK_TOLERANCE,
    )
    trials = measured(run(up(vm=True, name=lab.name), folder, "fast-disk", traffic=traffic, replicates=4))
    losses = [f"{float(trial['sustained_loss_pct']):.1f}" for trial in trials]
    blamed = sum(bool(trial.get("disk_loss_pct")) for trial in trials)
    yield f"fast disk: sustained {', '.join(losses)}%; the disk was blamed in {blamed}", not blamed


def demo(lab: Lab, folder: Path) -> Iterator[Check]:
    """The shipped experiment at each of the demo's quotas, with its soak made 30 s long."""
    shipped = yaml.safe_load((PLAYBOOK.parents[1] / "vars.yml").read_text())
    del shipped["experiment"]
    for quota in DEFAULT_QUOTAS_PCT:
        lab.set_quota(SENSOR, quota)
        host = run(lab, folder, f"demo{quota:g}", **shipped | {"soak": LONG_S, "replicates": None})
        verdict = read_json(host.verdict_file)
        score, long = verdict["score"], verdict["sustained"]["score"]
        yield (
            f"demo at {quota:g}%: {verdict['outcome']}, {verdict['best']}, {verdict['baseline']:.1f} to {score:.1f}%; "
            f"in {LONG_S} s {long:.1f}%",
            abs(long - score) <= TOLERANCE,
        )


if __name__ == "__main__":
    parts: dict[str, Callable[[Lab, Path], Iterator[Check]]] = {
        "tcpdump": partial(agreement, {"type": "tcpdump"}, "buffer_kib", [4096, 131_072]),
        "suricata": partial(
            agreement, {"type": "suricata", "rule_count": 500, "threads": 1}, "ring_size", [1024, 30_000]
        ),
        "disk": disk,
        "demo": demo,
    }
    sys.exit(main(parts, QUOTA_PCT, str(__doc__)))

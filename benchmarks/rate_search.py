"""The rate search and the dropper against their targets, in a lab of its own, through the real playbook.

Run it as root on a quiet machine. It takes about 12 minutes; name parts (search, safe, buffer, dropper) to run those.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab_runs import SENSOR, Check, main, measured, run

from factorbench.analysis.rate_search import Outcome, Search, holds
from factorbench.lab import Lab
from factorbench.results.files import read_json
from factorbench.results.store import HostFolder

QUOTA_PCT = 5
TRIAL_S = 2
STEP = 1.08
FRESH_TRIALS = 20


def search(lab: Lab, folder: Path, name: str, factor: dict[str, Any], **keys: Any) -> HostFolder:
    """One search at each of the factor's levels."""
    response = {"metric": "max_pps", "goal": "maximize"}
    factors = [{**factor, "condition": True}]
    return run(lab, folder, name, traffic="tcpreplay", response=response, factors=factors, **keys)


def probes(host: HostFolder, trial: dict[str, str]) -> list[dict[str, str]]:
    return [row for row in host.search_table.rows() if row["search"] == f"trial {trial['trial']}"]


def bounds(trial: dict[str, str]) -> tuple[float, float]:
    return float(trial["max_pps"]), float(trial.get("max_pps_upper") or math.inf)


def search_checks(lab: Lab, folder: Path) -> Iterator[Check]:
    twice = {"name": "attempt", "levels": [1, 2]}
    host = search(lab, folder, "quota", twice)
    for trial in measured(host):
        (lower, upper), count = bounds(trial), len(probes(host, trial))
        yield (
            f"{QUOTA_PCT}% quota: {lower:,.0f} to {upper:,.0f} pps in {count} trials",
            count <= 20 and upper <= 1.05 * lower,
        )

    lab.set_quota(SENSOR, 2 * QUOTA_PCT)
    doubled = [bounds(trial)[0] for trial in measured(search(lab, folder, "doubled", twice))]
    lab.set_quota(SENSOR, QUOTA_PCT)
    highest = max(bounds(trial)[1] for trial in measured(host))
    yield f"{2 * QUOTA_PCT}% quota: holds {' and '.join(f'{pps:,.0f}' for pps in doubled)} pps", min(doubled) > highest


def safe_checks(lab: Lab, folder: Path) -> Iterator[Check]:
    """The median rate is measured apart from the search: the one that half of a staircase of fresh trials hold."""
    judged = Search(1, math.inf, 0, 5, TRIAL_S, 1)

    def fresh(name: str, rates: list[float], replicates: int) -> list[tuple[float, bool]]:
        traffic: dict[str, Any] = {"type": "tcpreplay", "seconds": TRIAL_S, "pps": rates[0]}
        factors = [{"name": "rate", "traffic": "pps", "levels": rates}] if rates[1:] else []
        host = run(lab, folder, name, traffic=traffic, factors=factors, replicates=replicates)
        columns = [[float(t.get(n, rates[0])) for n in ("rate", "loss_pct", "drain_s")] for t in measured(host)]
        return [(pps, holds(judged, Outcome(pps, TRIAL_S, loss, drain_s=drain))) for pps, loss, drain in columns]

    for quota in (3, 6):
        lab.set_quota(SENSOR, quota)
        traffic = {"type": "tcpreplay", "seconds": TRIAL_S, "pps": 1000}
        rate = read_json(run(lab, folder, f"safe{quota}", traffic=traffic, rate_search=True).verdict_file)["rates"][0]
        safe = rate["safe_pps"]
        held = [held for _, held in fresh(f"fresh{quota}", [safe], FRESH_TRIALS)]
        yield (
            f"{quota}% quota: {sum(held)} of {len(held)} fresh trials hold safe_pps, {safe:,.0f} "
            f"(lower bound {rate['lower_pps']:,.0f}, {rate['trials']} trials)",
            sum(held) >= 0.95 * FRESH_TRIALS,
        )
        steps = fresh(f"median{quota}", [round(safe * STEP**n) for n in range(1, 8)], 2)
        # Spearman and Karber's estimate: each step counts by the share of its trials that were held.
        median = safe * STEP ** (0.5 + sum(held for _, held in steps) / 2)
        yield f"{quota}% quota: that is {safe / median:.0%} of the median rate, {median:,.0f}", safe >= 0.75 * median


def buffer_checks(lab: Lab, folder: Path) -> Iterator[Check]:
    """The large buffer holds a whole long trial at the top rate, and the workload is given time to empty it."""
    top_pps = 60_000
    factor = {"name": "buffer", "option": "buffer_kib", "levels": [2048, 524_288]}
    workload = {"type": "tcpdump", "drain": 30}
    host = search(lab, folder, "buffer", factor, workload=workload, rate_search={"max_pps": top_pps})
    small, large = sorted(measured(host), key=lambda trial: int(trial["buffer"]))
    first = next(row for row in probes(host, large) if row["status"] == "ok")
    yield (
        f"512 MiB buffer: loses {float(first['loss_pct']):g}% at {top_pps:,} pps, backlog {first['drain_s']} s; "
        f"reported as {bounds(large)[0]:,.0f} pps, against {bounds(small)[0]:,.0f} with 2 MiB",
        float(first["loss_pct"]) == 0 and bounds(large)[1] < top_pps,
    )


def dropper_checks(lab: Lab, folder: Path) -> Iterator[Check]:
    host = run(
        lab,
        folder,
        "dropper",
        workload="none",
        traffic={"type": "iperf3", "pps": 10_000, "seconds": 2, "length": 200},
        response={"metric": "throughput_mbps", "goal": "maximize"},
        factors=[
            {"name": "pattern", "traffic": "drop_pattern", "levels": ["regular", "random"]},
            {"name": "drop_pct", "traffic": "drop_pct", "levels": [2, 4, 8, 10]},
        ],
    )
    for trial in sorted(measured(host), key=lambda trial: (trial["pattern"], float(trial["drop_pct"]))):
        drops, ideal = float(trial["router_drops"]), float(trial["router_drops_ideal"])
        standard_error = math.sqrt(ideal * (1 - float(trial["drop_pct"]) / 100))
        allowed = 0.02 * ideal if trial["pattern"] == "regular" else 3 * standard_error
        figures = f"{drops:.0f} drops, ideal {ideal:.1f} ± {allowed:.0f}"
        yield f"{trial['pattern']} {trial['drop_pct']}%: {figures}", abs(drops - ideal) <= allowed


if __name__ == "__main__":
    parts = {"search": search_checks, "safe": safe_checks, "buffer": buffer_checks, "dropper": dropper_checks}
    sys.exit(main(parts, QUOTA_PCT, str(__doc__)))

"""Whether a replay on the board ranks settings as a cabled run does, on a lab sensor with 5% of a core.

sudo .venv/bin/python benchmarks/on_board.py
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import lab_runs
from lab_runs import Check

from factorbench.lab import Lab

SNAP_LENGTHS = (96, 700, 1500)
EXPERIMENT = {
    "traffic": {"type": "tcpreplay", "overload": 3, "seconds": 1, "size": 1500},
    "response": {"metric": "sustained_loss_pct", "goal": "minimize"},
    # The first level is the one that the load is found at.
    "factors": [{"name": "snaplen", "option": "snaplen", "levels": list(SNAP_LENGTHS[::-1]), "condition": True}],
    "replicates": 3,
}


def losses(lab: Lab, folder: Path, name: str, **wiring: bool) -> dict[int, float]:
    rows = lab_runs.measured(lab_runs.run(lab, folder, name, **EXPERIMENT, **wiring))
    return {
        length: round(fmean(float(row["sustained_loss_pct"]) for row in rows if row["snaplen"] == str(length)), 1)
        for length in SNAP_LENGTHS
    }


def interfaces(lab: Lab) -> str:
    return subprocess.check_output(["ip", "-n", lab.namespace(lab_runs.SENSOR), "-brief", "link"], text=True)


def ranks(lab: Lab, folder: Path) -> Iterator[Check]:
    before = interfaces(lab)
    cabled, alone = losses(lab, folder, "cabled"), losses(lab, folder, "alone", replay_on_board=True)
    orders = [sorted(found, key=found.__getitem__) for found in (cabled, alone)]
    is_clear = all(len(set(found.values())) == len(found) for found in (cabled, alone))
    yield f"sustained loss by snap length: cabled {cabled}, on the board {alone}", is_clear and orders[0] == orders[1]
    yield "no interface is left behind", interfaces(lab) == before


if __name__ == "__main__":
    sys.exit(lab_runs.main({"ranks": ranks}, 5, __doc__))

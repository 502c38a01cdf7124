"""What a packet of `mix: office` costs Suricata, against one of a real capture.

    python benchmarks/office_mix.py RULES CAPTURE [ROUNDS]

Suricata reads each with its stock configuration and the rule file RULES, looped with fresh flows. The cost is the CPU
time of its one worker thread, so loading the rules is left out. The two take turns, for ROUNDS (3) rounds.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from factorbench.packets import fresh_flows, office, ports, replayable
from factorbench.packets.capture import Capture

STOCK_CONFIG = "/etc/suricata/suricata.yaml"
PACKETS = 60_000


def read(capture: Capture, rules: Path) -> tuple[float, dict[str, Any]]:
    """Microseconds for each packet, and Suricata's counters."""
    with TemporaryDirectory() as logs:
        command = ["suricata", "-c", STOCK_CONFIG, "-S", rules, "-r", capture.path, "-l", logs, "--runmode", "single"]
        nanoseconds = 0
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(OSError):
                    for thread in Path(f"/proc/{process.pid}/task").iterdir():
                        if (thread / "comm").read_text().startswith("W#"):
                            nanoseconds = int((thread / "schedstat").read_text().split()[0])
                time.sleep(0.02)
        events = map(json.loads, Path(logs, "eve.json").read_text().splitlines())
        return nanoseconds / 1000 / capture.packets, [each["stats"] for each in events if "stats" in each][-1]


def main(rules: Path, real: Path, rounds: int) -> None:
    with TemporaryDirectory() as name:
        folder, named = Path(name), ports.named_in([rules.read_text(errors="replace")])
        once = {"office": office.generate(folder, seed=1), real.name: replayable.prepare(real, folder)}
        looped = {label: fresh_flows.unroll(capture, folder, PACKETS, named) for label, capture in once.items()}
        costs: dict[str, list[float]] = {label: [] for label in looped}
        for label in [*looped] * rounds:
            cost, stats = read(looped[label], rules)
            costs[label].append(cost)
            sessions = {name: count for name, count in stats["app_layer"]["flow"].items() if count}
            invalid = stats["decoder"]["invalid"] + stats["tcp"]["invalid_checksum"]
            print(f"{label}: {cost:.1f} us a packet, {invalid} invalid, sessions {sessions}", flush=True)
    print(f"A packet of the mix costs {median(costs['office']) / median(costs[real.name]):.2f} times as much.")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 3)

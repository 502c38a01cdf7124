"""Time and memory of analysis/anova.py on a 2^10 design with 10,000 rows. The targets are 5 s and 500 MB."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import compress, product
from pathlib import Path

import numpy as np

from factorbench.analysis.study import BASELINE_CODE, LETTERS

SCRIPT = Path(__file__).resolve().parents[1] / "analysis" / "anova.py"
ROWS = 10_000
MAX_CPU_S = 5
MAX_MB = 500
EFFECTS = {"A": 3.0, "B": -1.0, "AB": 0.5}


def write_table(path: Path, heavy_tails: bool) -> None:
    """Ten blocks in random order, the last of them incomplete."""
    random = np.random.default_rng(1)
    codes = ["".join(compress(LETTERS, high)) or BASELINE_CODE for high in product((0, 1), repeat=10)]
    runs = [(block, code) for block in range(1, 11) for code in random.permutation(codes)][:ROWS]
    noise = random.standard_t(3, ROWS) if heavy_tails else random.normal(size=ROWS)
    lines = ["block,code,y"]
    for (block, code), error in zip(runs, noise, strict=True):
        signal = sum(size / 2 * (-1) ** sum(x not in code for x in term) for term, size in EFFECTS.items())
        lines.append(f"{block},{code},{50 + block + signal + error:.4f}")
    path.write_text("\n".join(lines))


def measure(label: str, path: Path) -> bool:
    started = time.monotonic()
    with subprocess.Popen([sys.executable, SCRIPT, path, "y", "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        result = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    cpu_s, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    found = [name for name, term in result["terms"].items() if term["significant"]]
    print(
        f"{label}: {cpu_s:.1f} s of CPU, {time.monotonic() - started:.1f} s in all, {megabytes:.0f} MB; "
        f"method {result['method']} found {', '.join(found)} among {len(result['terms'])} terms"
    )
    return cpu_s < MAX_CPU_S and megabytes < MAX_MB and set(EFFECTS) <= set(found)


def main() -> int:
    met = []
    with tempfile.TemporaryDirectory() as folder:
        for label, heavy_tails in (("normal noise", False), ("heavy tails", True)):
            write_table(path := Path(folder) / "table.csv", heavy_tails)
            met.append(measure(label, path))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

"""What the sampler costs, and whether it agrees with pidstat. Exits with 1 if it misses a target.

python benchmarks/sampler_cost.py [BASH] [--beside CHECKOUT]
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from factorbench.samples import summarise

CHECKOUT = Path(__file__).parents[1]
SAMPLER = "scripts/gather_stats.bash"
MOST_MS_PER_SAMPLE = 1.5
MOST_POINTS_FROM_PIDSTAT = 5

# Four idle threads, and one that uses 40 ms of CPU in every 100.
LOAD = """
import threading, time
for _ in range(4):
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
print(flush=True)
for _ in range(6000):
    due, used = time.monotonic() + 0.1, time.thread_time() + 0.04
    while time.thread_time() < used: pass
    time.sleep(max(0, due - time.monotonic()))
"""


@contextmanager
def known_load() -> Iterator[int]:
    with subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE) as load:
        try:
            assert load.stdout
            load.stdout.readline()
            yield load.pid
        finally:
            load.kill()


def cpu_ms(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def beside_pidstat(sampler: list[str], pid: int, seconds: int) -> tuple[float, float]:
    command = ["pidstat", "-h", "-u", "-p", str(pid), str(seconds), "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"LC_ALL": "C"}) as pidstat:
        ours = summarise(subprocess.check_output([*sampler, "--count", str(seconds)], text=True), traffic=False)
        lines = pidstat.communicate()[0].strip().replace("# ", "").splitlines()
    (theirs,) = csv.DictReader(lines[-2:], delimiter=" ", skipinitialspace=True)
    return ours["pid_cpu_pct_mean"], float(theirs["%CPU"])


def ms_per_sample(sampler: list[str], interval: float, rows: int) -> float:
    """Less its start-up, baseline and first row."""
    one_row = median(cpu_ms([*sampler, "--interval", "0.05", "--count", "1"]) for _ in range(9))
    return (cpu_ms([*sampler, "--interval", str(interval), "--count", str(rows + 1)]) - one_row) / rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bash", nargs="?", default="bash")
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()
    with known_load() as pid:
        flags = ["--interface", "lo", "--pid", str(pid)]
        sampler, costs = [options.bash, str(CHECKOUT / SAMPLER), *flags], []
        for interval, rows in ((0.05, 200), (1, 15)):
            costs.append(ms_per_sample(sampler, interval, rows))
            print(f"every {interval} s: {costs[-1]:.2f} ms of CPU per sample (target {MOST_MS_PER_SAMPLE})")
            if options.beside:
                other = [options.bash, str(options.beside / SAMPLER), *flags]
                print(f"  {options.beside}: {ms_per_sample(other, interval, rows):.2f} ms")
        ours, theirs = beside_pidstat(sampler, pid, seconds=5)
        print(f"a 40% load: sampler {ours:.1f}%, pidstat {theirs:.1f}% (target: within {MOST_POINTS_FROM_PIDSTAT})")
    return int(max(costs) > MOST_MS_PER_SAMPLE or abs(ours - theirs) > MOST_POINTS_FROM_PIDSTAT)


if __name__ == "__main__":
    sys.exit(main())

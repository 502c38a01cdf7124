"""A whole study of a real program that the kernel refuses memory."""

import os

import pytest
from playbook import Project

from factorbench.lab import down, up

pytestmark = [pytest.mark.lab, pytest.mark.long]

# Text that repeats at distances from 16 kB to 2 MB, so a larger dictionary and a larger block both shrink it more.
TEXT = """\
import random, sys
chance, text = random.Random(1), bytearray()
while len(text) < 4_000_000:
    back = int(16_000 * 2 ** chance.uniform(0, 7))
    repeats = back < len(text) and chance.random() < 0.95
    text += text[-back : 4000 - back] if repeats else chance.randbytes(2000).hex().encode()
sys.stdout.buffer.write(text)
"""
EXPERIMENT = """\
experiment: memory limit
workload:
  type: command
  files: [text.py]
  run: |
    set -e
    python3 -S text.py >"$FACTORBENCH_SCRATCH/text"
    cd "$FACTORBENCH_SCRATCH"
    (ulimit -s 512; ulimit -d 20000
     xz --keep --threads=2 --block-size="$FACTOR_CHUNK"KiB --lzma2=preset=0,dict="$FACTOR_DICTIONARY"KiB text)
    echo "$(wc -c <text) $(wc -c <text.xz)" | awk '{ printf "{\\"ratio\\": %f}\\n", $1 / $2 }'
response: {metric: ratio, goal: maximize}
factors:
  - {name: dictionary, low: 16, high: 64, max: 8192, step: 4}
  - {name: chunk, low: 64, high: 256, max: 8192, step: 4}
max_trials: 50
"""


def test_the_gain_just_short_of_the_limit_is_confirmed(tmp_path):
    name = f"memory{os.getpid()}"
    try:
        project = Project(tmp_path, up(sensors=1, quotas=[100], name=name).inventory)
        project.write("text.py", TEXT)
        project.run(EXPERIMENT)
    finally:
        down(name)
    host = project.host("sensor1")
    assert host.verdict["outcome"] == "gain"
    assert 3 <= len(host.trials) - len(host.ok_trials) < len(host.trials) / 2
    best = max(float(trial["ratio"]) for trial in host.ok_trials)
    assert host.verdict["gain"] > 0.7 * (best - host.verdict["baseline"])
    assert all(trial["status"] == "ok" for trial in host.trials if trial["phase"] == "confirm")

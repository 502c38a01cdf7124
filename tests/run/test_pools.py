"""Three local hosts that share one search. One scores lower than the rest, and one fails every trial."""

import pytest
from playbook import Project

import factorbench

pytestmark = pytest.mark.slow

EXPERIMENT = """\
experiment: pooled
workload:
  type: command
  run: 'echo "{\\"score\\": $((100 + 30 * FACTOR_FAST + $(cat ${BOARD}.offset))).$((RANDOM % 10))}"'
  env: {BOARD: "{{ folder }}/$FACTORBENCH_HOST"}
response: {metric: score, goal: maximize}
factors:
  - {name: fast, low: 0, high: 1}
  - {name: idle, low: 0, high: 1}
replicates: 3
max_rounds: 1
max_trials: 32
"""

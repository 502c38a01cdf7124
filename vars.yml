---
# The experiment: which settings let tcpdump lose the fewest packets?
# Every key is in docs/reference.md. `factorbench plan` checks this file and shows what it will run.
experiment: tcpdump

workload:
  type: tcpdump

traffic:
  type: tcpreplay
  pps: "{{ 0.6 * line_pps_limit | int }}"  # From each sensor's own value in inventory.yml.
  seconds: 0.5                             # Short, for the virtual lab. On a board take 10 or more.
  size: [1000, 1500]                       # Generated packets. `pcap: FILE` replays a capture instead.

# The loss if this load never stopped. Plain loss_pct would reward a buffer that only outlasts the trial.
response: {metric: sustained_loss_pct, goal: minimize}

# `low` is the baseline. A factor with a `max` may be moved beyond its two levels.
factors:
  - {name: buffer, option: buffer_kib, low: 512, high: 8192, max: 65536}
  - {name: snaplen, option: snaplen, low: 262144, high: 128}
  # A TCP setting cannot matter to a capture. The verdict should leave it alone.
  - {name: somaxconn, sysctl: net.core.somaxconn, low: 4096, high: 8192}

max_trials: 48  # Per sensor, confirmation included.
soak: 5         # Then the advice runs this many seconds. On a board take an hour.
seed: 1

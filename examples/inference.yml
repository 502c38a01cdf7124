---
# Inference on a Jetson: which batch size and power mode give the most inferences per joule?
# It needs a board with a power sensor, so it does not run in the lab. Replace the script with your own model.
#
#   -e full=true   a minute a trial, and as many trials as the design needs
#
# Set `power_modes` for each board in the inventory, baseline first, as in [MAXN, 5W]; /etc/nvpmodel.conf names them.
full: false

experiment: inference
workload:
  type: command
  files: [stand_in_model.py]
  run: python3 stand_in_model.py --batch "$FACTOR_BATCH" --seconds {{ 60 if full | bool else 5 }}
  ready: ^loaded$  # Power is sampled from here on, so loading the model does not count.
# Inferences per second per watt. trials.csv also has each trial's energy_j.
response: {metric: inferences_per_s, per: power_w_mean, goal: maximize}
limits:
  latency_ms: {max: 250}

factors:
  - {name: batch, low: 1, high: 8, max: 256}
  # Where a change of mode needs a reboot, as from 30W to MAXN on an AGX Orin, add `reboot: true`.
  - {name: power_mode, nvpmodel: true, levels: "{{ power_modes | default([0, 1]) }}", hosts: jetson}
cool_down_c: 60
max_trials: "{{ none if full | bool else 60 }}"

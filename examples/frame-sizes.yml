---
# How many packets a second can be captured with none lost, by frame size, program and where the file goes?
# After A. Brown's talk at SharkFest 2014. In the lab: make demo EXAMPLE=frame-sizes
#
#   -e full=true   the study's six frame sizes, a small and a 512 MiB buffer, longer trials, three replicates
#
# Line rate at 1 Gbit/s is 125,000,000 / (size + 24) pps. Set each sensor's line_pps_limit to that of the smallest size.
# A trial's whole capture must fit the RAM disk: with full=true, up to 1.1 GB at 1 Gbit/s.
full: false
grid:
  - {name: program, option: type, levels: [tcpdump, dumpcap], condition: true}
  - {name: folder, option: data_dir, levels: ["{{ data_dir | default('/var/tmp') }}", /dev/shm], condition: true}
buffers:
  - {name: buffer_kib, option: buffer_kib, levels: [2048, 524288], condition: true}
sizes:
  - {name: size, traffic: size, levels: "{{ [64, 128, 256, 512, 1024, 1500] if full | bool else [64, 1500] }}"}

experiment: frame-sizes
workload:
  type: tcpdump
  drain: 1  # A rate that leaves a longer backlog is not held anyway.
traffic:
  type: tcpreplay
  sources: 1
  alert_every: 0
# Each measurement is a search for the highest rate with no loss.
response: {metric: max_pps, goal: maximize}
rate_search:
  seconds: "{{ 3 if full | bool else 0.7 }}"
  width_pct: "{{ 5 if full | bool else 20 }}"
  max_trials: "{{ 20 if full | bool else 7 }}"

# All are conditions, so the run is a sweep: it ends in tables and curves, not in advice.
factors: "{{ grid + (buffers if full | bool else []) + sizes }}"
replicates: "{{ 3 if full | bool else 1 }}"

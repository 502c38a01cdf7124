---
# A program that knows nothing of factorbench: which settings let softflowd account for every packet?
# make demo EXAMPLE=softflowd
is_virtual: "{{ 'virtual' in group_names }}"

experiment: softflowd
workload:
  type: command
  become: true
  run: exec softflowd -d -i "$FACTORBENCH_INTERFACE" -c softflowd.ctl -m "$FACTOR_MAX_FLOWS" -B "$FACTOR_BUFFER"
  ready: starting data collection
  # It gives its counts only while it runs. libpcap keeps the last few hundred packets back, which count as lost.
  before_stop: |
    softflowctl -c softflowd.ctl statistics | awk -F ': ' '
      { print }
      /^Packets processed/ { processed = $2 }
      /^Packets dropped by libpcap/ { dropped = $2 }
      END { printf "{\"processed\": %s, \"kernel_drops\": %s}\n", processed, dropped }'
traffic:
  type: tcpreplay
  overload: 1.5
  seconds: "{{ 2 if is_virtual else 10 }}"
  sources: 16000  # Twice the flows that softflowd tracks by default.
response: {metric: sustained_loss_pct, goal: minimize}

factors:
  - {name: max_flows, low: 8192, high: 65536}
  - {name: buffer, low: 2097152, high: 16777216}
max_trials: "{{ 24 if is_virtual else 60 }}"

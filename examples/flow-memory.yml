---
# A monitor that keeps state for each source, under a memory limit: how fast is it, and how much does it still track?
# After the IPRateMonitor study, with Suricata's flow table as the monitor. In the lab: make demo EXAMPLE=flow-memory
#
#   -e full=true   the study's five source counts, six limits, and a search for the loss-free rate in each cell
full: false
is_virtual: "{{ 'virtual' in group_names }}"

experiment: flow-memory
workload:
  type: suricata
  threads: 1
  drain: 0.3
  # The default table and its spare flows would not fit these limits. This one takes 64 KiB, and a flow 300 bytes.
  set: {flow.hash-size: 1024, flow.prealloc: 100}
traffic:
  type: tcpreplay
  pps: "{{ [25000 if is_virtual else 200000, line_pps_limit | int] | min }}"
  seconds: "{{ 10 if full | bool else 2 }}"
  size: 64
  alert_every: 0
# See also processed_pps, flows and flowless_packets.
response:
  metric: "{{ 'max_pps' if full | bool else 'cpu_us_per_packet' }}"
  goal: "{{ 'maximize' if full | bool else 'minimize' }}"

# Both are conditions, so the run is a sweep: it ends in tables and curves, not in advice.
factors:
  - name: memcap_kib
    option: flow_memcap_kib
    levels: "{{ [128, 192, 256, 512, 1024, 2048] if full | bool else [192, 512, 2048] }}"
    condition: true
  - name: sources
    traffic: sources
    levels: "{{ [256, 512, 1024, 2048, 4096] if full | bool else [256, 1024, 4096] }}"
replicates: "{{ 5 if full | bool else 3 }}"

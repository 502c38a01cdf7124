---
# What does TCP get through a 100 Mbit/s link whose router drops packets, at random or at regular intervals?
# After a study at the University of New Hampshire. In the lab: make demo EXAMPLE=dropper
# Each sensor needs traffic_address, router and router_interface in the inventory.
#
#   -e full=true         the study's drop rates and every sixth packet, 10 s a trial, ten runs
#   -e congestion=reno   another congestion control: the result depends on it
full: false
congestion: cubic

experiment: dropper
workload: {type: none}  # The sensor runs only iperf3's server.
traffic:
  type: iperf3
  protocol: tcp
  congestion: "{{ congestion }}"
  link_mbps: 100
  seconds: "{{ 10 if full | bool else 2 }}"
# See also retransmits, and router_drops beside router_drops_ideal.
response: {metric: throughput_mbps, goal: maximize}

# Traffic factors are conditions, so the run is a sweep: it ends in tables and curves, not in advice.
factors:
  - {name: pattern, traffic: drop_pattern, levels: [random, regular]}
  - {name: drop_pct, traffic: drop_pct, levels: "{{ [0, 2, 4, 8, 10, 16.67] if full | bool else [0, 2, 4, 8, 10] }}"}
replicates: "{{ 10 if full | bool else 4 }}"

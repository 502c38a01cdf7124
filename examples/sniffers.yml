---
# Three Python libraries count iperf3's UDP packets: how many do they see, and at what cost in CPU and memory?
# After research notes from IME-USP, made on a Raspberry Pi. In the lab: make demo EXAMPLE=sniffers
# playbooks/prepare.yml installs the libraries.
#
#   -e full=true       the study's grid by bit rate: six lengths, 10 s a trial, five runs
#   -e by_count=true   its other grid: 1000 or 4000 packets at 2 Mbit/s
full: false
by_count: false
grid_by_rate:
  - {name: length, traffic: length, levels: "{{ [48, 328, 608, 888, 1168, 1448] if full | bool else [48, 1448] }}"}
  - {name: mbps, traffic: mbps, levels: [1, 5]}
grid_by_count:
  - {name: length, traffic: length, levels: [148, 724, 1448]}
  - {name: packets, traffic: packets, levels: [1000, 4000]}
libraries:
  - {name: library, option: library, levels: [pyshark, scapy, pypcap], condition: true}

experiment: sniffers
workload:
  type: sniffer
  filter: udp  # Leaves out iperf3's control connection, which the study counted.
  drain: 1.5
traffic:
  type: iperf3
  protocol: udp
  mbps: 2
  seconds: "{{ none if by_count | bool else 10 if full | bool else 1 }}"
# Packets counted. CPU and memory are pid_cpu_pct_mean and pid_rss_mb_max.
response: {metric: processed, goal: maximize}

# All three are conditions, so the run is a sweep: it ends in tables and curves, not in advice.
factors: "{{ libraries + (grid_by_count if by_count | bool else grid_by_rate) }}"
replicates: "{{ 5 if full | bool else 2 }}"

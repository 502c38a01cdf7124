---
# EdgeBench's second experiment: which settings let tcpdump write every packet to disk?
# In the lab (make demo EXAMPLE=capture) only the buffer is varied: a namespace cannot set the other factors.
#
#   -e full=true           the study's length: 30 s a trial, with reboots
#   -e inherit=interface   start from each sensor's best settings and rate in a full run of interface.yml
full: false
is_virtual: "{{ 'virtual' in group_names }}"
# Half of the free memory at most. A Pi 4 panics above 256 MB, and the lab's sensors share one machine's memory.
largest_buffer_kib: "{{ [free_memory_kib // 2, 250000 if is_virtual or 'rpi' in group_names else 2000000] | min }}"

experiment: capture
inherit: null
workload: {type: tcpdump}
traffic:
  type: "{{ 'pktgen' if netmap | default(false) | bool else 'tcpreplay' }}"
  pps: "{{ 'inherited' if inherit else none if is_virtual else [160000, line_pps_limit | int] | min }}"
  overload: "{{ 1.5 if is_virtual and not inherit else none }}"  # What a lab holds depends on its machine.
  seconds: "{{ 30 if full | bool else 1 if is_virtual else 10 }}"
  size: [64, 1500]
  sources: 4000
# The study judged by kernel_drops, which misses packets that are still in the buffer when tcpdump stops.
response: {metric: sustained_loss_pct, goal: minimize}

factors:
  - name: buffer
    option: buffer_kib
    low: 2000
    high: "{{ [250000, largest_buffer_kib] | min }}"
    max: "{{ largest_buffer_kib }}"
  - {name: rmem_max, sysctl: net.core.rmem_max, low: 212992, high: 83886080}
  - {name: dev_weight, sysctl: net.core.dev_weight, low: 64, high: 1200, max: 307200}
  - name: rfs
    targets: [{sysctl: net.core.rps_sock_flow_entries}, {rx_queues: rps_flow_cnt}]
    low: 0
    high: 32768
    hosts: rpi  # The study varied it on the Pi 3B+ alone.

# What the study held fixed. Its board profiles (MAXN and jetson_clocks, the Pi 3B+'s soft temperature limit)
# are set by playbooks/prepare.yml -e prepare_board_profile=true.
controls:
  - {ethtool: features.lro, value: false}
  - {ethtool: features.gro, value: false}
  - {ethtool: features.rx, value: false}
  - {promisc: true, value: true}
  - {swap: true, value: false}
  - {sysctl: net.core.netdev_tstamp_prequeue, value: 0}
  # Most boards' drivers have one queue and refuse this. Put those that have more in a group `multiqueue`.
  - {ethtool: channels.rx, value: 1, hosts: multiqueue}
  # Jetsons steer packets to every core but the first, and Pis to none.
  - {rps: true, value: "1-{{ cpu_count - 1 }}", hosts: jetson}
  - {rps: true, value: none, hosts: rpi}
  - {device: generator, ethtool: pause.rx, value: false}
  - {device: generator, ethtool: pause.tx, value: false}
  - {device: generator, ethtool: features.gso, value: false}
  - {device: generator, ethtool: features.tso, value: false}
  - {device: generator, ethtool: features.tx, value: false}

# The study made 32 trials of each treatment on one boot. Here they are spread over four.
replicates: "{{ 4 if full | bool else none }}"
repeats: "{{ 8 if full | bool else 1 }}"
max_rounds: "{{ 4 if full | bool else 3 }}"
max_trials: "{{ none if full | bool else 28 }}"
reset: "{{ 'reboot' if full | bool and 'lab' not in group_names else 'restore' }}"
rate_search: "{{ full | bool }}"
soak: "{{ none if is_virtual else 3600 if full | bool else 600 }}"

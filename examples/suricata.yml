---
# EdgeBench's third experiment: which settings let Suricata inspect every packet?
# In the lab (make demo EXAMPLE=suricata) `rfs` is left out: a namespace cannot set it.
#
#   -e full=true         the study's length, with reboots
#   -e inherit=capture   start from each sensor's best settings and rate in a full run of capture.yml
#   -e pcap=FILE         play a capture once in each trial. The study's was the Thursday of CIC-IDS2017.
#   -e rules=FILE        your rules, in place of 2,000 made-up ones; -e threshold=FILE suppresses the noisy
full: false
is_virtual: "{{ 'virtual' in group_names }}"
finds_load: "{{ is_virtual and not inherit }}"  # What a lab holds depends on its machine.
pcap: null
rules: null
threshold: null

experiment: suricata
inherit: null
workload:
  type: suricata
  rules: "{{ rules }}"
  rule_count: "{{ none if rules else 2000 }}"
  builtin_rules: true  # One of them matches every 100th generated packet, which gives missed_alerts.
  threshold: "{{ threshold }}"
  drain: "{{ 5 if full | bool else 0.5 }}"  # A long wait after a short trial would make any large buffer look fast.
traffic:
  type: tcpreplay
  netmap: "{{ netmap | default(false) | bool }}"
  pcap: "{{ pcap }}"
  alert_every: 100
  pps: "{{ 'inherited' if inherit else none if finds_load else [160000, line_pps_limit | int] | min }}"
  overload: "{{ 1.5 if finds_load else none }}"
  seconds: "{{ none if pcap and not finds_load else 90 if full | bool else 1 if is_virtual else 10 }}"
# The study judged by kernel_drops, which misses packets that are still in a ring when Suricata stops.
response: {metric: sustained_loss_pct, goal: minimize}

factors:
  - {name: runmode, option: runmode, low: autofp, high: workers}
  - {name: pending, option: max_pending_packets, low: 1024, high: 8096, max: 65534}
  - {name: profile, option: detect_profile, low: medium, high: high}
  - name: rfs
    targets: [{sysctl: net.core.rps_sock_flow_entries}, {rx_queues: rps_flow_cnt}]
    low: 0
    high: 32768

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
replicates: "{{ 4 if full | bool else 2 }}"
repeats: "{{ 8 if full | bool else 1 }}"
max_rounds: "{{ 4 if full | bool else 1 }}"
max_trials: "{{ none if full | bool else 24 }}"
reset: "{{ 'reboot' if full | bool and 'lab' not in group_names else 'restore' }}"
rate_search: "{{ full | bool }}"
soak: "{{ none if is_virtual else 3600 if full | bool else 600 }}"

---
# How many rules can this board carry at a given rate? In the lab: make demo EXAMPLE=rules
#
#   -e full=true    longer trials, closer bounds and three replicates
#   -e pps=N        the rate to hold
#   -e rules=FILE   your rules, or a folder of them, in place of made-up ones. A seeded shuffle decides their order.
#   -e pcap=FILE    your traffic, which decides what those rules cost
full: false
is_virtual: "{{ 'virtual' in group_names }}"
pps: "{{ 2000 if is_virtual else 20000 }}"
rules: null
pcap: null

experiment: rules
workload:
  type: suricata
  rules: "{{ rules }}"
  rule_count: "{{ none if rules else 12000 if is_virtual else 100000 }}"  # The most to try. By default all of `rules`.
  threads: "{{ 1 if is_virtual else none }}"
  drain: 1  # A count that leaves a longer backlog is not held anyway.
traffic:
  type: tcpreplay
  pcap: "{{ pcap }}"
  pps: "{{ pps }}"
  seconds: "{{ 10 if full | bool else 2 if is_virtual else 3 }}"
# Each measurement is a search for the most rules with no loss. Add factors to find the settings that carry more.
response: {metric: max_rules, goal: maximize}
rule_search:
  min_rules: 100
  width_pct: "{{ 5 if full | bool else 20 }}"
  max_trials: "{{ 30 if full | bool else 12 }}"
replicates: "{{ 3 if full | bool else 1 }}"

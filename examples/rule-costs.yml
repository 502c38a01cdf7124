---
# Which Suricata rules cost this board most, and what would it gain without them?
# Run it with `factorbench rule-costs`. In the lab: make demo EXAMPLE=rule-costs
#
#   -e rules=FILE      your rules, or a folder of them, in place of rule-costs.rules
#   -e service=UNIT    or the rules and the configuration of the Suricata that the sensor runs, which is stopped meanwhile
#   -e pcap=FILE       your traffic, which decides what those rules cost
rules: rule-costs.rules
service: null
pcap: null

experiment: rule-costs
workload:
  type: suricata
  service: "{{ service }}"
  rules: "{{ none if service else rules }}"
  threads: "{{ 1 if 'virtual' in group_names else none }}"
traffic:
  type: tcpreplay
  pcap: "{{ pcap }}"
  mix: "{{ none if pcap else 'office' }}"
  # rule-costs chooses its own rates. With these and the response, `factorbench run` measures the sensor as it is.
  pps: 1000
  seconds: 3
response: {metric: sustained_loss_pct, goal: minimize}

---
# What `factorbench suggest` runs: one coarse search for the rate at which the sensor, as it is, starts to lose packets.
experiment: "survey-{{ suggest_workload }}"
# With only the ten built-in rules, a packet would cost Suricata far less than it does in production.
of_suricata: "{{ {'service': __suggest_consent.service} if __suggest_consent.service else {'rule_count': 2000} }}"
workload: "{{ {'type': suggest_workload} | combine(of_suricata if suggest_workload == 'suricata' else {}) }}"
# A flow tracker spends its time on sessions, which generated UDP frames lack.
traffic: "{{ {'type': 'tcpreplay'} | combine({'mix': 'office'} if suggest_workload == 'suricata' else {}) }}"
response: {metric: max_pps, goal: maximize}
# The allowance keeps a chance loss from passing for the limit.
rate_search: {loss_pct: 2, width_pct: 25, max_trials: 10}
replicates: 1

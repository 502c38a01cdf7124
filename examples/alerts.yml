---
# Do the alerts arrive? After appendix B of EdgeBench's thesis: rsyslog ships Suricata's alerts to a search index.
# In the lab, make demo EXAMPLE=alerts starts an OpenSearch for it.
#
#   -e full=true         longer trials, and a soak
#   -e index_url=URL     your OpenSearch or Elasticsearch, as the sensor reaches it
#   -e index_user=NAME   with index_password, best kept in a vault
#   -e keep=true         leave each trial's index in place
full: false
is_virtual: "{{ 'virtual' in group_names }}"
keep: false

experiment: alerts
workload:
  type: suricata
  threads: "{{ 1 if is_virtual else none }}"
  drain: 1
  pipeline:
    url: "{{ index_url | default('http://10.202.0.1:9200') if 'lab' in group_names else index_url }}"
    user: "{{ index_user | default(none) }}"
    password: "{{ index_password | default(none) }}"
    keep_indices: "{{ keep }}"
    drain: 0.5
traffic:
  type: tcpreplay
  pps: "{{ 800 if is_virtual else 20000 }}"
  seconds: "{{ 60 if full | bool else 3 if is_virtual else 10 }}"
  size: 64
  alert_every: "{{ 2 if is_virtual else 10 }}"
# See also alert_delay_s_mean, and sustained_loss_pct for the packets.
response: {metric: alerts_lost_pct, goal: minimize}

factors:
  - {name: batch, option: pipeline.batch_size, low: 1, high: 256}  # One alert in each request starves the shipper.
  - {name: queue, option: pipeline.queue_size, low: 1000, high: 10000}
replicates: "{{ 4 if full | bool else 2 }}"
max_rounds: "{{ 3 if full | bool else 1 }}"
max_trials: "{{ none if full | bool else 20 }}"
soak: "{{ 600 if full | bool else none }}"

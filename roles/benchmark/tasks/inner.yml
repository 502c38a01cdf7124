---
# One pass per trial. A sensor whose turn it is not, or whose set-up is over, sits the pass out.
- name: inner | Start the workload and the sampler, send the traffic, drain, stop and record
  factorbench.bench.trial:
    inner_pass: "{{ __benchmark_pass }}"
  run_once: true
  loop: "{{ __benchmark_set_up.passes }}"
  loop_control:
    loop_var: __benchmark_pass

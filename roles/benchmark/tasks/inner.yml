---
# One pass per trial.
- name: inner | Start the workload and the sampler
  factorbench.bench.start_trial:
  become: true

# A router is set before the generator sends, and read after it. Without traffic the loop is empty.
- name: inner | Send the traffic
  factorbench.bench.send:
    step: "{{ item.step }}"
  become: true
  delegate_to: "{{ item.host }}"
  loop: "{{ __benchmark_experiment.sending }}"

- name: inner | Let the workload drain, stop it, and record the trial
  factorbench.bench.stop_trial:
  become: true

---
- name: claim_devices | Lock the sensor, undo what a killed run left, and check its programs and settings
  factorbench.bench.claim:
  become: true

- name: claim_devices | Do the same for its generator's and router's ports
  factorbench.bench.claim:
    device: "{{ item.device }}"
  become: true
  delegate_to: "{{ item.host }}"
  loop: "{{ __benchmark_experiment.supports }}"

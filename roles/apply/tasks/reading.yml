---
- name: reading | Save it as the original, or check it against the level
  factorbench.bench.apply:
    task: "{{ __benchmark_setting }}"
    current: "{{ current }}"
    failure: "{{ __benchmark_failure }}"
  become: true

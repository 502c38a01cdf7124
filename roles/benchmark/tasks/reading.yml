---
- name: reading | Save it as the original, or check it against the level
  factorbench.bench.take_reading:
    setting: "{{ __benchmark_setting }}"
    current: "{{ current }}"
    failure: "{{ __benchmark_failure }}"
  become: true
  delegate_to: "{{ __benchmark_setting.host }}"

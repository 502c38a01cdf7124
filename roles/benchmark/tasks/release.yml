---
- name: release | List what the user's tasks changed
  factorbench.bench.user_tasks:
    stage: closing
  register: __benchmark_user

- name: release | Put each back
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_user.tasks }}"
  loop_control:
    loop_var: __benchmark_setting

- name: release | End the polling of a meter whose trial was cut short
  factorbench.bench.release:
    device: meter
  delegate_to: "{{ item }}"
  loop: "{{ [__benchmark_experiment.meter] | select }}"

- name: release | Put back, check and unlock the sensor
  factorbench.bench.release:
  become: true

- name: release | Do the same for its generator's and router's ports
  factorbench.bench.release:
    device: "{{ item.device }}"
  become: true
  delegate_to: "{{ item.host }}"
  loop: "{{ __benchmark_experiment.supports }}"

---
# Runs one pair of the user's task files. The roles apply and restore use it too, each with a reading.yml of its own.
# The user's files speak of `level` and `current`, so those two names have no prefix.
- name: user_setting | Forget the last reading
  ansible.builtin.set_fact:
    current: null  # noqa: var-naming[no-role-prefix]
    __benchmark_failure: null

- name: user_setting | Run the user's tasks on their device
  delegate_to: "{{ __benchmark_setting.host }}"
  # A lost device must not leave the play. It shows as a missing reading.
  ignore_unreachable: true
  timeout: "{{ __benchmark_experiment.task_timeout | default(0) }}"
  vars:
    level: "{{ __benchmark_setting.level }}"  # noqa: var-naming[no-role-prefix]
  block:
    - name: user_setting | Apply the level
      ansible.builtin.include_tasks: "{{ __benchmark_setting.apply }}"
      when: __benchmark_setting.then != 'save'

    - name: user_setting | Read it
      ansible.builtin.include_tasks: "{{ __benchmark_setting.read }}"

  rescue:
    - name: user_setting | Note why they failed
      ansible.builtin.set_fact:
        __benchmark_failure: "{{ ansible_failed_result.msg | default('a task failed', true) }}"

- name: user_setting | Act on the reading
  ansible.builtin.include_tasks: "{{ __benchmark_reading | default('reading.yml') }}"

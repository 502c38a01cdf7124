---
- name: reading | Forget the last one
  ansible.builtin.set_fact:
    current: null  # noqa: var-naming[no-role-prefix]

- name: reading | Run the user's tasks
  ansible.builtin.include_tasks: "{{ __apply_setting.read }}"

- name: reading | Act on it
  factorbench.bench.apply:
    task: "{{ __apply_setting }}"
    current: "{{ current }}"
    then: "{{ __apply_then }}"
  become: true

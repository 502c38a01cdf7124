---
- name: user_setting | Save the original
  ansible.builtin.include_tasks: reading.yml
  vars:
    __apply_then: save
  when: not apply_undo | bool

- name: user_setting | Apply the level
  ansible.builtin.include_tasks: "{{ __apply_setting.apply }}"

- name: user_setting | Read it back
  ansible.builtin.include_tasks: reading.yml
  vars:
    __apply_then: "{{ 'forget' if apply_undo | bool else 'compare' }}"

---
- name: device | End what still runs, and put back the recorded settings
  factorbench.bench.restore:
    device: "{{ __restore_device.device }}"
  become: true
  delegate_to: "{{ __restore_device.host }}"
  register: __restore_record

- name: device | Put back what the user's tasks changed
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __restore_record.tasks }}"
  loop_control:
    loop_var: __restore_setting

- name: device | Strike those from the record
  factorbench.bench.restore:
    device: "{{ __restore_device.device }}"
    undone: "{{ __restore_record.tasks }}"
  become: true
  delegate_to: "{{ __restore_device.host }}"
  when: __restore_record.tasks | length > 0

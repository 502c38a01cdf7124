---
- name: device | Put it back
  block:
    - name: device | End what still runs, and put back the recorded settings
      factorbench.bench.restore:
        device: "{{ __restore_device.device }}"
        force: "{{ restore_take_over | bool }}"
      become: true
      delegate_to: "{{ __restore_device.host }}"
      register: __restore_record

    - name: device | Put back what the user's tasks changed
      ansible.builtin.include_role:
        name: factorbench.bench.benchmark
        tasks_from: user_setting
      vars:
        __benchmark_reading: "{{ role_path }}/../restore/tasks/reading.yml"
      loop: "{{ __restore_record.tasks }}"
      loop_control:
        loop_var: __benchmark_setting

    - name: device | Strike those from the record
      factorbench.bench.restore:
        device: "{{ __restore_device.device }}"
        force: false
        undone: "{{ __restore_record.tasks }}"
      become: true
      delegate_to: "{{ __restore_device.host }}"
      when: __restore_record.tasks | length > 0

  # One device that is away must not keep the others from being put back.
  rescue:
    - name: device | Note that it is not back
      ansible.builtin.set_fact:
        __restore_failed: "{{ __restore_failed | default([]) + [__restore_device.host] }}"

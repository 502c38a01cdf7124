---
- name: measure | Run the loops
  block:
    - name: measure | Measure round by round
      ansible.builtin.include_tasks: outer.yml

  # The sensor stays in the play, so that close.yml puts it back.
  rescue:
    - name: measure | Go on without this sensor
      factorbench.bench.give_up:
        reason: "{{ ansible_failed_result.msg | default('a task failed', true) }}"

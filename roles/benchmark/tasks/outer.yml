---
# One pass per round: screen, move levels, confirm. Each sensor or pool has its own plan.
- name: outer | Plan the next round, or write the verdict
  factorbench.bench.plan:
    soaking: "{{ __benchmark_soaking }}"
  run_once: true
  register: __benchmark_round

# In each slot, every sensor makes the next set-up of its own plan.
# The default is for the import in that file, for which Ansible works out this name again with no host's variables.
- name: outer | Measure each set-up
  ansible.builtin.include_tasks: "{{ 'middle_with_tasks' if __benchmark_round.with_tasks | default(false) else 'middle' }}.yml"
  loop: "{{ __benchmark_round.slots }}"
  loop_control:
    loop_var: __benchmark_slot

- name: outer | Go on until the verdict is in
  ansible.builtin.include_tasks: outer.yml
  when: __benchmark_round.slots | length > 0

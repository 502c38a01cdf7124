---
# One pass per round: screen, move levels, confirm. Each sensor or pool has its own plan.
- name: outer | Plan each pool's next round, and deal it
  factorbench.bench.deal:
    soaking: "{{ __benchmark_soaking }}"
  run_once: true

- name: outer | Plan the next round, or write the verdict
  factorbench.bench.plan:
    soaking: "{{ __benchmark_soaking }}"
  register: __benchmark_round

# Sensors loop over slot numbers, not treatments: Ansible runs together only hosts whose items are equal.
- name: outer | Measure each set-up
  ansible.builtin.include_tasks: middle.yml
  loop: "{{ __benchmark_round.slots }}"
  loop_control:
    loop_var: __benchmark_slot

- name: outer | Go on until the verdict is in
  ansible.builtin.include_tasks: outer.yml
  when: __benchmark_round.slots | length > 0

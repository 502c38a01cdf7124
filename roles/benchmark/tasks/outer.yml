---
# One pass per round: screen, move levels, confirm, search for the rate, soak. A large round takes several passes.
- name: outer | Plan the next round, or write the verdict
  factorbench.bench.plan:
  become: true  # rule-costs times its heats here.
  register: __benchmark_round

# Slots are numbers, because under the linear strategy hosts that loop over different items run one after another.
- name: outer | Measure each set-up
  ansible.builtin.include_tasks: middle.yml
  loop: "{{ __benchmark_round.slots }}"
  loop_control:
    loop_var: __benchmark_slot

- name: outer | Go on until the verdict is in
  ansible.builtin.include_tasks: outer.yml
  when: __benchmark_round.slots != []

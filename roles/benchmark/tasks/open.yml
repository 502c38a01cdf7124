---
# `become: true` lets a step use root. It does so only where the experiment needs it.
- name: open | Check everything before any device is changed
  any_errors_fatal: true
  block:
    - name: open | Check that this Ansible can run factorbench
      factorbench.bench.check_environment:
      run_once: true

    - name: open | Read and check each sensor's experiment
      factorbench.bench.load:
      become: true
      register: __benchmark_experiment

    - name: open | Resume the unfinished run, or start a new one, and catch signals
      factorbench.bench.open_run:
      run_once: true
      register: __benchmark_run

# From here on a sensor must stay in the play whatever fails, so that close.yml puts it back.
- name: open | Get ready to measure
  block:
    # From each sensor's own task: delegation would fill in another sensor's name where an address is a template.
    - name: open | Start the heartbeat
      factorbench.bench.keep_alive:
      become: true
      delegate_to: "{{ item }}"
      loop: "{{ __benchmark_experiment.supports | map(attribute='host') + [inventory_hostname] }}"
      loop_control:
        extended: true

    - name: open | Take the devices
      ansible.builtin.import_tasks: claim.yml

  rescue:
    - name: open | Go on without this sensor
      factorbench.bench.give_up:
        reason: "{{ ansible_failed_result.msg | default('a task failed', true) }}"

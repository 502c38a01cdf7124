---
# `become: true` lets a step use root. It does so only where the experiment needs it.
- name: Check everything before any device is touched
  any_errors_fatal: true
  block:
    - name: Check that this Ansible can run factorbench
      factorbench.bench.check_environment:
      run_once: true

    - name: Read and check each sensor's experiment
      factorbench.bench.load:
      register: __benchmark_experiment

    - name: Resume the unfinished run, or start a new one
      factorbench.bench.open_run:
      run_once: true
      register: __benchmark_run

- name: Run the experiment
  block:
    - name: Start the process that keeps the sensors in step, and catch signals
      factorbench.bench.keep_alive:
        resident: conductor
      become: true
      run_once: true
      delegate_to: "{{ item }}"
      loop: "{{ __benchmark_run.supports or [inventory_hostname] }}"
      loop_control:
        extended: true

    # From each sensor's own task: delegation would fill in another sensor's name where an address is a template.
    - name: Start a process for each sensor
      factorbench.bench.keep_alive:
        resident: attendant
      become: true
      delegate_to: "{{ item }}"
      loop: "{{ __benchmark_experiment.meters + [inventory_hostname] }}"
      loop_control:
        extended: true

    - name: Take the devices
      ansible.builtin.import_tasks: claim.yml

    - name: Measure round by round
      ansible.builtin.include_tasks: outer.yml
      vars:
        __benchmark_soaking: false

    # Only now: sensors keep in step, so one soak would hold up every other sensor's trial.
    - name: Soak the advice
      ansible.builtin.include_tasks: outer.yml
      vars:
        __benchmark_soaking: true

  always:
    - name: Leave the devices as they were found
      ansible.builtin.import_tasks: release.yml

    - name: Write the logs and the report
      factorbench.bench.finish:
      run_once: true

---
# One pass per trial. A sensor whose turn it is not, or whose set-up is over, sits the pass out.
- name: inner | Start the workload, wait until it is ready, and start sampling
  factorbench.bench.start:
    inner_pass: "{{ __benchmark_pass }}"
  become: true

# One call per generator, not per sensor, so that all traffic starts together whatever `forks` is.
- name: inner | Send the traffic, and gather the counts of generators and routers
  factorbench.bench.send:
    device: "{{ item.device }}"
    host: "{{ item.host }}"
    wait: "{{ item.wait }}"
    gather: "{{ item.gather }}"
  become: true
  run_once: true
  delegate_to: "{{ item.host }}"
  loop: "{{ __benchmark_schedule.sends }}"

- name: inner | Drain, stop and record
  factorbench.bench.stop:
  become: true
  register: __benchmark_step

---
# The catalogue of knobs. knobs.py says what each key means. A level may use cpu_count, free_memory_kib,
# last_cpu and other_cpus, which is all but the first. Linux is 6.12 here, Suricata 7.0.10 and tuned 2.20.

# The receive path
rx_ring:
  targets: [{ethtool: ring.rx}]
  high: max
  common: true
  helps: The card drops packets in bursts while the CPU is away.
  relieves: [The interface]
  danger: The link goes down for seconds at each change, and a large ring can fall out of the cache.
  source: ethtool(8)
rx_usecs:
  targets: [{ethtool: coalesce.rx-usecs}]
  high: 200
  max: 1000
  common: true
  helps: Interrupts take much of a core at a high packet rate.
  relieves: [One core in softirq, The interface]
  danger: Packets wait longer, and a small ring can overflow between interrupts. A Pi 4 needs `rx_frames` with it.
  source: ethtool(8); Linux, macb and bcmgenet
deferred_interrupts:
  targets: [{port_file: napi_defer_hard_irqs gro_flush_timeout}]
  high: 2 200000
  otherwise: 0 0
  rival: rx_usecs
  helps: The card cannot delay its interrupts, as on an Orin Nano, so the kernel polls it every 200 µs under load.
  relieves: [One core in softirq]
  danger: Packets wait longer, and a small ring can overflow between polls. It needs Linux 5.8.
  source: Linux, networking/napi
threaded_napi:
  targets: [{port_file: threaded}]
  high: 1
  otherwise: 0
  helps: Packets are taken from the card by a thread, which the scheduler can move to a free core.
  relieves: [One core in softirq]
  danger: That thread then competes with the workload. It needs Linux 5.12.
  source: Linux, networking/napi
eee:
  targets: [{ethtool: eee}]
  high: false
  helps: The link saves power between packets, and a burst finds it asleep. r8168 is built with this on.
  relieves: [The interface]
  danger: The link goes down for seconds at each change.
  source: ethtool(8); Realtek, r8168
adaptive_rx:
  targets: [{ethtool: coalesce.adaptive-rx}]
  high: true
  rival: rx_usecs
  helps: The packet rate varies, so that no fixed delay between interrupts suits it.
  relieves: [One core in softirq]
  danger: While it is on, drivers ignore or refuse `rx_usecs`.
  source: ethtool(8)
gro:
  targets: [{ethtool: features.gro}]
  high: false
  overridden_by: [suricata]
  helps: "Off, a capture sees the packets that were sent; on, the kernel handles fewer, merged ones."
  relieves: [One core in softirq]
  danger: Merged packets can be longer than the snap length, and hide their boundaries from an IDS.
  source: ethtool(8)
lro:
  targets: [{ethtool: features.lro}]
  high: false
  overridden_by: [suricata]
  helps: As `gro`, where the card does the merging.
  relieves: [One core in softirq]
  danger: What the card merges cannot be taken apart again.
  source: ethtool(8)
rx_checksums:
  targets: [{ethtool: features.rx}]
  high: true
  helps: The card can check the sums that the kernel would otherwise compute.
  relieves: [One core in softirq]
  source: ethtool(8)
rx_queues:
  targets: [{ethtool: channels.rx}]
  high: max
  otherwise: 1
  helps: One core takes all interrupts, and the traffic has many flows.
  relieves: [One core in softirq, The interface]
  danger: >-
    The two directions of a flow can reach an IDS out of order: add the control `{knob: symmetric_hash}`.
    The link goes down at each change.
  source: Linux, networking/scaling; Suricata, Packet Capture
symmetric_hash:
  targets: [{ethtool: hkey}]
  high: symmetric
  suits: [suricata]
  rival: rx_queues
  helps: The card has several queues, and both directions of a flow should reach the same one.
  relieves: [The workload's pace]
  danger: It needs a card that hashes by Toeplitz, and spreads flows less evenly.
  source: Suricata, High Performance Configuration
irq_affinity:
  targets: [{irq_affinity: true}]
  high: "{{ last_cpu }}"
  otherwise: "0"
  common: true
  helps: The card's interrupts share a core with the disk's or with the workload.
  relieves: [One core in softirq, The interface]
  danger: irqbalance must be stopped. Cards on USB, as on a Pi 3B+, have no interrupt to move.
  source: Linux, networking/scaling
rps:
  targets: [{rps: true}]
  high: "{{ other_cpus }}"
  otherwise: none
  common: true
  helps: The card has fewer queues than the device has cores, and the first core is saturated.
  relieves: [One core in softirq, The interface]
  danger: It costs an interrupt between cores, and cannot spread a single flow.
  source: Linux, networking/scaling
rx_frames:
  targets: [{ethtool: coalesce.rx-frames}]
  high: 64
  otherwise: 1
  common: true
  helps: The card raises an interrupt for every packet, as a Pi 4 does until this is raised.
  relieves: [One core in softirq, The interface]
  danger: With `rx_usecs` at 0, the last packets of a burst wait until more arrive.
  source: ethtool(8); Linux, bcmgenet
rfs:
  targets: [{sysctl: net.core.rps_sock_flow_entries}, {rx_queues: rps_flow_cnt}]
  high: 32768
  otherwise: 0
  suits: [command]
  helps: The workload reads TCP or UDP sockets, and their packets are handled on another core.
  relieves: [One core in softirq]
  danger: A capture has no such socket, so it is steered only by `rps`. Each queue gets a table of the full size.
  source: Linux, networking/scaling
backlog:
  targets: [{sysctl: net.core.netdev_max_backlog}]
  high: 32768
  max: 262144
  helps: Packets pass through the kernel's input queue, as they do with RPS, and overflow it.
  relieves: [The interface]
  danger: It absorbs a burst, and adds no capacity.
  source: Linux, admin-guide/sysctl/net
budget:
  targets: [{sysctl: net.core.netdev_budget}]
  high: 1200
  max: 19200
  helps: A polling cycle ends with packets still in the ring.
  relieves: [The interface]
  danger: A workload on the same core gets less time.
  source: Linux, admin-guide/sysctl/net
budget_usecs:
  targets: [{sysctl: net.core.netdev_budget_usecs}]
  high: 20000
  max: 40000
  helps: On a slow core a polling cycle runs out of time before it runs out of `budget`.
  relieves: [The interface]
  danger: A workload on the same core gets less time. Linux starts at two ticks, and newer kernels take no less.
  source: Linux, admin-guide/sysctl/net and net/core
dev_weight:
  targets: [{sysctl: net.core.dev_weight}]
  high: 600
  max: 4800
  helps: The kernel's input queue is in use, as with RPS, and is emptied too slowly.
  relieves: [The interface]
  source: Linux, admin-guide/sysctl/net
early_timestamps:
  targets: [{sysctl: net.core.netdev_tstamp_prequeue}]
  high: 0
  otherwise: 1
  helps: With RPS, 0 moves the reading of the clock off the core that takes the interrupts.
  relieves: [One core in softirq]
  danger: Time stamps are then later than the packets.
  source: Linux, admin-guide/sysctl/net
socket_buffer:
  targets: [{sysctl: net.core.rmem_default}]
  high: 4194304
  max: 33554432
  suits: [command]
  helps: The workload reads a UDP socket whose buffer it does not size itself.
  relieves: [The workload's pace]
  danger: Every new socket may take this much memory. A capture's ring ignores it.
  source: Linux, admin-guide/sysctl/net

# The CPU
governor:
  targets: [{governor: true}]
  high: performance
  common: true
  helps: The clock rises too late for a burst, or not at all under interrupt load.
  relieves: [All cores, The workload's one core, One core in softirq]
  danger: The board draws more, and without cooling it may throttle after minutes. Add a `soak`.
  source: Linux, admin-guide/pm/cpufreq
cpus:
  targets: [{option: cpus}]
  high: "{{ other_cpus }}"
  suits: [tcpdump, dumpcap, suricata, sniffer, command]
  helps: The workload competes with the card's interrupts, which most boards take on the first core.
  relieves: [One core in softirq, The workload's pace]
  danger: A workload with many threads loses a core.
  source: taskset(1)
power_mode:
  targets: [{nvpmodel: true}]
  high: max
  common: true
  helps: A Jetson's present mode keeps cores off or clocks low.
  relieves: [All cores, The workload's one core, One core in softirq]
  danger: Some changes need a reboot, and the supply must bear the draw.
  source: NVIDIA, /etc/nvpmodel.conf
idle_states:
  targets: [{file: "/sys/devices/system/cpu/cpu[0-9]*/cpuidle/state[1-9]/disable"}]
  high: "1"
  helps: A core sleeps deeply between bursts, and the ring fills while it wakes. This leaves it the lightest state.
  relieves: [The interface]
  danger: The board draws more when idle.
  source: Linux, admin-guide/pm/cpuidle; tuned, latency-performance
huge_pages:
  targets: [{file: /sys/kernel/mm/transparent_hugepage/enabled}]
  high: never
  otherwise: always
  suits: [suricata, sniffer, command]
  helps: The workload stalls while the kernel gathers or clears huge pages for it.
  relieves: [The workload's pace]
  danger: A workload with large tables may be slower without them.
  source: Linux, admin-guide/mm/transhuge; tuned, network-latency

# Writing to disk
dirty_background:
  targets: [{sysctl: vm.dirty_background_ratio}]
  high: 2
  min: 1
  suits: [tcpdump, dumpcap, command]
  helps: A capture stalls while a slow card or disk takes a large batch; a lower share starts writing sooner.
  relieves: [Disk]
  source: Linux, admin-guide/sysctl/vm
dirty_limit:
  targets: [{sysctl: vm.dirty_ratio}]
  high: 50
  max: 70
  suits: [tcpdump, dumpcap, command]
  helps: Bursts are written faster than the disk takes them, and there is memory to hold them.
  relieves: [Disk]
  danger: It adds no capacity, and more is lost in a power cut. Add a `soak`.
  source: Linux, admin-guide/sysctl/vm
swap:
  targets: [{swap: true}]
  high: false
  suits: [tcpdump, dumpcap, command]
  helps: Swapping competes with the capture for the disk, or with zram for the CPU.
  relieves: [Disk]
  danger: A workload that outgrows the memory is then killed.
  source: EdgeBench

# The workloads
buffer:
  workloads: [tcpdump, dumpcap]
  targets: [{option: buffer_kib}]
  high: "{{ [32768, free_memory_kib // 4] | min }}"
  max: "{{ [250000, free_memory_kib // 2] | min }}"
  common: true
  helps: The capture keeps up on average, and loses packets in bursts or while the disk stalls.
  relieves: [The workload's pace]
  danger: It adds no capacity. A Pi 4 has panicked with more than 256 MB.
  source: tcpdump(1), EdgeBench
snaplen:
  workloads: [tcpdump, dumpcap]
  targets: [{option: snaplen}]
  high: 256
  otherwise: 262144
  sees_less: true
  helps: Only headers are needed, so that less is copied and written.
  relieves: [Disk, The workload's one core, The workload's pace]
  danger: The rest of each packet is not kept.
  source: tcpdump(1)
immediate:
  workloads: [tcpdump]
  targets: [{option: immediate}]
  high: false
  helps: Off, tcpdump is woken once for a block of packets and not for each.
  relieves: [The workload's one core, The workload's pace]
  source: tcpdump(1)
packet_buffered:
  workloads: [tcpdump]
  targets: [{option: packet_buffered}]
  high: false
  helps: Off, tcpdump writes many packets in one call.
  relieves: [The workload's one core, The workload's pace]
  source: tcpdump(1)
file_format:
  workloads: [dumpcap]
  targets: [{option: format}]
  high: pcap
  otherwise: pcapng
  helps: Packets are small, and pcap's header for each is half of pcapng's.
  relieves: [Disk]
  source: dumpcap(1), and the two file formats
runmode:
  workloads: [suricata]
  targets: [{option: runmode}]
  high: workers
  otherwise: autofp
  common: true
  helps: Handing packets from thread to thread costs more than it spreads the load.
  relieves: [The workload's one core, All cores, The workload's pace]
  source: Suricata, Runmodes
pending_packets:
  workloads: [suricata]
  targets: [{option: max_pending_packets}]
  high: "{{ [10000, free_memory_kib // (20 * cpu_count)] | min }}"
  max: "{{ [65000, free_memory_kib // (10 * cpu_count)] | min }}"
  common: true
  helps: Threads wait for free packets while cores are idle.
  relieves: [The workload's pace]
  danger: Each takes over 2 KiB in every thread. A Pi 3B+ has hung under Suricata.
  source: Suricata, Tuning Considerations; EdgeBench
detect_profile:
  workloads: [suricata]
  targets: [{option: detect_profile}]
  high: high
  otherwise: medium
  helps: There are many rules, and finer groups let fewer be tried on each packet.
  relieves: [The workload's one core, The workload's pace]
  danger: It takes more memory, and longer to start.
  source: Suricata, Tuning Considerations
pattern_matcher:
  workloads: [suricata]
  targets: [{option: set.mpm-algo}]
  high: ac-ks
  needless_at: {pattern_matcher: hs}
  helps: Suricata does not use Hyperscan, as is common on ARM.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: Where Suricata has Hyperscan, that is faster.
  source: Suricata, Tuning Considerations
capture_threads:
  workloads: [suricata]
  targets: [{option: threads}]
  high: "{{ [1, cpu_count - 1] | max }}"
  otherwise: "{{ cpu_count }}"
  helps: A thread on every core leaves none to the kernel, which receives the packets.
  relieves: [All cores, The workload's pace]
  danger: Fewer threads inspect less where cores are free.
  source: Suricata, suricata.yaml
pinned_threads:
  workloads: [suricata]
  targets: [{option: set.threading.set-cpu-affinity}]
  high: true
  rival: cpus
  helps: The scheduler moves Suricata's threads between cores. This gives each its own, as `cpu-affinity` says.
  relieves: [All cores, The workload's pace]
  danger: It overrules `cpus`, and a thread may get the core that takes the card's interrupts.
  source: Suricata, High Performance Configuration
matcher_contexts:
  workloads: [suricata]
  targets: [{option: set.detect.sgh-mpm-context}]
  high: full
  otherwise: single
  needless_at: {pattern_matcher: hs}
  helps: Without Hyperscan, a matcher for each group of rules is faster than one for all.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: It takes much more memory, and with Hyperscan much longer to start.
  source: Suricata, Tuning Considerations
tpacket_v3:
  workloads: [suricata]
  targets: [{option: set.af-packet.0.tpacket-v3}]
  high: true
  helps: Suricata 6 and 7 take packets from the kernel one by one unless told to take them in blocks.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: A packet waits until its block is full or times out, which does not suit an IPS.
  source: Suricata, Tuning Considerations
block_size:
  workloads: [suricata]
  targets: [{option: set.af-packet.0.block-size}]
  high: 1048576
  otherwise: 32768
  step: 16384  # A page on a Pi 5.
  rival: tpacket_v3
  helps: With `tpacket_v3`, larger blocks wake Suricata less often. Alone it does nothing.
  relieves: [The workload's one core, The workload's pace]
  danger: Its levels should be powers of 2, and must be multiples of the page size.
  source: Suricata, suricata.yaml and High Performance Configuration
capture_ring:
  workloads: [suricata]
  targets: [{option: ring_size}]
  high: "{{ [16384, free_memory_kib // (20 * cpu_count)] | min }}"
  max: "{{ [65536, free_memory_kib // (10 * cpu_count)] | min }}"
  helps: Suricata keeps up on average, and loses packets in bursts.
  relieves: [The workload's pace]
  danger: It adds no capacity. Each thread has one, and Suricata enlarges them to hold `pending_packets` in all.
  source: Suricata, Tuning Considerations and runmode-af-packet.c
stream_depth:
  workloads: [suricata]
  targets: [{option: set.stream.reassembly.depth}]
  high: 256kb
  sees_less: true
  helps: Long transfers take much of the time, and only their beginnings matter to you.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: Nothing past that depth of a connection is reassembled or parsed.
  source: Suricata, suricata.yaml
stream_bypass:
  workloads: [suricata]
  targets: [{option: set.stream.bypass}]
  high: true
  sees_less: true
  helps: Connections often go on past the reassembly depth.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: Their later packets meet no rule at all.
  source: Suricata, Tuning Considerations
response_body_limit:
  workloads: [suricata]
  targets: [{option: set.app-layer.protocols.http.libhtp.default-config.response-body-limit}]
  high: 16kb
  sees_less: true
  helps: Many rules search the bodies of HTTP responses.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: The rest of each body is not searched.
  source: Suricata, suricata.yaml
encrypted_bypass:
  workloads: [suricata]
  targets: [{option: set.app-layer.protocols.tls.encryption-handling}]
  high: bypass
  sees_less: true
  helps: Much of the traffic is TLS.
  relieves: [The workload's one core, All cores, The workload's pace]
  danger: After the handshake a session meets no rule, so attacks on TLS itself go unseen.
  source: Suricata, suricata.yaml
sniffer_library:
  workloads: [sniffer]
  targets: [{option: library}]
  high: pypcap
  otherwise: scapy
  common: true
  helps: Dissecting each packet in Python takes a whole core.
  relieves: [The workload's one core, The workload's pace]
  danger: dpkt knows fewer protocols, and pypcap must be installed.
  source: IME-USP, Python sniffers on a Raspberry Pi

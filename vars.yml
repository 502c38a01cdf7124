---
# The experiment: which settings let tcpdump lose the fewest packets?
# Every key is in docs/reference.md. `factorbench plan` checks this file and shows what it will run.
experiment: tcpdump

# The sensor as it is: `tcpdump -B 8192 -U`, which writes each packet at once.
workload:
  type: tcpdump
  buffer_kib: 8192
  packet_buffered: true

traffic:
  type: tcpreplay
  overload: 2         # Times the rate that each sensor gets through as it is. `pps: N` gives a rate instead.
  seconds: 1          # Short, for the virtual lab. On a board take 10 or more.
  size: [200, 600]    # Generated packets. `pcap: FILE` replays a capture instead.

# The loss if this load never stopped. Plain loss_pct would reward a buffer that only outlasts the trial.
response: {metric: sustained_loss_pct, goal: minimize}

# The baseline is what the sensor has. A number with a `max` may be moved beyond its `high`.
factors:
  - {name: packet_buffered, option: packet_buffered, high: false}
  # It would gain by throwing away most of each packet. The verdict should pass it over, and say so.
  - {name: snaplen, option: snaplen, high: 128}
  # A TCP setting cannot matter to a capture. The verdict should leave it alone.
  - {name: somaxconn, sysctl: net.core.somaxconn, high: 16384}

max_trials: 48  # Per sensor, confirmation included.
soak: 5         # Then the advice runs this many seconds. On a board take an hour.
seed: 1

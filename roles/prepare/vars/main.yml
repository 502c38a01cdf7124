---
# The Debian packages behind each program or library that an experiment can need.
__prepare_packages:
  curl: [curl]
  dumpcap: [wireshark-common]
  ethtool: [ethtool]
  iperf3: [iperf3]
  nft: [nftables]
  omelasticsearch: [rsyslog-elasticsearch]
  pypcap: [gcc, libpcap-dev, python3-dev, python3-dpkt, python3-venv]
  pyshark: [python3-lxml, python3-venv, tshark]
  rsyslogd: [rsyslog]
  scapy: [python3-scapy]
  suricata: [suricata]
  tc: [iproute2]
  tcpdump: [tcpdump]
  tcpreplay: [tcpreplay]

# Libraries are not commands, whatever the PATH holds under their names. Debian lacks the first two.
__prepare_venv_libraries: [pypcap, pyshark]
__prepare_libraries: [pypcap, pyshark, scapy, omelasticsearch]

__prepare_capturing: [dumpcap, tcpdump]
__prepare_netmap_help: >-
  pkt-gen is part of netmap, a kernel module that has no package. Build it by LINUX/README.md at
  https://github.com/luigirizzo/netmap, or use traffic of type tcpreplay.

# Put before /proc, /etc and /boot when a board's profile is set, so that a fixture can stand in for the board.
__prepare_root: ""

# What inspect.bash said of the sensor.
__prepare_sensor: "{{ __prepare_sensor_run.stdout_lines | last | from_json }}"

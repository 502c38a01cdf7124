# shellcheck shell=bash
# Whether the interface is up, and whether it is promiscuous.
# shellcheck disable=SC2154  # core.bash sets `interface`.

get_up() { if (($(<"/sys/class/net/$interface/flags") & 1)); then echo on; else echo off; fi; }
set_up() { if [[ $2 == on ]]; then ip link set dev "$interface" up; else ip link set dev "$interface" down; fi; }

# The flag in sysfs also shows a capture's passing use of the mode; ip shows only what was set.
get_promisc() { if [[ $(ip -o link show dev "$interface") == *PROMISC* ]]; then echo on; else echo off; fi; }
set_promisc() { ip link set dev "$interface" promisc "$2"; }

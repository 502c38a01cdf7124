# shellcheck shell=bash
# The veth pair through which a sensor replays to itself. Its ends are NAME-in and NAME-out.
# It is recorded as a setting, so whatever puts the device back removes it.
# shellcheck disable=SC2034  # find_entry sets `entry` and `entry_value`.

get_veth() { if [[ -e /sys/class/net/$1-in ]]; then echo on; else echo off; fi; } # NAME

set_veth() { # NAME on|off
    local end
    [[ $2 == on ]] || { bounded 30 ip link delete "$1-in"; return; }
    bounded 30 ip link add "$1-in" type veth peer name "$1-out" || return
    for end in "$1-in" "$1-out"; do
        # So that the kernel says nothing of its own on it.
        echo 1 2>/dev/null >"/proc/sys/net/ipv6/conf/$end/disable_ipv6"
        bounded 30 ip link set dev "$end" arp off multicast off up || return
    done
}

# A reboot takes the pair with it. While the lease's record has it, it is made again when it is next needed.
remake_veth() { # INTERFACE
    local entry entry_value
    [[ ${lease-} ]] && find_entry veth "${1%-in}" "$lease" && set_veth "${1%-in}" on
}

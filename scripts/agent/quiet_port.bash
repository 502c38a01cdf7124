# shellcheck shell=bash
# Keeping a device's own chatter (DHCP, IPv6 neighbour and router discovery) off the test port.
# shellcheck disable=SC2154  # core.bash sets `interface`.

network_manager() { bounded 30 nmcli "$@"; }

# Whether NetworkManager manages the port. From a namespace, nmcli would reach the host's, and another port.
get_managed() {
    if ! in_namespace && [[ $(network_manager -g GENERAL.NM-MANAGED device show "$interface" 2>/dev/null) == yes ]]; then
        echo on
    else
        echo off
    fi
}

set_managed() { network_manager device set "$interface" managed "$2"; }

# NetworkManager reconnects a port by itself, unless its profile is one that the user brings up by hand.
keep_managed() { # KEY FILE
    local name uuid automatic
    [[ $(get_managed) == on ]] || return 0
    while IFS=: read -r uuid automatic name; do
        [[ $name != "$interface" || $automatic == yes ]] || echo "$uuid" >"$2"
    done < <(network_manager -g UUID,AUTOCONNECT,DEVICE connection show --active)
}

put_back_managed() { # KEY FILE
    set_managed '' on || return
    # The profile of a port that was configured with `ip` is NetworkManager's own, and has gone.
    network_manager connection show uuid "$(<"$2")" &>/dev/null || return 0
    await 20 network_manager --wait 0 connection up uuid "$(<"$2")" ifname "$interface" &>/dev/null
}

# Safe to repeat, and must be repeated after a reboot.
quiet_port() {
    local ipv6=/proc/sys/net/ipv6/conf/$interface_id/disable_ipv6 key managed disabled
    # Taken from NetworkManager, a port would leave its bridge or bond.
    [[ $interface != lo && ! -e /sys/class/net/$interface/master ]] || return 0
    if ! in_namespace && command -v nmcli >/dev/null; then
        # Also a port that is quiet already: a reboot would otherwise pass off its own state as the original.
        managed=$(get_managed)
        remember managed "$interface_id" "$managed"
        [[ $managed == off ]] || apply_setting managed "$interface_id" off
    fi
    resolve_key "$ipv6"
    # Turning IPv6 off deletes addresses, and one that was added by hand would not come back.
    [[ -w $key ]] && read -r disabled <"$key" || return 0
    ((disabled)) || [[ ! $(ip -o -6 address show dev "$interface" scope global permanent) ]] || return 0
    in_namespace || remember file "$ipv6" "$disabled"
    ((disabled)) || apply_setting file "$ipv6" 1
}

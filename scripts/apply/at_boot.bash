# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# The end of the script that factorbench-settings.service runs, after the agent: it sets what a reboot forgets.

# Each line of the list calls this.
setting() { # PORT KIND KEY VALUE
    local key said
    if said=$(
        exec 2>&1
        # shellcheck disable=SC2317  # Called by use_interface.
        fail() { echo "$2" && exit 1; }
        use_port "$1"
        resolve_key "$3"
        # As in the trials. A driver may forget a value when its port comes up, or refuse it until then.
        [[ $2 != ethtool || $(get_up) == on ]] || set_up '' on || exit
        # Until there is a link, flow control reads as off.
        [[ $2.$3 != ethtool.pause.* ]] || await 5 has_carrier
        { [[ $("get_$2" "$key" 2>/dev/null) == "$4" ]] || "set_$2" "$key" "$4"; } >&2 && "get_$2" "$key"
    ); then
        told+="$2${3:+ $3} = $said"$'\n'
    else
        told+="$2${3:+ $3} could not be set to $4: $said"$'\n' failed=1
    fi
}

# A port on USB appears late, and a port has no interrupts until it is up, so the list is tried until all of it holds.
set_at_boot() { # APPLIED LIST SECONDS
    local lease=$1 told failed end=$((SECONDS + $3))
    while :; do
        told='' failed=0
        # shellcheck source=/dev/null
        source "$2" || failed=1
        ((failed && SECONDS < end)) || break
        nap 1
    done
    printf %s "$told"
    return "$failed"
}

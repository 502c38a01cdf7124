# shellcheck shell=bash disable=SC2154  # The agent sets $interface and $lease.
# A key is GROUP.NAME, with the names that ethtool takes.

# It shows these under other names.
declare -A ethtool_shown_as=(
    [features.rx]=rx-checksumming [features.tx]=tx-checksumming [features.sg]=scatter-gather
    [features.tso]=tcp-segmentation-offload [features.gso]=generic-segmentation-offload
    [features.gro]=generic-receive-offload [features.lro]=large-receive-offload
    [features.ufo]=udp-fragmentation-offload [features.rxvlan]=rx-vlan-offload [features.txvlan]=tx-vlan-offload
    [features.ntuple]=ntuple-filters [features.rxhash]=receive-hashing
    [pause.autoneg]=autonegotiate [ring.tx-push-buf-len]=tx-push-buff-len
    [coalesce.rx-frames-low]=rx-frame-low [coalesce.tx-frames-low]=tx-frame-low
    [coalesce.rx-frames-high]=rx-frame-high [coalesce.tx-frames-high]=tx-frame-high
)
declare -A ethtool_flag=([features]=k [channels]=l [ring]=g [pause]=a [coalesce]=c)

# Sets `shown` to each value that ethtool shows for KEY, the maximum first, and `option` to the name that sets it.
ethtool_show() {
    local text name value both=$'\n''(Adaptive|CQE mode) RX: ([a-z/]+) +TX: '
    option=${1#*.} shown=()
    text=$(bounded 10 ethtool "-${ethtool_flag[${1%%.*}]}" "$interface" 2>&1) || { echo "$interface: $text" >&2 && return 1; }
    while [[ $text =~ $both ]]; do
        text=${text/"${BASH_REMATCH[0]}"/$'\n'${BASH_REMATCH[1]} RX: ${BASH_REMATCH[2]}$'\n'${BASH_REMATCH[1]} TX: }
    done
    while IFS=: read -r name value; do
        read -r value <<<"$value"
        name=${name#$'\t'} name=${name// /-} name=${name,,}
        [[ ($name == "$option" || $name == "${ethtool_shown_as[$1]-}") && $value != ?(n/a) ]] && shown+=("$value")
    done <<<"$text"
    # Intel's drivers, among others, count a receive and a transmit queue together.
    if [[ $1 == channels.[rt]x && ${shown[0]:-0} == 0 ]] && ethtool_show channels.combined 2>/dev/null; then return; fi
    ((${#shown[@]})) || { echo "the driver of $interface has no $1" >&2 && return 1; }
}

ethtool_has_maximum() { [[ $1 == @(ring|channels).* ]] && ((${#shown[@]} > 1)); }

get_ethtool() {
    local shown option
    ethtool_show "$1" && echo "${shown[-1]%% *}"
}

show_ethtool() {
    local shown option
    ethtool_show "$1" || return
    if ethtool_has_maximum "$1" && [[ ${shown[0]} == "${shown[-1]}" ]]; then echo "${shown[0]} max"; else echo "${shown[-1]%% *}"; fi
}

can_ethtool() {
    local shown option
    ethtool_show "$1" || return
    if [[ ${shown[0]} == *fixed* && ${shown[0]%% *} != "$2" ]]; then
        echo "the driver of $interface has $1 fixed at ${shown[0]%% *}" && return 1
    elif ethtool_has_maximum "$1"; then
        [[ $2 == max || ($2 =~ ^[0-9]+$ && $2 -le ${shown[0]}) ]] && return
        echo "the driver of $interface takes $1 up to ${shown[0]}, not $2" && return 1
    elif [[ $2 == max ]]; then
        echo "the driver of $interface names no maximum of $1" && return 1
    fi
}

set_ethtool() {
    local shown option entry entry_value value=$2
    ethtool_show "$1" || return
    [[ $value != max ]] || value=${shown[0]}
    [[ ${shown[-1]%% *} != "$value" ]] || return 0
    # While flow control is negotiated, Intel's drivers accept a change and ignore it. Negotiation is stopped only
    # where the record will bring it back.
    if [[ $1 == pause.[rt]x ]] && find_entry ethtool "$1" "$lease" && [[ -e $entry.kept ]]; then
        bounded 30 ethtool -A "$interface" autoneg off "$option" "$value" 2>/dev/null && return
    fi
    bounded 30 ethtool "-${ethtool_flag[${1%%.*}]^}" "$interface" "$option" "$value"
}

ethtool_pause() {
    local name value
    for name in autoneg rx tx; do
        value=$(get_ethtool "pause.$name" 2>/dev/null) && printf '%s %s ' "$name" "$value"
    done
    return 0
}

ethtool_pause_is() { [[ $(ethtool_pause) == "$1" ]]; }

# The parts of a feature such as tso, as they were asked for. Turning it on turns on all of them.
ethtool_parts() {
    local name state rest is_part=''
    while IFS=: read -r name rest; do
        read -r state rest <<<"$rest"
        if [[ $name != $'\t'* ]]; then
            [[ $name == "${ethtool_shown_as[$1]-}" ]] && is_part=1 || is_part=''
        elif [[ $is_part && $rest != *fixed* ]]; then
            [[ $rest != *requested* ]] || state=${rest#* }
            printf '%s %s ' "${name#$'\t'}" "${state%]}"
        fi
    done < <(bounded 10 ethtool -k "$interface")
}

# What a change of KEY disturbs beside KEY itself. With the number of queues goes what was set on each.
keep_ethtool() {
    case $1 in
        pause.*) ethtool_pause >"$2" ;;
        features.*) ethtool_parts "$1" >"$2" ;;
        channels.*)
            printf '%s\n' "$(get_rps)" "$(get_rx_queues rps_flow_cnt)" "$(in_namespace || get_irq_affinity)" >"$2"
            ;;
    esac 2>/dev/null
}

put_back_ethtool() {
    local kept
    mapfile -t kept <"$2"
    if [[ $1 == pause.* ]]; then
        ethtool_pause_is "${kept[0]}" && return
        # shellcheck disable=SC2086  # Pairs of names and values.
        bounded 30 ethtool -A "$interface" ${kept[0]} || return
        # What is negotiated shows only when the link is back.
        await 20 ethtool_pause_is "${kept[0]}" || { echo "flow control is not back at: ${kept[0]}" && return 1; }
    elif [[ $1 == features.* ]]; then
        set_ethtool "$1" "$entry_value" || return
        # shellcheck disable=SC2086  # Pairs of names and values.
        [[ ! ${kept[0]} || $(ethtool_parts "$1") == "${kept[0]}" ]] || bounded 30 ethtool -K "$interface" ${kept[0]}
    else
        set_ethtool "$1" "$entry_value" || return
        [[ ! ${kept[0]} ]] || set_rps '' "${kept[0]}" || return
        [[ ! ${kept[1]} ]] || set_rx_queues rps_flow_cnt "${kept[1]}" || return
        [[ ! ${kept[2]} ]] || set_irq_affinity '' "${kept[2]}"
    fi
}

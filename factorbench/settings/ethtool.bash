# shellcheck shell=bash disable=SC2154  # The agent sets $interface and $lease.
# A key is GROUP.NAME, with the names that ethtool takes, or one of `eee` and `hkey`.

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
declare -A ethtool_shows=([features]=-k [channels]=-l [ring]=-g [pause]=-a [coalesce]=-c [eee]=--show-eee [hkey]=-x)
declare -A ethtool_sets=([features]=-K [channels]=-L [ring]=-G [pause]=-A [coalesce]=-C [eee]=--set-eee [hkey]=-X)

ethtool_write() { bounded 30 ethtool "${ethtool_sets[$1]}" "$interface" "${@:2}"; } # GROUP [NAME VALUE]...

# Prints a line of NAME VALUE for each value that the driver has in GROUP.
ethtool_values() {
    local text name value both=$'\n''(Adaptive|CQE mode) RX: ([a-z/]+) +TX: '
    text=$(bounded 10 ethtool "${ethtool_shows[$1]}" "$interface" 2>&1) || { echo "$interface: $text" >&2 && return 1; }
    while [[ $text =~ $both ]]; do
        text=${text/"${BASH_REMATCH[0]}"/$'\n'${BASH_REMATCH[1]} RX: ${BASH_REMATCH[2]}$'\n'${BASH_REMATCH[1]} TX: }
    done
    [[ $1 != hkey ]] || { ethtool_hash_key "$text" && return; }
    text=${text/EEE status: enabled/EEE: on} text=${text/EEE status: disabled/EEE: off}
    while IFS=: read -r name value; do
        read -r value <<<"$value"
        name=${name#$'\t'} name=${name// /-}
        [[ $value == ?(n/a) ]] || echo "${name,,} $value"
    done <<<"$text"
}

# A key that repeats every 16 bits gives both directions of a flow one hash. Suricata's guide has this one.
ethtool_hash_key() { # TEXT
    [[ $1 =~ RSS\ hash\ key:$'\n'([0-9a-f]{2}(:[0-9a-f]{2})+) ]] || return 0
    if [[ ${BASH_REMATCH[1]}: == +(6d:5a:) ]]; then echo "hkey symmetric ${BASH_REMATCH[1]}"; else echo "hkey ${BASH_REMATCH[1]}"; fi
}

# Sets `shown` to each value that ethtool shows for KEY, the maximum first, and `option` to the name that sets it.
ethtool_show() {
    local values name value
    option=${1#*.} shown=()
    values=$(ethtool_values "${1%%.*}") || return
    while read -r name value; do
        [[ $value && ($name == "$option" || $name == "${ethtool_shown_as[$1]-}") ]] && shown+=("$value")
    done <<<"$values"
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

ethtool_driver() { bounded 10 ethtool -i "$interface" 2>/dev/null | sed -n 's/^driver: //p'; }

masked_ethtool() {
    [[ $1 == coalesce.rx-usecs && $(get_ethtool coalesce.rx-frames 2>/dev/null) == 1 ]] || return 0
    # Other drivers may show a 1 that they do not use.
    [[ $(ethtool_driver) != bcmgenet ]] ||
        echo "with rx-frames at 1, every packet raises an interrupt whatever rx-usecs is. Add {knob: rx_frames}"
}

set_ethtool() {
    local shown option value=$2
    ethtool_show "$1" || return
    [[ $value != max ]] || value=${shown[0]}
    [[ ${shown[-1]%% *} != "$value" ]] || return 0
    case $1 in
        features.*) ethtool_resetting ethtool_write features "$option" "$value" ;;
        coalesce.*) ethtool_coalesce "$(ethtool_coalescing)"$'\n'"$option $value" "$option" "$value" ;;
        pause.[rt]x) ethtool_flow_control "$option" "$value" ;;
        hkey) ethtool_write hkey hkey "$(ethtool_spelt_key "$value" "${shown[0]##* }")" ;;
        eee) ethtool_resetting ethtool_eee "$value" ;;
        *) ethtool_resetting ethtool_write "${1%%.*}" "$option" "$value" ;;
    esac
}

ethtool_spelt_key() { # VALUE PRESENT_KEY; a driver takes only a key of its own length
    local as_long=$2:
    as_long=${as_long//??:??:/6d:5a:}
    if [[ $1 == symmetric ]]; then echo "${as_long%:}"; else echo "$1"; fi
}

ethtool_coalescing() { ethtool_values coalesce 2>/dev/null | sed 's/-frame-/-frames-/'; }

# Writes the pairs, then corrects each of the WANTED lines of NAME VALUE that reads back one off. The Pi 5's macb rounds
# down both when it stores a value and when it shows it, and ethtool writes back every value that it was not given.
ethtool_coalesce() { # WANTED [NAME VALUE]...
    local name value held pairs is_off
    local -A wanted=() written=()
    while read -r name value; do [[ ! $name ]] || wanted[$name]=$value; done <<<"$1"
    shift
    if ! ethtool_write coalesce "$@"; then
        [[ $(ethtool_driver) != nvethernet ]] || echo "(nvethernet changes coalescing only while the port is down)" >&2
        return 1
    fi
    while (($#)); do written[$1]=$2 && shift 2; done
    for _ in 1 2; do
        is_off='' pairs=()
        while read -r name held; do
            value=${wanted[$name]-}
            [[ $value == +([0-9]) && $held == +([0-9]) && ${written[$name]-$value} == "$value" ]] || continue
            ((held == 10#$value - 1 || held == 10#$value + 1)) && written[$name]=$((2 * 10#$value - held)) is_off=1
        done < <(ethtool_coalescing)
        for name in "${!written[@]}"; do pairs+=("$name" "${written[$name]}"); done
        { [[ $is_off ]] && ethtool_write coalesce "${pairs[@]}"; } || break
    done
    return 0
}

# Runs a command that may make the driver start the port anew. macb then forgets its coalescing.
ethtool_resetting() { # COMMAND...
    local coalescing forgotten had_link=''
    coalescing=$(ethtool_coalescing)
    ! has_carrier || had_link=1
    "$@" || return
    # While the link is down, flow control reads as off, and would then not be turned off.
    [[ ! $had_link ]] || await 20 has_carrier || :
    [[ $coalescing ]] && forgotten=$(grep -vxF -e "$(ethtool_coalescing)" <<<"$coalescing") || return 0
    # shellcheck disable=SC2086  # Pairs of names and values.
    ethtool_coalesce "$coalescing" $forgotten || :
}

# Some drivers accept a change of flow control and ignore it, so stronger ways are tried in turn. Those change more than
# was asked for, and are taken only where the record will bring it back.
ethtool_flow_control() { # rx|tx VALUE
    local entry entry_value other=rx other_was accepted=''
    [[ $1 == tx ]] || other=tx
    other_was=$(get_ethtool "pause.$other" 2>/dev/null)
    ethtool_pause_takes "$1" "$2" && return
    if find_entry ethtool "pause.$1" "$lease" && [[ -e $entry.kept ]]; then
        # r8168 keeps it on both ways unless one call turns both off.
        [[ $2 == off && $other_was == on ]] && ethtool_pause_takes "$1" off "$other" off && return
        # Intel's drivers keep what was negotiated. This comes last: nvethernet takes it for the link's negotiation.
        ethtool_pause_takes "$1" "$2" autoneg off ${other_was:+"$other" "$other_was"}
    fi
    # Whoever reads it back finds out that it was ignored.
    [[ $accepted ]]
}

ethtool_pause_takes() { # rx|tx VALUE [NAME VALUE]...; sets `accepted`
    ethtool_resetting ethtool_write pause "$@" && accepted=1 && [[ $(get_ethtool "pause.$1") == "$2" ]]
}

# The bits of enum ethtool_link_mode_bit_indices for the modes that can have EEE.
declare -A ethtool_mode_bit=([100baseT]=3 [1000baseT]=5 [10000baseT]=12 [1000baseKX]=17 [10000baseKX4]=18
    [10000baseKR]=19 [2500baseT]=47 [5000baseT]=48)

# Prints what is to be given with `eee on`. Turning EEE off also stops its advertisement, which r8168 does not resume.
ethtool_eee_options() {
    local text mode mask=0 lpi=on
    text=$(bounded 10 ethtool --show-eee "$interface")
    [[ $text == *'EEE status: enabled'* ]] || return 0
    [[ $text != *'Tx LPI: disabled'* ]] || lpi=off
    text=${text#*Advertised EEE link modes:}
    for mode in ${text%%Link partner*}; do
        mode=${ethtool_mode_bit[${mode%/Full}]-}
        [[ ! $mode ]] || ((mask |= 1 << mode))
    done
    printf 'tx-lpi %s advertise 0x%x\n' "$lpi" "$mask"
}

ethtool_eee() { # VALUE
    local entry entry_value options=()
    [[ $1 == on ]] && find_entry ethtool eee "$lease" && [[ -s $entry.kept ]] && read -r -a options <"$entry.kept"
    ethtool_write eee eee "$1" "${options[@]}"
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
        eee) ethtool_eee_options >"$2" ;;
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
        ethtool_resetting ethtool_write pause ${kept[0]} || return
        # What is negotiated shows only when the link is back.
        await 20 ethtool_pause_is "${kept[0]}" || { echo "flow control is not back at: ${kept[0]}" && return 1; }
    elif [[ $1 == eee ]]; then
        set_ethtool "$1" "$entry_value"
    elif [[ $1 == features.* ]]; then
        set_ethtool "$1" "$entry_value" || return
        # shellcheck disable=SC2086  # Pairs of names and values.
        [[ ! ${kept[0]} || $(ethtool_parts "$1") == "${kept[0]}" ]] || ethtool_write features ${kept[0]}
    else
        set_ethtool "$1" "$entry_value" || return
        [[ ! ${kept[0]} ]] || set_rps '' "${kept[0]}" || return
        [[ ! ${kept[1]} ]] || set_rx_queues rps_flow_cnt "${kept[1]}" || return
        [[ ! ${kept[2]} ]] || set_irq_affinity '' "${kept[2]}"
    fi
}

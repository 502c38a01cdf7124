# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.

get_service() { # UNIT
    case $(bounded 30 systemctl is-active -- "$1") in
    active | activating | reloading) echo on ;;
    *) echo off ;;
    esac
}

set_service() { # UNIT on|off
    if [[ $2 == off ]]; then
        bounded 110 systemctl stop -- "$1" || return
    fi
    # A unit that was stopped while it loaded its rules counts as failed. This also lifts the limit on starts.
    bounded 10 systemctl reset-failed -- "$1" &>/dev/null
    [[ $2 == off ]] || bounded 100 systemctl start -- "$1"
}

# Reports each Suricata of this network namespace: its process, its unit, and whether it reads the test interface.
report_suricatas() {
    local file name pid unit index='' sockets reads
    [[ ! ${interface-} ]] || read -r index <"/sys/class/net/$interface/ifindex"
    sockets=$(awk -v port="$index" 'NR > 1 && ($5 == port || $5 == 0) { print "socket:[" $9 "]" }' /proc/net/packet)
    for file in /proc/[1-9]*/comm; do
        read -r name 2>/dev/null <"$file" || continue
        pid=${file//[^0-9]/}
        [[ $name == Suricata-Main && /proc/$pid/ns/net -ef /proc/self/ns/net ]] || continue
        # One that was started by hand lies in the unit of cron or sshd, and is not that unit's main process.
        unit=$(sed -n 's|.*/\([^/]*\.service\)$|\1|p' "/proc/$pid/cgroup" | head -n 1)
        : "${unit:=suricata.service}"
        [[ $(bounded 30 systemctl show --property=MainPID -- "$unit" 2>/dev/null) == "MainPID=$pid" ]] || unit=''
        reads=no
        [[ $sockets ]] && readlink "/proc/$pid/fd"/* | grep -qxF -- "$sockets" && reads=yes
        put "suricata.$pid" "$reads $unit"
    done
}

# The kind `patch` is what `apply` has changed in a unit's configuration file. Its key is the quoted words PATH UNIT
# and the checksum of the patched file, so each apply has an entry of its own. The value says whether the unit ran.

get_patch() { eval "set -- $1" && get_service "$2"; }
keep_patch() { keep_config "$@"; }
is_back_patch() { :; }

restart_service() { set_service "$1" off && set_service "$1" on; } # UNIT

put_back_patch() { # KEY KEPT
    local path dotted reload unit edit=${2%.kept}.edit back=(cat -- "$2") model=$2
    config_parts "$1" 2>/dev/null && model=$path
    unit=$dotted
    rm -f -- "$(config_draft)"
    # It is written just before the file is replaced.
    [[ -e $edit ]] || return 0
    if [[ $model == "$path" ]] && ! cmp -s -- "$2" "$path"; then
        if merged_back "$edit" "$2" >/dev/null; then back=(merged_back "$edit" "$2"); else spare_file "$path" || return; fi
    fi
    "${back[@]}" | cmp -s - "$path" || config_replace "$model" "${back[@]}" || return
    # After a failed apply it may be down. At an undo, one that its owner has stopped stays so.
    if [[ $(get_service "$unit") == on || (${occasion-} != undo && $entry_value == on) ]]; then restart_service "$unit"; fi
}

# The file without our changes, and with its owner's. Fails where they touch the same or neighbouring lines.
merged_back() { # EDIT KEPT
    as_written "$1" >"$1.text" && diff3 --text --merge -E -- "$path" "$1.text" "$2"
}

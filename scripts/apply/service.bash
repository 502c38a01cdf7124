# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# The agent's verbs for a Suricata that runs as a systemd unit: see factorbench/run/production/service.py.

main_pid() { # UNIT; sets `pid`, and fails if it has none
    pid=$(bounded 30 systemctl show --property=MainPID -- "$1" 2>/dev/null)
    pid=${pid#MainPID=}
    [[ $pid == [1-9]*([0-9]) && -e /proc/$pid/exe ]]
}

# Prints the inode of each packet socket that the process in `pid` has on the port. There is one to a capture thread.
sockets_on() { # PORT
    local index bound inode open
    read -r index <"/sys/class/net/$1/ifindex" && open=$(readlink "/proc/$pid/fd"/*)
    while read -r _ _ _ _ bound _ _ _ inode; do
        [[ $bound == "$index" && $open == *"socket:[$inode]"* ]] && echo "$inode"
    done </proc/net/packet
} 2>/dev/null

# The flow manager starts after the rules are loaded and the capture threads are made.
has_ended_or_captures() { # PORT
    [[ ! -e /proc/$pid/exe ]] || { grep -qs '^FM' "/proc/$pid"/task/*/comm && [[ $(sockets_on "$1") ]]; } || { nap 1 && false; }
}

await_capture() { # UNIT PORT SECONDS
    local pid
    await 15 main_pid "$1" && await "$3" has_ended_or_captures "$2" && nap 2 && [[ $(sockets_on "$2") ]] && return
    fail setting "$1 did not come to capture on $2. See journalctl -u $1, and Suricata's own log"
}

report_service() { # UNIT PORT FILE
    local pid now
    main_pid "$1" || return 0
    put threads "$(sockets_on "$2" | wc -l)"
    put thread_names "$(cat "/proc/$pid"/task/*/comm)"
    # Empty on a kernel without packet_diag.
    put rings "$(bounded 30 ss -0enO 2>/dev/null | grep -F "$(sockets_on "$2" | sed 's/.*/ino:& /')" | grep -o 'frm_nr:[0-9]*')"
    printf -v now '%(%s)T' -1
    put started_after_file_s "$((now - $(ps -o etimes= -p "$pid") - $(stat -L -c %Y -- "$3")))"
}

# Suricata tests a draft beside the file, so a refusal leaves the file and the running unit alone.
patch_file() { # KEY CHECKSUM BASE64 TEST_COMMAND...
    local path dotted reload entry entry_value draft said status logs=$lease/files/work
    said=$(config_parts "$1" 2>&1 && can_config "$1") || fail setting "$said"
    config_parts "$1"
    [[ $(checksum "$path") == "$2" ]] || fail setting "something else has just changed $path. Try again"
    # Entries are put back newest first, so the file is back before the unit is started.
    expect_change service "$dotted"
    remember patch "$1" "$(get_patch "$1")"
    find_entry patch "$1" "$lease"
    draft=$(config_draft)
    { cp --preserve=all --attributes-only -- "$path" "$draft" && base64 -d <<<"$3" >"$draft"; } ||
        fail disk "cannot write beside $path: its disk is full or read-only"
    said=$(cd "$logs" && bounded 120 "${@:4}" -c "$draft" -l "$logs" 2>&1 </dev/null)
    status=$?
    ((status == 0)) || fail setting "suricata -T refuses the patched $path: $(grep -m 3 -E '^E|[Ee]rror' <<<"$said" || tail -n 3 <<<"$said")"
    { { echo '0 0 0 : :' && cat -- "$draft"; } >"$entry.edit" && sync -- "$entry.edit" "$lease/record" &&
        config_replace "$path" as_written "$entry.edit"; } || fail disk "cannot replace $path: its disk is full"
}

restart_or_fail() { # UNIT
    local said
    # A kill between the stop and the start must not leave it down.
    expect_change service "$1"
    said=$(restart_service "$1" 2>&1) || fail setting "$1 did not restart: $said"
}

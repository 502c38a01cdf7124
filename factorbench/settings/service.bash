# shellcheck shell=bash disable=SC2154  # core.bash sets `interface`.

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

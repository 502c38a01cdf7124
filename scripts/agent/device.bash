# shellcheck shell=bash
# What a device is, and rebooting it.
# shellcheck disable=SC2154  # core.bash sets the rest.

boot_id() { local id && read -r id </proc/sys/kernel/random/boot_id && put boot_id "$id"; }

interface_towards() { [[ $(ip -o route get "$1" 2>/dev/null) =~ \ dev\ ([^ ]+) ]] && echo "${BASH_REMATCH[1]}"; }

with_lower_interfaces() {
    local lower
    echo "$1"
    for lower in /sys/class/net/"$1"/lower_*; do with_lower_interfaces "${lower##*/lower_}"; done
}

with_upper_interfaces() {
    local upper
    echo "$1"
    for upper in /sys/class/net/"$1"/upper_*; do with_upper_interfaces "${upper##*/upper_}"; done
}

# The interfaces that carry a default route or this SSH session, with the ports under them and the VLANs on those.
management_interfaces() {
    local name
    {
        { ip -o route show default table all && ip -o -6 route show default table all; } 2>/dev/null | grep -v unreachable |
            grep -o ' dev [^ ]*' | cut -c 6-
        [[ ${SSH_CONNECTION-} ]] && interface_towards "${SSH_CONNECTION%%[ %]*}"
        [[ ${session_source-} ]] && ip -o address show to "$session_source" 2>/dev/null | cut -d ' ' -f 2
    } | while read -r name; do with_lower_interfaces "$name"; done |
        while read -r name; do with_upper_interfaces "$name"; done
}

# The address from which a sensor's SSH session comes. It is a generator's own when that is the control host.
guard_session_from() { session_source=$1; }

# Asked as the login user, before anything is written: sudo would hide the SSH session and the user's own folder.
probe() { # LEASE_NAME
    local place home
    local -A states=([root]=${FACTORBENCH_STATE:-/var/lib/factorbench})
    states[user]=${XDG_STATE_HOME:-$HOME/.local/state}/factorbench
    put user "$(id -un)"
    put uid "$EUID"
    put network "$(readlink /proc/self/ns/net)"
    put session_source "${SSH_CONNECTION:+${SSH_CONNECTION%%[ %]*}}"
    boot_id
    for home in root user; do
        put "$home.state" "${states[$home]}"
        place=${states[$home]}/$1
        [[ -d $place ]] && put "$home.used" 1
        [[ -r $place/owner && $(<"$place/expires") -gt $(printf '%(%s)T' -1) ]] && put "$home.holder" "$(<"$place/owner")"
    done
    put management "$(management_interfaces)"
    if in_namespace; then
        put virtual namespace
    elif grep -qsi qemu /sys/class/dmi/id/sys_vendor /proc/cpuinfo; then
        put virtual qemu
    fi
}

probe_route() { put route "$(interface_towards "$1")"; }
probe_file() { [[ -r $2 ]] && put "$1" "$(stat -L -c '%s bytes, changed %y' -- "$2")"; }
probe_folder() { [[ -d $2 ]] && put "$1" 1; }
probe_cpus() { local why && { why=$(has_cpus "$2" 2>&1) || put "$1" "$why"; }; } # NAME LIST

describe_system() {
    local name kib
    put kernel "$(uname -srm)"
    put os "$(sed -n 's/^PRETTY_NAME="\(.*\)"$/\1/p' /etc/os-release)"
    put sudo_user "$( ((EUID)) || echo "${SUDO_USER-}")"
    put cpu_count "$(nproc)"
    put_file online_cpus "${FACTORBENCH_SYSROOT-}/sys/devices/system/cpu/online"
    put_file isolated_cpus "${FACTORBENCH_SYSROOT-}/sys/devices/system/cpu/isolated"
    while read -r name kib _; do
        [[ $name == MemTotal: || $name == MemAvailable: ]] && put "${name%:}" "$kib"
    done </proc/meminfo
    [[ ${interface-} ]] || return 0
    put mtu "$(<"/sys/class/net/$interface/mtu")"
    put driver "$(bounded 10 ethtool -i "$interface" 2>/dev/null | sed -n 's/^driver: //p')"
    put offloads "$(bounded 10 ethtool -k "$interface" 2>/dev/null | sed -n 's/^\([a-z-]*\): on.*/\1/p')"
    # What was negotiated comes last, and overrules what was asked for.
    put obeys_pause "$(bounded 10 ethtool -a "$interface" 2>/dev/null | sed -n 's/^RX.*:\s*//p' | tail -n 1)"
    put mac "$(<"/sys/class/net/$interface/address")"
}

# Starts a job, and notes how many packets the port had sent by then.
counting_port() { # COMMAND...
    local packets
    read -r packets <"/sys/class/net/$interface/statistics/tx_packets"
    echo "$interface $packets" >"$FACTORBENCH_JOB/port"
    "$@"
}

# shellcheck disable=SC2034  # marked_process sets it.
job_is_gone() { local pid && ! marked_process "$lease/jobs/$1/pid"; }
poll_job() { await "$2" job_is_gone "$1" || put running 1; } # NAME SECONDS

port_has_sent() { # LEAST; sets `sent`
    read -r sent <"/sys/class/net/$port/statistics/tx_packets" && ((sent -= before, sent >= $1))
}

# Reports what the port has sent since the job began, once that is LEAST or SECONDS have passed.
report_port() { # JOB [LEAST SECONDS]
    local port before sent=-1 speed
    read -r port before 2>/dev/null <"$lease/jobs/$1/port" || return 0
    # A virtual port's counters are never late, and its speed is made up.
    if [[ -e /sys/class/net/$port/device ]]; then
        await "${3:-0}" port_has_sent "${2:-0}"
        read -r speed 2>/dev/null <"/sys/class/net/$port/speed" && put port.mbps "$speed"
    fi
    port_has_sent 0
    put port.sent "$sent"
}

describe_board() { run board bash "$lease/files/gather_stats.bash" --describe ${interface:+--interface "$interface"}; }

# Detached, so that this request is answered before the connection goes.
reboot_soon() { # CONTROL_HOST_BOOT_ID
    # A run refuses these before its first trial. The stakes are worth a second look here.
    if in_namespace || [[ ! ${1-} || $(</proc/sys/kernel/random/boot_id) == "$1" ]]; then
        fail setting "factorbench refuses to reboot a network namespace or the control host"
    fi
    boot_id
    allow_reboot
    bounded 60 sync
    set -m
    { sleep 0.5 && reboot; } </dev/null &>/dev/null &
}

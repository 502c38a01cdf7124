# shellcheck shell=bash
# The agent is the bash files of this folder. The control host sends them ahead of its requests, so nothing is
# installed and no Python is needed. A request is a subshell of verbs, and prints one JSON object of texts.
# A lease is one use of a device (as a sensor, or one generator port): a folder with its lock, record and jobs.
# shellcheck disable=SC2034  # The variables set here are read by the other files.

PATH+=:/usr/local/sbin:/usr/sbin:/sbin
# For parsing only. Jobs get the user's locale back.
user_locale=${LC_ALL-}
export LC_ALL=C
shopt -s nullglob extglob
exec {nap_fd}<> <(:)

request() {
    reply=''
    user_umask=$(umask)
    umask 022
    trap 'printf "\n{\"agent\":\"1\"%s}\n" "$reply"' EXIT
    # bash lets the command that is running end first.
    trap exit USR1
}

put() { # KEY TEXT
    local text=${2//\\/\\\\}
    text=${text//\"/\\\"}
    reply+=",\"$1\":\"${text//$'\n'/\\n}\""
}

put_file() { # KEY FILE [BYTES]
    local text=''
    # A short one with no NUL needs no process.
    if [[ -s $2 ]] && IFS= read -r -d '' -n 8192 text <"$2"; then
        put "base64:$1" "$(tail -c "${3:-262144}" -- "$2" | base64 -w0)"
    else
        put "$1" "$text"
    fi
}

fail() { # FAULT MESSAGE
    put fault "$1"
    put error "$2"
    exit 1
}

# Sleeps with no new process: nothing is ever written to this pipe.
nap() { read -r -t "$1" -u "$nap_fd" || :; }

# Sets `now` to hundredths of a second since boot.
clock() {
    read -r now _ </proc/uptime
    now=$((10#${now/./}))
}

# Polls a command until it succeeds, quickly at first. Fails after whole SECONDS.
await() { # SECONDS COMMAND...
    local now began limit=$1
    shift
    clock
    began=$now
    until "$@"; do
        clock
        ((now - began < limit * 100)) || return 1
        if ((now - began < 100)); then nap 0.005; else nap 0.02; fi
    done
}

# Gives an outside program a deadline. Its status is then 124, or 137 if it had to be killed.
bounded() { timeout -k 1 "$@"; } # SECONDS COMMAND...

# A user's command may hold a secret. Anyone can read a process's arguments, and only its owner its environment.
# shellcheck disable=SC2016  # It is for sh to expand.
run_command='eval "unset FACTORBENCH_COMMAND; $FACTORBENCH_COMMAND"'
shell_command() { FACTORBENCH_COMMAND=$1 exec sh -c "$run_command"; } # TEXT

# Runs a command and reports on it under KEY.
run() { # KEY COMMAND...
    local key=$1 output
    shift
    output=$(bounded 30 "$@" 2>&1 </dev/null)
    put "$key.status" $?
    put "$key" "${output:0:65536}"
}

# Sets `interface` to the present name of the interface given by name or MAC address.
use_interface() {
    local path address
    interface_id=$1 interface=$1
    if [[ $1 == ??:??:??:??:??:?? ]]; then
        for path in /sys/class/net/*/address; do
            read -r address <"$path" || continue
            [[ $address == "${1,,}" ]] || continue
            path=${path%/address}
            # A bridge or a VLAN shares the address of the port under it.
            [[ $interface == "$1" || -e $path/device ]] && interface=${path##*/}
        done
    fi
    [[ $interface != */* && -e /sys/class/net/$interface/ifindex ]] || remake_veth "$interface" ||
        fail setting "there is no interface '$1'. The device has: $(cd /sys/class/net && echo *)"
    put interface "$interface"
}

# Global sysctls exist in the first network namespace only.
in_namespace() { [[ ! -e /proc/sys/net/core/netdev_max_backlog ]]; }

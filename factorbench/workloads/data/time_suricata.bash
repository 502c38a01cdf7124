#!/bin/bash
# Makes a starting Suricata, which reads a capture file with one worker thread, a lane of a heat:
#
#   time_suricata.bash PID GATE
#
# Once the rules are loaded it prints "At the gate", and holds Suricata until the file GATE exists. The worker then runs
# on the last CPU that it may use. timing.txt gets two numbers: the nanoseconds of CPU time that the loading took, and
# those of the worker up to the capture's end. Other threads are left out, since offline they poll all the time.
set -euo pipefail
export LC_ALL=C
suricata=$1 gate=$2

exec {pause}<> <(:)
nap() { read -r -t "$1" -u "$pause" || :; }

# Sets `ns`, and fails once the thread has ended. A kernel that keeps no schedstat counts in hundredths of a second.
cpu_time() { # THREAD
    local line stat
    if read -r line _ <"$1/schedstat" && ((line)); then
        ns=$line
    else
        read -r line <"$1/stat" || return
        read -r -a stat <<<"${line##*) }"
        ns=$(((stat[11] + stat[12]) * 10000000))
    fi
} 2>/dev/null

find_worker() {
    local name
    for worker in "/proc/$suricata/task"/*; do
        read -r name 2>/dev/null <"$worker/comm" && [[ $name == W#* ]] && return
    done
    return 1
}

has_read_the_capture() {
    local line
    while read -r -u "$log" line; do [[ $line != *'end of file reached'* ]] || return 0; done
    return 1
}

until find_worker; do
    [[ -e /proc/$suricata ]] || exit 0
    nap 0.01
done
kill -STOP "$suricata"
cpus=$(taskset -pc $$)
taskset -pc "${cpus##*[ ,-]}" "${worker##*/}" >/dev/null || :
cpu_time "/proc/$suricata/task/$suricata"
loading_ns=$ns ns=''
exec {log}<factorbench-suricata.log
echo "At the gate"
until [[ -e $gate ]]; do nap 0.02; done
kill -CONT "$suricata"

while cpu_time "$worker" && ! has_read_the_capture; do nap 0.01; done
cpu_time "$worker" || :
echo "$loading_ns $ns" >timing.txt

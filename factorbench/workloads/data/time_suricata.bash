#!/bin/bash
# Runs Suricata over a capture file as one lane of a heat, and leaves its CPU time in timing.txt:
#
#   time_suricata.bash GATE SURICATA ARGUMENT...
#
# Once the rules are loaded it prints "At the gate", and holds Suricata until the file GATE exists. It then runs on the
# last CPU that it may use. timing.txt has two lines: the main thread's nanoseconds, which went to loading the
# rules and freeing them, and all threads' time as `times` prints it.
set -euo pipefail
export LC_ALL=C

exec {pause}<> <(:)
nap() { read -r -t "$1" -u "$pause" || :; }

# Sets `stat` to the fields after a process's name: 0 is its state, 11 and 12 its CPU time, and 17 its threads.
look_at() { # PATH_IN_PROC
    local line
    read -r line <"/proc/$1/stat"
    read -r -a stat <<<"${line##*) }"
}

gate=$1
shift

# Its parent stays stopped until Suricata has ended, so that the main thread's time can still be read.
(
    "$@" &
    echo $! >timed.pid
    kill -STOP "$BASHPID"
    wait $!
    times >times.txt
) &
parent=$!
while look_at "$parent" && [[ ${stat[0]} != T ]]; do nap 0.005; done
read -r suricata <timed.pid

while look_at "$suricata" && [[ ${stat[0]} != Z ]] && ((stat[17] == 1)); do nap 0.01; done
kill -STOP "$suricata"
if [[ ${stat[0]} != Z ]]; then
    cpus=$(taskset -pc $$)
    taskset -apc "${cpus##*[ ,-]}" "$suricata" >/dev/null
fi
echo "At the gate"
until [[ -e $gate ]]; do nap 0.02; done
kill -CONT "$suricata"
while look_at "$suricata" && [[ ${stat[0]} != Z ]]; do nap 0.05; done

# A kernel that keeps no schedstat counts in clock ticks.
if ! read -r main_ns _ 2>/dev/null <"/proc/$suricata/schedstat" || ((!main_ns)); then
    look_at "$suricata/task/$suricata"
    main_ns=$(((stat[11] + stat[12]) * 1000000000 / $(getconf CLK_TCK)))
fi
kill -CONT "$parent"
wait "$parent"
printf '%s\n%s\n' "$main_ns" "$(tail -n 1 times.txt)" >timing.txt

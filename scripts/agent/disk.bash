# shellcheck shell=bash
# What a workload wrote, and how fast the disk takes it: see factorbench/backlog.py.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

# Prints the bytes that the workload and its children have given the page cache for a disk.
bytes_written() {
    local pid family member name bytes total=0
    workload_pid || return
    find_family "$pid"
    for member in "${family[@]}"; do
        while read -r name bytes; do
            [[ $name != write_bytes: ]] || ((total += bytes))
        done 2>/dev/null <"/proc/$member/io"
    done
    echo "$total"
}

# Sets `sectors` to those that the disk with the counters in `disk` has finished writing, and `now`.
look_at_disk() { read -r _ _ _ _ _ _ sectors _ <"$disk" && clock; }

is_flushed() { [[ ! -e /proc/$flush ]]; }
disk_has_moved() { is_flushed || { look_at_disk && ((sectors - $1 >= 512)); }; } # SECTORS

# A slow disk finishes a large write at long intervals, so it is read just after one.
watch_disk() { # SECONDS
    await "$1" is_flushed || { look_at_disk && await 20 disk_has_moved "$sectors"; }
    look_at_disk
}

# Has the disk take what is still to be written, for about SECONDS at most, and reports its speed meanwhile.
# The trial's files are then emptied, so that the next trial need not wait for the rest, unless the workload runs on.
time_disk() { # SCRATCH SECONDS [keep]
    local disk sectors now flush from warm
    # A workload that wrote next to nothing is not worth a wait.
    ((${written:-0} >= 1048576)) || return 0
    # The folder of a lab's sensor is on the control host's disk, which is no part of what the lab stands in for.
    [[ $1 != "$lease"/* ]] || ! in_namespace || return 0
    disk=$(realpath -- "$(findmnt --noheadings --nofsroot --output SOURCE --target "$1" | tail -n 1)")
    disk=/sys/class/block/${disk##*/}/stat
    [[ -r $disk ]] && look_at_disk || return 0
    from=("$sectors" "$now")
    sync -f -- "$1" </dev/null &>/dev/null &
    flush=$!
    watch_disk 1
    warm=("$sectors" "$now")
    watch_disk $(($2 - 1))
    # Where there is enough to go by, the first second is left out: a card takes a first burst faster.
    is_flushed || from=("${warm[@]}")
    put flushed_bytes $(((sectors - from[0]) * 512))
    put flush_cs $((now - from[1]))
    [[ ${3-} ]] || is_flushed || find "$1" -xdev -type f -links 1 -exec truncate -s 0 -- {} + 2>/dev/null
    await 40 is_flushed || :
}

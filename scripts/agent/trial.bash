# shellcheck shell=bash
# What a sensor does around a trial's workload: sample it, watch it drain, and wait until it has cooled.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

workload_pid() { marked_process "$lease/jobs/workload/pid"; }

is_sampling() { [[ -s $lease/jobs/sampler/stdout ]]; }

# Holds a command back, so that the samples cover it from its start.
once_sampling() { await 30 is_sampling && "$@"; }

# With no traffic the samples must end with the workload, whenever the control host comes back for them.
sample_while_it_runs() { # COMMAND...
    "$@" &
    local sampler=$!
    trap 'kill -TERM "$sampler"; wait "$sampler"; exit' TERM
    until { is_sampling && job_ended workload; } || [[ ! -e /proc/$sampler ]]; do nap 0.02; done
    kill -TERM "$sampler"
    wait "$sampler"
}

start_sampler() { # SCRIPT DEADLINE INTERVAL [with_workload]
    local pid='' first command=(bash)
    # The user's may be in any language. Its interpreter is run, since the folder may forbid running files.
    read -r first <"$lease/files/$1"
    [[ $first == '#!'* ]] && read -r -a command <<<"${first:2}"
    command+=("$lease/files/$1" --interval "$3")
    workload_pid && command+=(--pid "$pid")
    [[ ${interface-} ]] && command+=(--interface "$interface")
    start_job sampler "$2" '' ${4:+sample_while_it_runs} program '' / "${command[@]}"
}

# bash has been seen to lose a signal, so a second follows if the first does not end it.
stop_sampler() {
    local pid
    marked_process "$lease/jobs/sampler/pid" && : >"$lease/jobs/sampler/stopping" && kill -TERM "$pid" &&
        await 2 job_ended sampler
    end_job sampler TERM 10
}

start_cycle_count() { # DEADLINE
    local pid family
    workload_pid || return 0
    find_family "$pid"
    start_job cycles "$1" '' program '' / perf stat -x , -e cycles -p "$(IFS=, && echo "${family[*]}")"
}

is_busy() { # PID; a throttled thread shows as runnable, and one that waits for the disk as D
    local member file stat
    # To read every process of the device 25 times a second would load it, so the first answer is then kept.
    kernel_lists_children && find_family "$1"
    for member in "${family[@]}"; do
        for file in /proc/"$member"/task/*/stat; do
            read -r stat 2>/dev/null <"$file" && [[ ${stat##*) } == [RD]* ]] && return
        done
    done
    return 1
}

# Adds to `spent` the nanoseconds for which the family has run since the last call. It stays 0 on a kernel that does
# not count them.
count_cpu() {
    local member file ran total=0
    for member in "${family[@]}"; do
        for file in /proc/"$member"/task/*/schedstat; do
            read -r ran _ 2>/dev/null <"$file" && ((total += ran))
        done
    done
    ((spent += total > counted ? total - counted : 0, counted = total))
}

# Prints for how many hundredths of a second the workload stayed busy after the last packet, and its pace in millionths:
# see factorbench/backlog.py. It watches from before the traffic, so that the answer does not depend on when the control
# host gets round to this sensor.
watch_drain() { # PID LEAST_PPS SETTLE_CS LIMIT_CS
    local counter=/sys/class/net/$interface/statistics/rx_packets
    local now before packets packets_before last_packet='' last_busy=0 streak=0 idle=0 over='' told left family
    # CPU time and packets: before the traffic, and at the first look into it, the last but one and the last.
    local spent=0 counted=0 spent_before start=() first=() inside=() last=()
    find_family "$1"
    count_cpu
    clock
    read -r packets <"$counter"
    while :; do
        before=$now packets_before=$packets told=$over spent_before=$spent
        # While it only waits for other sensors, it looks less often: those of a lab share their CPUs with the generator.
        if ((idle > 12 && !streak && !over)); then
            nap 0.25
        else
            nap "0.0$((left = last_packet + $3 - now, over && left > 0 && left < 4 ? left : 4))"
        fi
        [[ -e $lease/jobs/drain/traffic-over ]] && over=1
        clock
        read -r packets <"$counter"
        count_cpu
        if [[ ! $told ]] && ((packets != packets_before && (packets - packets_before) * 100 >= $2 * (now - before))); then
            last_packet=$now streak=0 idle=0 inside=("${last[@]}") last=("$spent" "$packets")
            ((${#start[@]})) || start=("$spent_before" "$packets_before") first=("${last[@]}")
        elif is_busy "$1"; then
            # One sighting may be a timer's wake-up.
            ((++streak > 1)) && last_busy=$now idle=0
        else
            streak=0 idle=$((idle + 1))
        fi
        [[ $over ]] || continue
        : "${last_packet:=$now}"
        ((now - last_packet >= $3 && (idle > 1 || now - last_packet >= $4))) && break
    done
    echo $((last_busy > last_packet ? last_busy - last_packet : 0))
    ((inside[1] - first[1] > (packets - start[1]) / 2 && spent - start[0] >= 1000)) || return 0
    local cpu_ppm=$(((inside[0] - first[0]) * 1000 / ((spent - start[0]) / 1000)))
    echo $((cpu_ppm * (packets - start[1]) / (inside[1] - first[1])))
}

start_drain_watch() { # DEADLINE LEAST_PPS SETTLE_CS LIMIT_CS
    local pid
    workload_pid || return 0
    # A workload may name the process that reads the packets, since another one's backlog is not theirs.
    [[ ! -s $lease/jobs/workload/reader ]] || read -r pid <"$lease/jobs/workload/reader"
    start_job drain "$1" '' watch_drain "$pid" "${@:2}"
    bytes_written >"$lease/jobs/drain/written"
}

await_drain() { # SECONDS; sets `written` to the bytes that the workload wrote since the watch began
    [[ -d $lease/jobs/drain ]] || return 0
    : >"$lease/jobs/drain/traffic-over"
    await_job drain "$1"
    local found before
    mapfile -t found <"$lease/jobs/drain/stdout"
    put drain_cs "${found[0]-}"
    put pace_ppm "${found[1]-}"
    read -r before <"$lease/jobs/drain/written" && written=$(bytes_written) && put written_bytes $((written -= before))
}

# Prints the time and the workload's latest counts, every so often. It stops the workload before the disk is quite full.
watch_soak() { # SECONDS SCRATCH [SIGNAL FILE PATTERN]
    local pid free size when
    while workload_pid; do
        read -r free size < <(stat -f -c '%a %S' -- "$2")
        ((free * size > 8 << 20)) || { echo full && kill -TERM "$pid"; return; }
        when=$(date +%s.%N)
        [[ ${3-} ]] && kill "-$3" "$pid"
        # Time for the workload to answer.
        nap 0.25
        [[ ${5-} ]] && echo "$when $(tail -c 65536 -- "${4:-$lease/jobs/workload/stderr}" | tr '\r' '\n' | grep -aE -- "$5" | tail -n 1)"
        nap "$1"
    done
}

start_soak_watch() { start_job watch "$1" '' watch_soak "${@:2}"; } # DEADLINE ARGUMENT...

# tcpdump goes on counting packets as captured when its writes fail.
report_free_space() { put free_blocks "$(stat -f -c %a -- "$1" "$lease")"; }

is_cool() { # MILLIDEGREES
    local degrees
    [[ $(bash "$lease/files/gather_stats.bash" --describe) =~ \"temp_c\":\ ?([0-9.]+) ]] || return 0
    printf -v degrees %.0f "${BASH_REMATCH[1]}e3"
    ((degrees <= $1)) || { nap 1 && false; }
}

cool_down() { await "$2" is_cool "$1" || put still_hot 1; } # MILLIDEGREES SECONDS

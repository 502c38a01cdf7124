#!/usr/bin/env bash
# Samples a Linux device and prints CSV. One file, so that it can be copied alone to a board; needs bash 4.4.
#
# Everything under /proc and /sys is read with builtins: a process per sample would cost more than all the rest.
# For the same reason functions return values in variables. Bash has no fractions, so times are in microseconds,
# and CPU in ticks of 10 ms (USER_HZ is 100 on every architecture in use). A row's cell is the variable of its column's
# name, in thousandths but for those in `as_they_are`. One that is not set stays empty.
# shellcheck disable=SC2034 # print_row reads them.

LC_ALL=C
PATH+=:/usr/sbin:/sbin # ethtool lives there, and reading its counters needs no root.
shopt -s nullglob

# The last column is one character wide, so a reader can tell a whole row from a torn one by counting commas.
columns=(time interval_s sys_cpu_pct iowait_pct softirq_pct busiest_core_pct busiest_core_softirq_pct
    pid_cpu_pct pid_cpu_s pid_rss_mb pid_mem_pct mem_available_mb mem_available_pct
    rx_pps rx_mbps rx_packets rx_bytes nic_drops temp_c power_w cpu_power_w cpu_mhz gpu_pct throttled undervoltage)
as_they_are=' interval_s rx_packets rx_bytes nic_drops throttled undervoltage '

usage() {
    printf '%s\n' \
        'Usage: gather_stats.bash [--interface IF] [--pid PID] [--interval S] [--count N] [--root DIR] [--describe]' \
        '' \
        'Prints a CSV row of CPU, memory, network, temperature and power readings per interval.' \
        'A missing sensor is an empty cell. TERM or INT prints a last row and ends with status 0.' \
        '' \
        '  --interface IF  count the packets that IF receives and drops' \
        '  --pid PID       measure this process with its threads and descendants' \
        '  --interval S    seconds between rows, at least 0.05 (default 1)' \
        '  --count N       end after N rows (default: go on until a signal)' \
        '  --root DIR      read DIR/proc and DIR/sys' \
        '  --describe      print the board, its sensors and its temperature as JSON, and end'
}

# Files come and go, and bash reports each that it cannot open. To silence every read by itself costs five system calls.
exec {messages}>&2 2>/dev/null
warn() { printf 'gather_stats.bash: %s\n' "$1" >&"$messages"; }
fail() { warn "$1"; exit 2; }

parse_arguments() {
    interface='' pid='' count=0 root='' describe='' interval_us=1000000
    local option value
    while (($#)); do
        option=${1%%=*}
        case $option in
            -h | --help) usage; exit 0 ;;
            --describe) describe=1; shift; continue ;;
            --interface | --pid | --interval | --count | --root) ;;
            *) fail "unknown argument '$1'. See --help." ;;
        esac
        if [[ $1 == *=* ]]; then value=${1#*=}; else shift; value=$1; fi
        [[ $value && $value != --* ]] || fail "$option needs a value. See --help."
        shift
        case $option in
            --interface) interface=$value ;;
            --root) root=${value%/} ;;
            --pid | --count)
                [[ $value =~ ^0*([1-9][0-9]{0,17})$ ]] || fail "$option: '$value' is not a whole number above 0."
                printf -v "${option#--}" %s "${BASH_REMATCH[1]}"
                ;;
            --interval)
                interval_us=0
                [[ $value =~ ^([0-9]{1,6}\.?|[0-9]{0,6}\.[0-9]+)$ ]] && printf -v interval_us %.0f "${value}e6"
                ((interval_us >= 50000)) || fail "--interval: '$value' is not a number of seconds from 0.05 to 999999."
                ;;
        esac
    done
    [[ -d $root/proc || -d $root/sys ]] || fail "--root: '$root' holds neither proc nor sys."
    if [[ $interface && ! -d $root/sys/class/net/$interface/statistics ]]; then
        local names=("$root"/sys/class/net/*)
        fail "--interface: there is no '$interface'. This device has: ${names[*]##*/}."
    fi
}

# Sets `value` to the first line of file $1; fails if there is none.
read_line() {
    value=''
    read -r value <"$1"
    [[ $value ]]
}

read_number() {
    value=''
    read -r value <"$1"
    [[ $value == *[0-9] && ${value#-} != *[!0-9]* ]]
}

declare -A silent_until_us

# Sets `value` to what a program prints within 2 s. One that takes longer is killed, and not asked for a minute.
# timeout(1) would wait for it, and a program that is stuck in the kernel outlives even KILL.
ask() {
    local answer child status
    value=''
    ((now_us >= ${silent_until_us[$1]:-0})) || return
    exec {answer}< <(exec "$@" </dev/null {messages}>&-)
    child=$!
    read -r -d '' -t 2 -u "$answer" value
    status=$? value=${value%$'\n'}
    exec {answer}<&-
    ((status > 128)) || return 0
    kill -KILL "$child"
    value='' silent_until_us[$1]=$((now_us + 60000000))
    warn "'$*' gave no answer within 2 s, so its readings are missing."
    return 1
}

# ---- Time

start_clock() {
    # A pipe that stays open: `read -t` on it sleeps without a process, and a signal handler wakes it by writing.
    exec {alarm}<> <(:)
    if [[ ! $EPOCHREALTIME ]]; then
        exec {stopwatch}<> <(:)
        printf -v shell_started '%(%s)T' -2
    fi
}

# Sets `wall_us`, `elapsed_us` since the previous call, and `now_us`, which never steps.
read_clock() {
    local last_wall=$wall_us seconds step
    if [[ $stopwatch ]]; then read_stopwatch; else wall_us=${EPOCHREALTIME/./}; fi
    read -r seconds _ </proc/uptime
    # A board without a battery sets its clock some time after booting; uptime does not follow.
    ((step = 10#${seconds/./} * 10000 - uptime_us, uptime_us += step, elapsed_us = wall_us - last_wall,
        (elapsed_us < 0 || (elapsed_us - step) / 250000) && (elapsed_us = step),
        elapsed_us < 1000 && (elapsed_us = 1000), now_us += elapsed_us))
}

# Bash 4.4 has no EPOCHREALTIME, and /proc/uptime is too coarse for short intervals. In POSIX mode a bare `time` prints
# the age of the shell to the millisecond.
read_stopwatch() {
    local TIMEFORMAT=%3R seconds
    set -o posix
    {
        time
    } 2>&"$stopwatch"
    set +o posix
    read -r -u "$stopwatch" seconds
    wall_us=$((shell_started * 1000000 + 10#${seconds/./} * 1000))
}

# ---- CPU and memory

totals=() idles=() softirqs=() # By 1 and the core's number, so that 1 alone is the whole device.

sample_cpu() {
    local lines line core known total idle softirq busy busiest=-1
    busy_ticks=0
    mapfile -t lines <"$root/proc/stat" || return
    for line in "${lines[@]}"; do
        [[ $line == cpu* ]] || break
        # shellcheck disable=SC2086 # name user nice system idle iowait irq softirq steal; guests are part of user
        set -- $line
        ((core = 1${1#cpu}, known = totals[core], total = $2 + $3 + $4 + $5 + $6 + $7 + $8 + ${9:-0} - known,
            idle = $5 + $6 - idles[core], softirq = $8 - softirqs[core],
            totals[core] = known + total, idles[core] = $5 + $6, softirqs[core] = $8, known && total > 0)) || core=0
        # proc(5): iowait can go backwards.
        if [[ $core == 1 ]]; then
            ((busy_ticks = idle < 0 ? total : total - idle, sys_cpu_pct = 100000 * busy_ticks / total,
                iowait_pct = $6 > iowait ? 100000 * ($6 - iowait) / total : 0, softirq_pct = 100000 * softirq / total))
        else
            ((core && (busy = idle < 0 ? 100000 : 100000 * (total - idle) / total) > busiest &&
                (busiest_core_pct = busiest = busy, busiest_core_softirq_pct = 100000 * softirq / total)))
        fi
        [[ $1 == cpu ]] && iowait=$6
    done
}

sample_memory() {
    local text
    read -r -N 128 text <"$root/proc/meminfo"
    # shellcheck disable=SC2086 # MemTotal: N kB MemFree: N kB MemAvailable: N kB
    set -- $text
    [[ $1 == MemTotal: ]] && memory_kb=$2 && [[ $7 == MemAvailable: ]] &&
        (($2 && (mem_available_mb = $8 * 1000 / 1024, mem_available_pct = $8 * 100000 / $2)))
}

# ---- The watched process and its descendants
#
# When a parent waits for a child, the kernel adds the child's whole CPU time to the parent's `reaped` time. That
# catches children too short-lived to be seen. What was already counted of a child is `owed` by its parent, and is
# taken off again.

tree=() # Parents come before their children. The other arrays are indexed by process id.
started=() parent=() own=() reaped=() owed=() strangers=()

# Sets the `stat_` variables from /proc/$1/stat; fails if the process is gone.
read_stat() {
    local lines text
    mapfile -t lines <"$root/proc/$1/stat" && [[ ${lines[0]} ]] || return
    # The name may hold spaces, parentheses and newlines. One ## would cut it off too, but in quadratic time.
    text=${lines[-1]#*) }
    while [[ $text == *') '* ]]; do text=${text#*) }; done
    # shellcheck disable=SC2086
    set -- $text
    [[ $# -ge 22 && $1 != X ]] || return
    stat_state=$1 stat_parent=$2 stat_own=$((${12} + ${13})) stat_reaped=$((${14} + ${15})) stat_threads=${18}
    stat_started=${20} stat_pages=${22}
}

adopt() {
    [[ ${started[$1]} || $1 == "$$" ]] && return
    read_stat "$1" || return
    tree+=("$1")
    started[$1]=$stat_started parent[$1]=$stat_parent own[$1]=0 reaped[$1]=0 owed[$1]=0
}

find_process() {
    local key size
    while read -r key size _; do
        [[ $key == KernelPageSize: ]] && break
    done </proc/self/smaps
    page_kb=${size:-4}
    [[ -e $root/proc/$pid/task/$pid/children ]] && kernel_lists_children=1
    # Not an error: a quick workload can end while the sampler starts.
    adopt "$pid" || warn "--pid: there is no process $pid, so its cells stay empty."
}

adopt_listed_children() {
    local index file children child
    for ((index = 0; index < ${#tree[@]}; index++)); do
        for file in "$root/proc/${tree[index]}"/task/*/children; do
            children=()
            read -r -a children <"$file"
            for child in "${children[@]}"; do adopt "$child"; done
        done
    done
}

# For kernels without CONFIG_PROC_CHILDREN. Each process is read once, when it first appears.
adopt_scanned_children() {
    local path process present=() parent_of=() size=0
    for path in "$root"/proc/[1-9]*; do
        process=${path##*/}
        present[process]=1
        [[ ${strangers[process]} ]] || { read_stat "$process" && parent_of[process]=$stat_parent; }
    done
    strangers=()
    for process in "${!present[@]}"; do strangers[process]=1; done
    while ((size < ${#tree[@]})); do
        size=${#tree[@]}
        for process in "${!parent_of[@]}"; do
            [[ ${started[${parent_of[process]}]} ]] && adopt "$process"
        done
    done
}

adopt_children() {
    # /proc/loadavg ends in the newest process id. Look twice after it changes: a child is numbered before it is listed.
    read_line "$root/proc/loadavg" && [[ ${value##* } == "$newest_pid" ]] || looks_left=2
    newest_pid=${value##* }
    ((looks_left > 0 && looks_left--)) || return
    if [[ $kernel_lists_children ]]; then adopt_listed_children; else adopt_scanned_children; fi
}

# Hands what was counted of ended process $1 to its parent. Children must come first.
settle_ended() {
    local counted=$((own[$1] + reaped[$1] + owed[$1])) heir=${parent[$1]} rest
    if (($1 != pid)); then
        [[ ${started[heir]} ]] && ((owed[heir] += counted))
    elif [[ $outer_reaped ]] && read_stat "$heir"; then
        # Only its parent knows what the watched process used after the previous row. More than the whole device used,
        # give or take rounding, means that the parent has waited for some other child as well.
        ((rest = stat_reaped - outer_reaped - counted, rest > 0 && rest <= busy_ticks + 4 && (ticks += rest)))
    fi
    unset "started[$1]" "parent[$1]" "own[$1]" "reaped[$1]" "owed[$1]"
}

sample_process() {
    local process living=() ended=() reaped_now=() ticks=0 pages=0 running='' gained repaid outer=''
    [[ ${started[pid]} ]] && read_stat "${parent[pid]}" && outer=$stat_reaped
    adopt_children
    for process in "${tree[@]}"; do
        if read_stat "$process" && [[ $stat_started == "${started[process]}" ]]; then
            ((ticks += stat_own - own[process], pages += stat_pages))
            living+=("$process") own[process]=$stat_own reaped_now[process]=$stat_reaped parent[process]=$stat_parent
            [[ $stat_state == Z && $stat_threads -le 1 ]] || running=1
        else
            ended=("$process" "${ended[@]}")
        fi
    done
    for process in "${ended[@]}"; do settle_ended "$process"; done
    for process in "${living[@]}"; do
        (((gained = reaped_now[process] - reaped[process]) &&
            (repaid = gained < owed[process] ? gained : owed[process],
            ticks += gained - repaid, owed[process] -= repaid, reaped[process] += gained)))
    done
    tree=("${living[@]}") outer_reaped=$outer
    ((pid_cpu_s = ticks * 10, pid_cpu_pct = ticks * 1000000000 / elapsed_us))
    [[ $running ]] || { tree=(); return; }
    ((pid_rss_mb = pages * page_kb * 1000 / 1024, memory_kb && (pid_mem_pct = pages * page_kb * 100000 / memory_kb)))
}

# ---- Network

declare -A counter_before

# Chooses the counters whose sum holds each lost packet once.
find_nic() {
    statistics=$root/sys/class/net/$interface/statistics
    local overflow=(rx_missed_errors) name wanted=''
    if cd -P -- "$root/sys/class/net/$interface/device/driver"; then
        driver=${PWD##*/}
        cd -- "$OLDPWD" || exit
    fi
    case $driver in
        igb) overflow=(rx_fifo_errors) ;; # It already includes rx_missed_errors.
        macb) overflow=(rx_over_errors rx_fifo_errors) ;;
        lan78xx) wanted='RX Dropped Frames' ;;
        eqos) wanted=mmc_rx_fifo_overflow ;;
        nvethernet) wanted=mmc_rx_fifo_overflow overflow=(rx_fifo_errors) ;; # sysfs refreshes only on bad frames.
        r8168) wanted=rx_missed short_counter=rx_missed ;;
        r8169) short_counter=rx_missed_errors ;;
    esac
    if [[ $wanted ]] && read_ethtool "$wanted"; then
        ethtool_counter=$wanted overflow=()
    elif [[ $wanted ]]; then
        warn "$interface: 'ethtool -S' gave no '$wanted', so nic_drops may miss overflows. Install ethtool."
        short_counter=''
    fi
    for name in rx_dropped "${overflow[@]}"; do
        read_number "$statistics/$name" && drop_counters+=("$name")
    done
}

read_ethtool() {
    local pattern=$'\n'" *$1: *([0-9]+)"
    ask ethtool -S "$interface" && [[ $value =~ $pattern ]] && value=${BASH_REMATCH[1]}
}

# Sets `delta` to the growth of counter $1, which now reads `value`.
advance() {
    delta=$((value - ${counter_before[$1]:-$value})) counter_before[$1]=$value
    [[ $delta != -* && $1 != "$short_counter" ]] || unwrap "$1"
}

# A function of its own, since bash copies a function's whole body at each call.
unwrap() {
    local before=$((value - delta)) most_per_second=15000000 # 10 Gbit/s
    [[ $1 == rx_bytes ]] && most_per_second=1250000000
    if [[ $1 == "$short_counter" ]]; then
        delta=$(((nic_reset ? value : delta) & 0xffff))
    else
        # A 32-bit wrap, if the traffic that it implies is possible. Drivers refresh counters up to 2 s late.
        ((delta += 1 << 32))
        ((!nic_reset && before < 1 << 32 && delta < 1 << 31 && delta <= most_per_second * (elapsed_us / 1000000 + 3))) && return
        delta=$value
        [[ $1 == rx_packets ]] && nic_reset=1
    fi
}

sample_nic() {
    local name
    nic_reset=0
    for name in rx_packets rx_bytes "${drop_counters[@]}"; do
        read_number "$statistics/$name" || continue
        advance "$name"
        # shellcheck disable=SC2017 # In two parts, or a long interval would overflow.
        case $name in
            rx_packets) ((rx_packets = delta,
                rx_pps = delta * 1000000 / elapsed_us * 1000 + delta * 1000000 % elapsed_us * 1000 / elapsed_us)) ;;
            rx_bytes) rx_bytes=$delta rx_mbps=$((delta * 8000 / elapsed_us)) ;;
            *) ((nic_drops += delta + unreported_drops, unreported_drops = 0)) ;;
        esac
    done
    if [[ $ethtool_counter ]] && read_ethtool "$ethtool_counter"; then
        advance "$ethtool_counter"
        ((nic_drops += delta + unreported_drops, unreported_drops = 0))
    fi
}

# Realtek's 16-bit counter wraps in 44 ms at a gigabit, so this is called every 40 ms between rows. Reading it can
# cost a process. While the rate received keeps within a factor of two, fewer are dropped than twice those received.
glance_at_short_counter() {
    local before=$glance_gain
    read_number "$statistics/rx_packets" || return
    glance_gain=$((value - glance_packets)) glance_packets=$value
    ((dropping || ++glances >= 5 || value - looked_packets > 10000)) ||
        ((glance_gain > 2 * before + 100 || before > 2 * glance_gain + 100)) || return
    ((value >= counter_before[rx_packets])) || return # A reset is left to the next row.
    looked_packets=$value glances=0 nic_reset=0
    if [[ $ethtool_counter ]]; then read_ethtool "$short_counter"; else read_number "$statistics/$short_counter"; fi || return
    advance "$short_counter"
    ((unreported_drops += delta, dropping = delta > 0))
}

# ---- The board

find_board() {
    local entries=()
    read -r -d '' model <"$root/proc/device-tree/model"
    mapfile -t -d '' entries <"$root/proc/device-tree/compatible"
    # Some Orin Nano trees carry the Orin NX model string, so go by the compatible list.
    case " ${entries[*]} " in
        *' raspberrypi,3-model-b-plus '*) board=pi3b+ ;;
        *' raspberrypi,4-model-b '*) board=pi4 ;;
        *' raspberrypi,5-model-b '*) board=pi5 ;;
        *' raspberrypi,'*) board=pi ;;
        *' nvidia,jetson-nano '* | *p3448-*) board=jetson-nano ;;
        *' nvidia,tegra210 '*) board=jetson-tx1 ;;
        *' nvidia,tegra186 '*) board=jetson-tx2 ;;
        *p3668-*) board=jetson-xavier-nx ;;
        *' nvidia,tegra194 '*) board=jetson-agx-xavier ;;
        *p3767-000[345]*) board=jetson-orin-nano ;;
        *p3767-*) board=jetson-orin-nx ;;
        *' nvidia,tegra234 '*) board=jetson-agx-orin ;;
        *) board=generic ;;
    esac
}

# Zones are chosen by type: their numbers vary, and PMIC-Die is a constant.
find_temperature() {
    local pattern zone
    for pattern in '*cpu*' x86_pkg_temp 'soc[-_]thermal' 'tj-therm*'; do
        for zone in "$root"/sys/class/thermal/thermal_zone*; do
            # shellcheck disable=SC2053 # The pattern is meant as one.
            read_line "$zone/type" && [[ ${value,,} == $pattern ]] && zones+=("$zone/temp") zone_types+=("$value")
        done
        ((${#zones[@]})) && return
    done
}

sample_temperature() {
    local zone
    for zone in "${zones[@]}"; do
        # A zone that is offline fails to read, or reads -256000.
        read_number "$zone" && ((value > ${temp_c:--100000} && (temp_c = value)))
    done
}

declare -A rail_power rail_volts rail_amps

find_rails() {
    local drivers=$root/sys/bus/i2c/drivers file channel names name
    for file in "$drivers"/ina3221x/*/iio:device*/rail_name_[0-2]; do
        read_line "$file" && rail_power[$value]=${file%/*}/in_power${file: -1}_input
    done
    for file in "$drivers"/ina3221/*/hwmon/hwmon*/in[1-3]_label; do
        channel=${file: -7:1}
        read_line "$file" || continue
        rail_volts[$value]=${file%/*}/in${channel}_input rail_amps[$value]=${file%/*}/curr${channel}_input
    done
    # Rails overlap: an input rail holds all others, and AGX Orin's three hold its fourth.
    for names in VDD_IN POM_5V_IN 'GPU CPU SOC CV VDDRQ SYS5V' 'VDD_GPU_SOC VDD_CPU_CV VIN_SYS_5V0'; do
        # shellcheck disable=SC2086,SC2206
        read_rails $names && total_rails=($names) && break
    done
    for name in VDD_CPU VDD_SYS_CPU POM_5V_CPU CPU VDD_CPU_CV; do
        read_rails $name && cpu_rails=("$name") && break
    done
}

# Sets `milliwatts` to the sum of the named rails; fails unless every one can be read.
read_rails() {
    local name millivolts
    milliwatts=0
    for name; do
        if [[ ${rail_power[$name]} ]]; then
            read_number "${rail_power[$name]}" || return
        else
            read_number "${rail_volts[$name]}" && millivolts=$value && read_number "${rail_amps[$name]}" || return
            value=$((millivolts * value / 1000))
        fi
        milliwatts=$((milliwatts + value))
    done
    (($#))
}

find_clocks_and_alarms() {
    local folder file known
    for folder in "$root"/sys/devices/system/cpu/cpu[0-9]*/cpufreq; do
        for known in "${clocks[@]}"; do [[ ${known%/*} -ef $folder ]] && continue 2; done
        # cpuinfo_cur_freq is what the hardware runs at, but only root may read it.
        for file in "$folder"/{cpuinfo,scaling}_cur_freq; do
            read_number "$file" && clocks+=("$file") && break
        done
    done
    for file in "$root"/sys/devices/{,platform/,platform/bus@0/}{gpu.0,*.gpu}/load; do
        [[ -e $file ]] && gpu_load=$file && break
    done
    for folder in "$root"/sys/class/hwmon/hwmon*; do
        read_line "$folder/name"
        case $value in
            rpi_volt) voltage_alarm=$folder/in0_lcrit_alarm ;;
            soctherm_oc) overcurrent_counters=("$folder"/oc[1-3]_event_cnt) ;;
        esac
    done
    for folder in "$root"/sys/class/thermal/cooling_device*; do
        # Those that slow a processor down; a fan does not.
        read_line "$folder/type" && [[ $value == *cpufreq* || $value == [cg]pu-balanced ]] && brakes+=("$folder/cur_state")
    done
}

sample_board() {
    local file sum=0 found=0
    sample_temperature
    [[ ${total_rails[0]} ]] && read_rails "${total_rails[@]}" && power_w=$milliwatts
    [[ ${cpu_rails[0]} ]] && read_rails "${cpu_rails[@]}" && cpu_power_w=$milliwatts
    for file in "${clocks[@]}"; do read_number "$file" && ((sum += value, cpu_mhz = sum / ++found)); done
    [[ $gpu_load ]] && read_number "$gpu_load" && gpu_pct=$((value * 100))
    for file in "${brakes[@]}"; do read_number "$file" && ((throttled |= value != 0)); done
    for file in "${overcurrent_counters[@]}"; do
        read_number "$file" || continue
        ((throttled |= value != ${counter_before[$file]:-$value}))
        counter_before[$file]=$value
    done
    [[ $voltage_alarm ]] && read_number "$voltage_alarm" && undervoltage=$((value != 0))
    [[ $firmware ]] && sample_firmware
}

# ---- Raspberry Pi firmware, which throttles without telling the kernel

declare -A firmware_row

find_firmware() {
    [[ $board == pi* ]] || return
    # The file is deprecated and logs a kernel warning, so it is the second choice.
    for firmware in vcgencmd "$root/sys/devices/platform/soc/soc:firmware/get_throttled" ''; do
        read_throttle_bits && break
    done
    [[ $firmware == vcgencmd && $board == pi5 ]] && read_pmic && pmic=1
}

read_throttle_bits() {
    if [[ $firmware == vcgencmd ]]; then ask vcgencmd get_throttled; else read_line "$firmware"; fi
    [[ $value =~ ^(throttled=0x)?([0-9a-fA-F]+)$ ]] && value=$((16#${BASH_REMATCH[2]}))
}

read_pmic() {
    local word name rail sum=0
    local -A milliamps millivolts
    # Lines read `VDD_CORE_A current(7)=0.94657990A` and `VDD_CORE_V volt(15)=0.72097620V`.
    ask vcgencmd pmic_read_adc
    for word in $value; do
        case $word in
            *_[AV]) name=${word%_?} ;;
            current*=[0-9]*A) word=${word#*=}; printf -v "milliamps[$name]" %.0f "${word%A}e3" ;;
            volt*=[0-9]*V) word=${word#*=}; printf -v "millivolts[$name]" %.0f "${word%V}e3" ;;
        esac
    done
    [[ ${milliamps[VDD_CORE]} ]] || return
    for rail in "${!milliamps[@]}"; do sum=$((sum + ${milliamps[$rail]} * ${millivolts[$rail]:-0})); done
    firmware_row[power_w]=$((sum / 1000))
    firmware_row[cpu_power_w]=$((milliamps[VDD_CORE] * millivolts[VDD_CORE] / 1000))
}

# Each question costs a process, so they are asked about once a second and at the end; rows between repeat the answers.
sample_firmware() {
    local name events=0
    if ((now_us >= firmware_due_us || last_row)); then
        firmware_due_us=$((now_us + 900000)) firmware_row=()
        if read_throttle_bits; then
            # Bits 16 to 19 remember bits 0 to 3 since boot: only one that is new belongs to this run.
            events=$(((value & ~${throttle_bits:-$value}) >> 16)) throttle_bits=$value
        fi
        if [[ $firmware == vcgencmd ]] && ask vcgencmd measure_clock arm && [[ $value =~ \)=([0-9]+)$ ]]; then
            firmware_row[cpu_mhz]=$((BASH_REMATCH[1] / 1000))
        fi
        [[ $pmic ]] && read_pmic
    fi
    for name in "${!firmware_row[@]}"; do printf -v "$name" %s "${firmware_row[$name]}"; done
    [[ $throttle_bits ]] || return
    ((events |= throttle_bits, undervoltage |= events & 0x1, throttled |= (events & 0xe) != 0))
}

# ---- Output

# Sets `json` to the arguments as JSON strings with commas between, leaving out empty ones.
quote() {
    local text
    json=''
    for text; do
        text=${text//[![:print:]]/} text=${text//\\/\\\\}
        [[ $text ]] && json+=${json:+, }\"${text//\"/\\\"}\"
    done
}

print_text() { quote "$2"; printf '"%s": %s, ' "$1" "${json:-null}"; }
print_list() { quote "${@:2}"; printf '"%s": [%s], ' "$1" "$json"; }

print_description() {
    local clock=${clocks[0]##*/} alarms=("${brakes[@]}" "${overcurrent_counters[@]}" "$voltage_alarm" "$firmware")
    [[ $firmware == vcgencmd ]] && clock=vcgencmd
    sample_temperature
    printf '{'
    print_text board "$board"
    print_text model "$model"
    print_text driver "$driver"
    print_list drop_counters "${drop_counters[@]}" "${ethtool_counter:+ethtool: $ethtool_counter}"
    print_list temp_sources "${zone_types[@]}"
    print_list power_sources "${total_rails[@]}" "${pmic:+pmic_read_adc}"
    print_list cpu_power_sources "${cpu_rails[@]}" "${pmic:+VDD_CORE}"
    print_list throttle_sources "${alarms[@]#"$root"}"
    print_text clock_source "$clock"
    print_text gpu_source "${gpu_load#"$root"}"
    [[ $temp_c ]] && printf -v temp_c %.3f "${temp_c}e-3"
    printf '"temp_c": %s}\n' "${temp_c:-null}"
}

# The counters come straight after the clock, and the slow sensors last, so that rates divide by the right time.
sample() {
    unset -v "${columns[@]}"
    read_clock
    [[ $interface ]] && sample_nic
    sample_cpu
    sample_memory
    [[ ${tree[0]} ]] && sample_process
    [[ $has_sensors ]] && sample_board
    time=$((wall_us / 1000))
    printf -v interval_s %.6f "${elapsed_us}e-6"
}

# One printf for the whole row, since a loop over the columns would be a tenth of a sample's cost.
define_print_row() {
    local name format='' fractions=''
    for name in "${columns[@]}"; do
        if [[ $as_they_are == *" $name "* ]]; then
            format+=,\$$name
        else
            format+=",\${$name+%.3f}" fractions+=" \${$name+\${$name}e-3}"
        fi
    done
    eval "print_row() { printf \"${format#,}\\n\"$fractions; }"
}

# Sleeps until the next row is due. Rows keep to a grid; after a stall they start a new one instead of catching up.
await_row() {
    local uptime seconds spent_us left_us
    ((row_due_us += interval_us, row_due_us < now_us + interval_us / 2)) && row_due_us=$((now_us + interval_us))
    until ((stopping)); do
        read -r uptime _ </proc/uptime
        spent_us=$((10#${uptime/./} * 10000 - uptime_us)) left_us=$((row_due_us - now_us - spent_us))
        ((left_us > 0)) || return
        # Bash holds back the handler of a signal that comes just as `read` starts, until `read` ends. That is likely
        # only straight after the header, so naps start short and grow to about a second.
        ((nap_us < (${#short_counter} ? 40000 : 1000000) && (nap_us *= 2)))
        printf -v seconds %.6f "$((left_us < nap_us ? left_us : nap_us))e-6"
        read -r -t "$seconds" -u "$alarm" _
        ((left_us > nap_us)) || return
        [[ $short_counter ]] && glance_at_short_counter
    done
}

main() {
    # Nothing may leak in from variables of the same name in the environment.
    driver='' model='' firmware='' pmic='' gpu_load='' voltage_alarm='' ethtool_counter='' short_counter=''
    stopwatch='' throttle_bits='' kernel_lists_children='' newest_pid='' outer_reaped=''
    now_us=0 unreported_drops=0 glance_packets=0 glance_gain=0 looked_packets=0 glances=0 dropping=0
    iowait=0 stopping=0 last_row=0 memory_kb=0 wall_us=0 uptime_us=0 firmware_due_us=0 row_due_us=0 nap_us=5000
    zones=() zone_types=() total_rails=() cpu_rails=() clocks=() brakes=() overcurrent_counters=() drop_counters=()
    unset -v "${columns[@]}"
    parse_arguments "$@"
    find_board
    find_temperature
    find_rails
    find_clocks_and_alarms
    find_firmware
    [[ $interface ]] && find_nic
    [[ $describe ]] && { print_description; exit; }
    has_sensors=${zones[0]}${total_rails[0]}${cpu_rails[0]}${clocks[0]}${brakes[0]}${overcurrent_counters[0]}
    has_sensors+=$gpu_load$voltage_alarm$firmware
    define_print_row
    start_clock
    trap 'stopping=1; echo >&"$alarm"' TERM INT
    [[ $pid ]] && find_process
    sample
    local rows=0 header=${columns[*]}
    printf '%s\n' "${header// /,}"
    until ((last_row)); do
        await_row
        # A signal that comes while a row is being read gets a row of its own, which holds every packet before it.
        last_row=$((stopping || ++rows == count))
        sample
        print_row || exit
    done
    exit 0
}

main "$@"

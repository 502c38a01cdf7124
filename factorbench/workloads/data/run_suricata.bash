#!/bin/bash
# Runs Suricata for one trial, in the folder that takes its files:
#
#   run_suricata.bash COUNT PAD RULE_FILE_OR_FOLDER... -- SURICATA_ARGUMENT...
#
# It loads the first COUNT rules (0 for all). Where there are fewer, it makes up the rest if PAD is 1, and else fails.
# Since logs can be too large to bring back, it leaves summaries of what Suricata had done by SIGTERM, or by the end of
# a capture file: stop.json, counters.json, alerts.txt with the alerts by signature, and said.txt. At SIGUSR1 it writes
# them, makes $FACTORBENCH_JOB/counted, and lets Suricata run on. The next summaries then hold only the later alerts,
# and counters.json has the earlier counters on its first line.
#
#   PORT               the interface, which SIGUSR1 needs
#   SURICATA           the program, where it is not the one on the PATH
#   RULE_DATA          a folder with the rules' data files, which is copied here since Suricata may write to them
#   RULE_SEED          shuffles the rules first; with KEEP_FIRST_FILE=1, those of the first file stay ahead
#   RULE_CHOICE        a file: a line with the first and last number of each range of rules to load, then further rules
#   TIMER, GATE        time_suricata.bash, to run beside Suricata, and its argument
#   RELOAD             once its log matches STARTED, it reloads its rules: `always`, or `if_tight` for the memory limit.
#                      Then this prints "Ready for traffic"
#   MEMORY_LIMIT_MB    Suricata is out of memory above this; `available` is what the sensor can spare
#
# Where watch_index.bash has left a shipper.conf, rsyslog runs beside Suricata.
set -euo pipefail
export LC_ALL=C
# Left to the system, so that a board without swap does not grind to a halt before the kernel acts.
readonly RESERVE_KIB=65536
# It matches nothing, and as a pass rule it comes before all others.
readonly NEW_RULE='pass ip 192.0.2.1 any -> 192.0.2.1 any (ttl:0; priority:1; sid:2100000000;)'

# A made-up rule's first pattern turns up in generated payloads now and then, so that the rule gets inspected.
# Its second is in upper case and never does.
choose_rules() {
    awk -v count="$1" -v pad="$2" -v seed="${RULE_SEED-}" -v keep="${KEEP_FIRST_FILE-}" '
        function word(n, text) {
            for (text = ""; length(text) < 4; n = int(n / 26)) text = text sprintf("%c", 97 + n % 26)
            return text
        }
        # The generator of Park and Miller. rand() differs from one awk to the next.
        function draw(choices) {
            state = state * 48271 % 2147483647
            return state % choices
        }
        BEGIN {
            choice = ENVIRON["RULE_CHOICE"]
            has_choice = choice != "" && (getline ranges <choice) > 0
            for (end = split(ranges, ends); end > 0; end -= 2)
                for (n = ends[end - 1] + 0; n <= ends[end] + 0; n++) chosen[n]
        }
        FNR == 1 { sub(/^\357\273\277/, ""); continued = 0 }
        { sub(/\r$/, "") }
        !continued && /^([ \t\r#]|$)/ { next }
        !continued && count && rules == count && seed == "" { exit }
        { rules += !continued; continued = /\\[ \t]*$/; rule[rules] = rule[rules] $0 "\n" }
        keep && NR == FNR { kept = rules }
        END {
            if (rules < count && !pad) {
                printf("rule_count is %d, and the rule files hold %d rules\n", count, rules) >"/dev/stderr"
                exit 1
            }
            state = seed % 2147483646 + 1
            # A shuffle from the front, so that a larger count has all the rules of a smaller one.
            for (place = 1; place <= rules && (!count || place <= count); place++) {
                pick = place + (seed != "" && place > kept ? draw(rules - place + 1) : 0)
                if (!has_choice || pick in chosen) printf("%s", rule[pick])
                rule[pick] = rule[place]
            }
            while (has_choice && (getline further <choice) > 0) print further
            for (; rules < count; rules++) {
                printf("alert ip any any -> any any (msg:\"filler\"; content:\"%s\"; fast_pattern; ", word(rules * 7919))
                printf("content:\"FILLER%d\"; distance:0; sid:%d;)\n", rules, 1000000000 + rules)
            }
        }' "${@:3}"
}

# Sets `now` to hundredths of a second since boot.
clock() {
    read -r now _ </proc/uptime
    now=$((10#${now/./}))
}

oom_kills() { grep '^oom_kill ' /proc/vmstat || :; }

# Sets `peak_kib` and `threads`, and fails once Suricata has ended.
look() {
    local status='' number='[[:space:]]*([0-9]+)'
    read -r -d '' status 2>/dev/null <"/proc/$suricata/status" || :
    [[ $status =~ VmHWM:$number.*VmRSS:$number.*VmSwap:$number.*Threads:$number ]] || return 1
    local resident=${BASH_REMATCH[1]} with_swap=$((BASH_REMATCH[2] + BASH_REMATCH[3]))
    peak_kib=$((with_swap > resident ? with_swap : resident)) threads=${BASH_REMATCH[4]}
}

is_over_limit() { [[ $limit_kib ]] && ((peak_kib > limit_kib)); }

exec {pause}<> <(:)
guard_memory() {
    ! is_over_limit || kill -KILL "$suricata" || :
    read -r -t 0.05 -u "$pause" || :
}

# Suricata has one thread until its rules are loaded.
watch_loading() {
    local now began
    clock
    began=$now
    while look && ((threads == 1)); do guard_memory; done
    clock
    load_cs=$((now - began))
}

await_log() { # PATTERN; fails once Suricata has ended
    while look; do
        ! grep -qsE -- "$1" factorbench-suricata.log || return 0
        guard_memory
    done
    return 1
}

# Suricata builds a second engine beside the first, so it takes at most twice the memory.
reload_rules() {
    await_log "$STARTED" || return 0
    if [[ $RELOAD == always ]] || ((limit_kib && 2 * peak_kib > limit_kib)); then
        local loading_kib=$peak_kib
        # The engines share patterns that are compiled for the very same rules, which no real update leaves them.
        printf '\n%s\n' "$NEW_RULE" >>rules/factorbench-trial.rules
        when=' at a reload'
        kill -USR2 "$suricata"
        { await_log 'rule reload complete' && look; } || return 0
        if is_over_limit; then
            guard_memory
            return
        fi
        when='' reloaded=", \"reload_kib\": $peak_kib, \"limit_kib\": ${limit_kib:-0}, \"loading_kib\": $loading_kib"
    fi
    echo "Ready for traffic"
}

# The lines of Suricata's log that tell what it runs with, each complaint after its kind, and the first refused rules.
pick_lines() {
    awk '
        function text(level) {
            return match($0, level "(: |> - )") ? substr($0, RSTART + RLENGTH, 300) : ""
        }
        function flush_errors(line) {
            for (line = 1; line <= pending; line++) if (++errors <= 50) print "error", error[line]
            pending = 0
        }
        # The errors just before this one gave the reason.
        /error parsing signature/ {
            sid = match($0, /[(; ]sid: *[0-9]+/) ? substr($0, RSTART + 5, RLENGTH - 5) + 0 : "none"
            if (++refused <= 500) printf("refused %s %s\n", sid == "none" ? sid : sprintf("%.0f", sid), pending ? error[pending] : "")
            pending = 0
            next
        }
        text("Error") { error[++pending] = text("Error"); next }
        { flush_errors() }
        text("Warning") && !/flowbit/ && ++warnings <= 50 { print "warning", text("Warning") }
        /stream(\.reassembly)? "|MPM: .*SPM: |frame_nr=/ { print "config", $0 }
        END { flush_errors() }' factorbench-suricata.log
}

count_alerts() {
    head -c "$alert_bytes" factorbench-alerts.log | tail -c "+$((counted_alert_bytes + 1))" | awk -F ' \\[\\*\\*\\] ' '
        match($2, /^\[[0-9]+:[0-9]+:/) {
            sid = substr($2, 2, RLENGTH - 2)
            sub(/^1:/, "", sid)
            count[sid]++
            message[sid] = substr($2, index($2, "] ") + 2, 120)
        }
        END { for (sid in count) print count[sid], sid, message[sid] }'
}

alert_bytes='' capture_threads=0 worker_threads=0 peak_kib=0 load_cs=0 reloaded='' when=''
counted_alert_bytes=0 counted='' counters='' interrupted=''

end_trial() {
    local thread name
    interrupted=1 capture_threads=0 worker_threads=0
    for thread in "/proc/$suricata/task"/*; do
        read -r name <"$thread/comm"
        [[ $name != RX#* ]] || ((++capture_threads))
        [[ $name != W#* ]] || ((++worker_threads))
    done
    look || :
    alert_bytes=$(wc -c <factorbench-alerts.log)
}

stop() {
    end_trial
    kill -TERM "$suricata"
}

# Sets `counters` to the last whole line of Suricata's statistics.
read_counters() { counters=$(tail -n 2 factorbench-stats.json | grep '}$' | tail -n 1) || :; }

port_packets() { echo $(($(<"/sys/class/net/$PORT/statistics/rx_packets") + $(<"/sys/class/net/$PORT/statistics/tx_packets"))); }

# Suricata's threads hand in their counters every third second, and it logs them every second. They are final once
# they cover every packet that has passed the port, or else after that long.
await_counters() {
    local now deadline pattern='"kernel_packets":([0-9]+)' passed=$(($(port_packets) - port_before))
    clock
    deadline=$((now + 430))
    while read_counters && clock && ((now < deadline)); do
        [[ $counters =~ $pattern ]] && ((BASH_REMATCH[1] >= passed)) && break
        sleep 0.2
    done
    [[ ! $counters =~ $pattern ]] || port_before=$((port_before + passed - BASH_REMATCH[1]))
}

summarise() {
    printf '%s\n' ${counted:+"$counted"} "$counters" >counters.json
    count_alerts >alerts.txt
    pick_lines >said.txt
    printf '{"alerts": %d, "capture_threads": %d, "worker_threads": %d, "peak_kib": %d, "load_cs": %d%s}\n' \
        "$(awk '{ total += $1 } END { printf("%.0f", total) }' alerts.txt)" \
        "$capture_threads" "$worker_threads" "$peak_kib" "$load_cs" "$reloaded" >stop.json
}

count_and_run_on() {
    end_trial
    if is_over_limit; then
        kill -TERM "$suricata"
        return
    fi
    await_counters
    summarise
    counted=$counters counted_alert_bytes=$alert_bytes
    : >"$FACTORBENCH_JOB/counted"
}

count=$1 pad=$2 files=()
shift 2
while [[ $1 != -- ]]; do
    if [[ -d $1 ]]; then files+=("$1"/*.rules); else files+=("$1"); fi
    shift
done
shift
mkdir -p rules
[[ ! ${RULE_DATA-} ]] || cp -R -- "$RULE_DATA"/. .
choose_rules "$count" "$pad" "${files[@]}" >rules/factorbench-trial.rules

case ${MEMORY_LIMIT_MB-} in
'') limit_kib='' ;;
available) limit_kib=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) - RESERVE_KIB)) ;;
*) limit_kib=$((MEMORY_LIMIT_MB * 1024)) ;;
esac
if [[ -e shipper.conf ]]; then
    # The variable keeps its messages out of the system's log from the start.
    RSYSLOG_DFLT_LOG_INTERNAL=1 rsyslogd -n -C -i NONE -f "$PWD/shipper.conf" &>shipper.output &
    echo $! >shipper.pid
    disown
fi
kills_before=$(oom_kills)
(
    # If the kernel has to end a process, it takes this one and not sshd.
    [[ ! $limit_kib ]] || echo 1000 >/proc/self/oom_score_adj
    exec "${SURICATA:-suricata}" -S "$PWD/rules/factorbench-trial.rules" "$@"
) &
suricata=$!
if [[ ${TIMER-} ]]; then
    bash "$TIMER" "$suricata" "$GATE" || kill -KILL "$suricata" &
    timer=$!
fi
[[ ! -e shipper.conf ]] || echo "$suricata" | tee suricata.pid >"$FACTORBENCH_JOB/reader"
trap stop TERM
trap count_and_run_on USR1
# bash would report a kill by quoting this script.
{
    watch_loading
    [[ ! ${RELOAD-} ]] || reload_rules
    port_before=${PORT:+$(port_packets)}
    interrupted=1
    # A trap cuts the wait short.
    while [[ $interrupted ]]; do
        interrupted='' status=0
        wait "$suricata" || status=$?
    done
} 2>/dev/null
if is_over_limit; then
    echo "Suricata ran out of memory$when: it took $((peak_kib / 1024)) MiB, and may have $((limit_kib / 1024))" >&2
    exit $((status ? status : 1))
fi
# Kernels before 4.13 do not count their kills.
if ((status == 128 + 9)) && [[ ! $kills_before || $kills_before != "$(oom_kills)" ]]; then
    echo "Suricata ran out of memory$when: the kernel ended it" >&2
fi
((status == 0)) || exit "$status"
[[ ! ${TIMER-} ]] || wait "$timer"

: "${alert_bytes:=$(wc -c <factorbench-alerts.log)}"
read_counters
summarise

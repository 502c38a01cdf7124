#!/bin/bash
# Runs Suricata for one trial, in the folder that takes its files:
#
#   run_suricata.bash COUNT PAD RULE_FILE_OR_FOLDER... -- SURICATA_ARGUMENT...
#
# It loads the first COUNT rules (0 for all). Where there are fewer, it makes up the rest if PAD is 1, and else fails.
# After SIGTERM it leaves stop.json: what Suricata had done by then, since a log can be too large to bring back.
set -euo pipefail
export LC_ALL=C
readonly MARKER_SID=1900001

# A made-up rule's first pattern turns up in generated payloads now and then, so that the rule gets inspected.
# Its second is in upper case and never does.
choose_rules() {
    awk -v count="$1" -v pad="$2" '
        function word(n, text) {
            for (text = ""; length(text) < 4; n = int(n / 26)) text = text sprintf("%c", 97 + n % 26)
            return text
        }
        { sub(/\r$/, "") }
        !continued && /^[ \t]*(#|$)/ { next }
        !continued && count && rules == count { exit }
        { rules += !continued; continued = /\\[ \t]*$/; print }
        END {
            if (rules < count && !pad) {
                printf("rule_count is %d, and the rule files hold %d rules\n", count, rules) >"/dev/stderr"
                exit 1
            }
            for (; rules < count; rules++) {
                printf("alert ip any any -> any any (msg:\"filler\"; content:\"%s\"; fast_pattern; ", word(rules * 7919))
                printf("content:\"FILLER%d\"; distance:0; sid:%d;)\n", rules, 1000000000 + rules)
            }
        }' "${@:3}"
}

alert_bytes=0 capture_threads=0
# Only autofp has threads that capture and do not inspect. They are called RX#01 and so on.
stop() {
    local thread name
    for thread in "/proc/$suricata/task"/*; do
        read -r name <"$thread/comm"
        [[ $name != RX#* ]] || ((++capture_threads))
    done
    alert_bytes=$(wc -c <factorbench-alerts.log)
    kill -TERM "$suricata"
}

count=$1 pad=$2 files=()
shift 2
while [[ $1 != -- ]]; do
    if [[ -d $1 ]]; then files+=("$1"/*.rules); else files+=("$1"); fi
    shift
done
shift
choose_rules "$count" "$pad" "${files[@]}" >trial.rules

suricata -S trial.rules "$@" &
suricata=$!
trap stop TERM
status=0
wait "$suricata" || status=$?
if ((status == 128 + 15)); then # The trap cut the wait short.
    status=0
    wait "$suricata" || status=$?
fi
((status == 0)) || exit "$status"

head -c "$alert_bytes" factorbench-alerts.log | awk -v marker="[1:$MARKER_SID:" -v threads="$capture_threads" '
    index($0, marker) { marked++ }
    END { printf("{\"alerts\": %d, \"marked\": %d, \"capture_threads\": %d}\n", NR, marked, threads) }' >stop.json

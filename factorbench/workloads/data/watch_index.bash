#!/bin/bash
# Makes a trial's index, watches Suricata's alerts arrive in it, and deletes it. It runs in the trial's folder:
#
#   watch_index.bash URL INDEX INTERFACE DRAIN_CS NOTE
#
# NOTE is a file that names the index until it is deleted, in case the sensor dies first. If it is empty, the index stays.
# The last line of output is a JSON object. Status 3 is a fault of the index, and 4 one that the shipper may have caused.
set -uo pipefail
export LC_ALL=C
readonly url=$1 index=$2 interface=$3 drain_cs=$4 note=$5
readonly LOG=factorbench-alerts.json POLL_CS=50 REFRESH_CS=150
# Fewer packets than this between two looks are a link's own chatter.
readonly CHATTER=10
readonly LAYOUT='{"settings": {"refresh_interval": "1s"},
    "mappings": {"dynamic": false, "properties": {"timestamp": {"type": "date"}}}}'

fail() { # STATUS WORDS...
    local words=${*:2}
    echo "${words//[$'\r\n']/ }" >&2
    exit "$1"
}

# Sets `now` to hundredths of a second since boot.
clock() {
    read -r now _ </proc/uptime
    now=$((10#${now/./}))
}

request() { # METHOD PATH [BODY]
    curl --disable --config index.curl --silent --show-error --globoff --max-time 10 --write-out ' %{http_code}' \
        --request "$1" --header 'Content-Type: application/json' ${3:+--data "$3"} "$url/$2" 2>&1
}

ask() { # PURPOSE METHOD PATH [BODY]; sets `answer`
    local status
    answer=$(request "${@:2}") || fail 3 "is down: ${answer%%$'\n'*}"
    status=${answer##* } answer=${answer% *}
    [[ $status == 2?? ]] || fail 3 "refused to $1 (HTTP $status): ${answer:0:300}"
}

# A process id may be used again, but not by a program in this folder.
signal() { # SIGNAL suricata|shipper
    local pid
    read -r pid 2>/dev/null <"$2.pid"
    [[ /proc/${pid:-none}/cwd -ef . ]] && kill "-$1" "$pid"
}

delete_index() {
    local made
    [[ -s $note ]] && read -r made <"$note" || return 0
    [[ $(request DELETE "$made") =~ \ (200|404)$ ]] && rm -- "$note"
}

# The shipper ends first, since one more batch would make the index again.
clean_up() {
    signal KILL shipper
    signal CONT suricata
    delete_index
}

# Before 8.2206, as on JetPack 4 to 6 and Debian 11, rsyslog gives every alert a type. Newer servers take none.
suit_old_shipper() {
    [[ $(rsyslogd -v) =~ \ 8\.([0-9]+)\. ]] && ((BASH_REMATCH[1] < 2206)) || return 0
    local version=8.${BASH_REMATCH[1]} typed="{\"delete\": {\"_index\": \"$index\", \"_type\": \"_doc\", \"_id\": \"none\"}}"
    [[ $(request POST _bulk "$typed"$'\n') != *' 400' ]] ||
        fail 3 "takes no document types, and the sensor's rsyslog $version always sends one. Install rsyslog 8.2206" \
            "or later, or use Elasticsearch 7 or OpenSearch 1"
    sed -i 's/ searchType="" / searchType="_doc" /' shipper.conf
}

try_shipper() {
    local said
    said=$(RSYSLOG_DFLT_LOG_INTERNAL=1 rsyslogd -N1 -f "$PWD/shipper.conf" 2>&1) && return
    if grep -qsx 'rsyslogd (enforce)' "${FACTORBENCH_SYSROOT-}/sys/kernel/security/apparmor/profiles"; then
        fail 3 "cannot be fed, since AppArmor keeps rsyslogd from the trial's files. On the sensor, put the line" \
            "'${PWD%/*}/** rwk,' in /etc/apparmor.d/rsyslog.d/factorbench, and restart rsyslog"
    fi
    said=$(grep -v 'config validation run' <<<"$said")
    fail 3 "cannot be fed, since the sensor's rsyslogd refuses the shipper's settings: ${said:0:300}"
}

check_shipper() {
    local said
    [[ ! -s $LOG ]] || signal 0 shipper || fail 4 "lost its shipper: rsyslogd ended. $(head -n 1 shipper.output)"
    [[ -s shipper.refused || -s shipper.complaints ]] || return 0
    ask "count the alerts" GET "$index/_count"
    said=$(grep -hsoE '"(reason|error|message)": *"[^"]*"' shipper.refused || grep -so 'omelasticsearch: .*' shipper.complaints)
    said=${said%%$'\n'*}
    fail 4 "refused a batch: ${said:0:300}"
}

# Alerts that are new since the last count are taken to have become searchable halfway between the two.
count() {
    ask "count the alerts" GET "$index/_count"
    [[ $answer =~ \"count\":\ *([0-9]+) ]] || fail 3 "gave no count: ${answer:0:300}"
    clock
    ((searchable_cs += (BASH_REMATCH[1] - indexed) * ((counted + now) / 2 - began), indexed = BASH_REMATCH[1]))
    counted=$now
}

# A backlog is not capacity. The shipper is paused DRAIN_CS after the last packet and alert, and not when the control
# host comes back, which may be much later.
look() {
    local before=$packets
    read -r -t 0.1 -u "$pause"
    clock
    read -r packets <"/sys/class/net/$interface/statistics/rx_packets"
    if [[ ! -s $LOG ]]; then
        counted=$now
    elif [[ $LOG -nt looked ]] || { [[ ! $over ]] && ((packets - before >= CHATTER)); }; then
        [[ ! $paused ]] || signal CONT shipper
        : >looked
        active=$now paused=''
    elif [[ ! $paused ]] && ((now - active >= drain_cs)); then
        signal STOP shipper
        paused=$now
    fi
    check_shipper
    ((now - counted < POLL_CS)) || count
}

exec {pause}<> <(:)
delete_index
# This fails for an index that exists, so no other than our own is ever written to or deleted.
ask "make $index" PUT "$index" "$LAYOUT"
[[ ! $note ]] || echo "$index" >"$note"
trap clean_up EXIT
: >"$LOG"
suit_old_shipper
try_shipper
began_ms=$(date +%s%3N)
clock
began=$now counted=$now active=$now packets=0 indexed=0 searchable_cs=0 paused='' over=''
echo "Made the index $index"

until [[ -e $FACTORBENCH_JOB/drained ]]; do look; done
over=1
# An overloaded Suricata would log on.
signal STOP suricata
logged=$(wc -l <"$LOG")
until ((indexed >= logged)) || { [[ $paused ]] && ((now - paused >= REFRESH_CS)); }; do look; done
signal STOP shipper
ask refresh POST "$index/_refresh"
count
check_shipper
ask search POST "$index/_search" '{"size": 0, "aggs": {"captured": {"avg": {"field": "timestamp"}}}}'
printf '{"logged": %d, "indexed": %d, "began_ms": %d, "searchable_cs": %d, "search": %s}\n' \
    "$(wc -l <"$LOG")" "$indexed" "$began_ms" "$searchable_cs" "${answer//[$'\r\n']/}"
signal KILL shipper
[[ ! $note ]] || { ask "delete $index" DELETE "$index" && rm -- "$note"; }

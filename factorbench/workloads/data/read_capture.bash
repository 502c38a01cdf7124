#!/bin/bash
# Runs Suricata over a capture file, and sums up its log in amounts.txt, a JSON list to a line:
#
#   read_capture.bash PACKETS COMMAND...
#
#   ["alert", SID, PACKET, COUNT]   its alerts around that packet, in 256 stretches of the capture
#   ["stream_bytes", N]             the bytes of TCP flows that lie within the reassembly depth
#   ["file_bytes", N]               the bytes of bodies and files that it kept for inspection
#   ["logged_lines", N]             the lines in the configuration's own logs
set -euo pipefail
export LC_ALL=C

stretch=$((($1 + 255) / 256))
"${@:2}"
depth=$(sed -n 's/.*stream.reassembly "depth": \([0-9]*\).*/\1/p' said.txt)

awk -v packets="$1" -v stretch="$stretch" -v depth="${depth:-0}" '
    function number(key) {
        return match($0, "\"" key "\":[0-9]+") ? substr($0, RSTART + length(key) + 3, RLENGTH - length(key) - 3) + 0 : 0
    }
    function within_depth(bytes) { return depth && bytes > depth ? depth : bytes }
    /"event_type":"alert"/ {
        # An alert that the end of a flow raised has no packet.
        packet = number("pcap_cnt") ? number("pcap_cnt") : packets
        sid = (number("gid") == 1 ? "" : number("gid") ":") number("signature_id")
        alerts[sprintf("\"%s\", %d", sid, int((packet - 1) / stretch) * stretch + (stretch + 1) / 2)]++
    }
    /"event_type":"fileinfo"/ {
        $0 = substr($0, index($0, "\"fileinfo\":"))
        file_bytes += number("size")
    }
    /"event_type":"flow"/ && /"proto":"TCP"/ {
        stream_bytes += within_depth(number("bytes_toserver")) + within_depth(number("bytes_toclient"))
    }
    END {
        for (place in alerts) printf("[\"alert\", %s, %d]\n", place, alerts[place])
        printf("[\"stream_bytes\", %.0f]\n[\"file_bytes\", %.0f]\n", stream_bytes, file_bytes)
    }' factorbench-seen.json >amounts.txt

# Statistics are written by the clock, and say nothing of the traffic.
lines=$(find . -maxdepth 1 -type f \( -name '*.json' -o -name '*.log' \) ! -name 'factorbench-*' ! -name 'stop.json' \
    ! -name 'stats*' -exec cat {} + | grep -acv '"event_type":"stats"') || :
echo "[\"logged_lines\", $lines]" >>amounts.txt

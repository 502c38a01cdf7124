#!/bin/bash
# Stands in for systemd, which a network namespace lacks, with one unit that runs the real Suricata from $UNIT_FOLDER.
set -u
command=("$(command -v suricata)" -D --af-packet -c "$UNIT_FOLDER/suricata.yaml" --pidfile "$UNIT_FOLDER/pid")
pid=$(cat "$UNIT_FOLDER/pid" 2>/dev/null)
[[ $pid && $(cat "/proc/$pid/comm" 2>/dev/null) == Suricata-Main && -e /proc/$pid/exe ]] || pid=0

stop() {
    ((pid)) || return 0
    echo stop >>"$UNIT_FOLDER/calls"
    kill "$pid"
    while [[ -e /proc/$pid/exe ]]; do sleep 0.05; done
    pid=0
}

start() {
    ((pid == 0)) || return 0
    echo start >>"$UNIT_FOLDER/calls"
    rm -f "$UNIT_FOLDER/pid"
    # As under systemd, it inherits none of the caller's files.
    python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], start_new_session=True))' \
        "${command[@]}" </dev/null &>"$UNIT_FOLDER/started"
}

case $1 in
is-active) if ((pid)); then echo active; else echo inactive && exit 3; fi ;;
stop) stop ;;
start) start ;;
restart) stop && start ;;
show)
    [[ ${*: -1} == suricata?(.service) ]] || { echo LoadState=not-found && exit; }
    properties="Id=suricata.service
LoadState=loaded
MainPID=$pid
ExecStart={ path=${command[0]} ; argv[]=${command[*]} ; ignore_errors=no }"
    grep -E "^($(grep -oE '[A-Z][A-Za-z]+' <<<"$*" | paste -sd '|'))=" <<<"$properties"
    ;;
esac

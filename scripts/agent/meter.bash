# shellcheck shell=bash
# Polls the user's meter. Its host is only read, so it is not leased: the polling ends when its folder goes.

report_time() { put time "$(date +%s.%N)"; }

poll_meter() { # FOLDER SECONDS COMMAND
    local line
    while :; do
        while read -r line || [[ $line ]]; do
            echo "$(date +%s.%N) ${line:0:4096}"
        done < <(shell_command "$3" </dev/null 2>"$1/stderr.new")
        mv -f -- "$1/stderr.new" "$1/stderr"
        nap "$2"
    done >"$1/readings"
}

supervise_meter() { # FOLDER DEADLINE SECONDS COMMAND
    local end=$((SECONDS + $2))
    set -m
    poll_meter "$1" "$3" "$4" &
    while [[ -d $1 ]] && ((SECONDS < end)); do nap 0.1; done
    # TERM first, so that a command that holds a serial port can close it.
    kill -TERM -- "-$!"
    await 2 group_is_gone "$!" || kill -KILL -- "-$!"
    rm -rf -- "$1"
}

meter_has_answered() { [[ -s $1/readings || -e $1/stderr ]]; }

start_meter() { # DEADLINE SECONDS COMMAND
    local folder
    folder=$(mktemp -d -t factorbench-meter.XXXXXXXX) || fail disk "cannot make a temporary folder"
    set -m
    supervise_meter "$folder" "$@" </dev/null &>/dev/null &
    set +m
    put folder "$folder"
    await 10 meter_has_answered "$folder"
}

end_meter() { # FOLDER
    put_file meter.stdout "$1/readings" $((32 << 20))
    put_file meter.stderr "$1/stderr"
    rm -rf -- "$1"
    report_time
}

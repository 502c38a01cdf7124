# shellcheck shell=bash
# Who holds a seat, and giving it up.
# shellcheck disable=SC2034,SC2154  # The agent's files share their variables.

renew() { # OWNER LEASE_SECONDS
    local now
    printf -v now '%(%s)T' -1
    # Written over, not emptied first: another run may be reading it.
    printf '%s\n' "$((now + $2))" 1<>"$seat/expires"
    owner=$1
    mark_process "$seat/request" "$BASHPID"
    boot_id
}

# Makes the seat's folder and locks it, on the descriptor in `guard`.
lock_seat() {
    local try
    # Whoever leaves a seat removes its folder, maybe while this waits for it.
    for try in 1 2 3; do
        { mkdir -p -- "$seat" && exec {guard}<"$seat"; } || continue
        flock "$guard"
        [[ $seat -ef /proc/self/fd/$guard ]] && return
        exec {guard}<&-
    done 2>/dev/null
    fail disk "cannot make the folder $seat: its disk is full or read-only"
}

# Takes the seat if it is free, ours already, past its lease, or held by STALE_OWNER. Otherwise reports the holder.
claim() { # SEAT OWNER LEASE_SECONDS STALE_OWNER
    local holder='' expires=0 guard pid
    seat=$1
    lock_seat
    [[ -O ${seat%/*} && -O $seat && ! $(find -H "${seat%/*}" "$seat" -maxdepth 0 -perm /022) ]] ||
        fail setting "others can write to ${seat%/*}, so nothing in it can be trusted. Remove it, or mend its owner and mode"
    [[ -e $seat/owner ]] && read -r holder <"$seat/owner"
    [[ -e $seat/expires ]] && read -r expires <"$seat/expires"
    if [[ $holder && $holder != "$2" && $holder != "$4" ]] && (($(printf '%(%s)T' -1) < expires)); then
        put holder "$holder"
        exit
    fi
    if [[ $holder != "$2" ]]; then
        # The last request of a killed run may still be at work.
        rm -f -- "$seat/owner"
        marked_process "$seat/request" && kill -KILL "$pid"
        # Nothing is written before this, since that run may have filled the disk.
        put_back
    fi
    # Synced, so that the seat is still ours after a crash of the device.
    if ! { renew "$2" "$3" && printf '%s\n' "$2" 1<>"$seat/owner" && mkdir -p -- "$seat/files/work" &&
        sync -- "$seat/owner" "$seat"; }; then
        vacate
        fail disk "cannot write to $seat: its disk is full"
    fi
    exec {guard}<&-
    report_task_records
}

sit() { # SEAT OWNER LEASE_SECONDS
    local holder=''
    seat=$1
    [[ -e $seat/owner ]] && read -r holder <"$seat/owner"
    [[ $holder == "$2" ]] || fail taken "this run no longer holds the device: it was restored, or taken by another run"
    renew "$2" "$3"
}

# Makes a trial's folder, and notes it first so that it is removed even if this run is killed.
make_scratch() { # FOLDER USER
    printf '%s\0' "$1" >"$seat/scratch" || fail disk "cannot write to $seat: its disk is full"
    # Without -p, so that it fails on a folder or link that someone else put there.
    mkdir -m 700 -- "$1" 2>/dev/null || fail disk "cannot make a folder in ${1%/*}: it is missing, read-only or full"
    [[ ! $2 ]] || chown -- "$2" "$1"
}

clear_trial() {
    local folder scratch=''
    for folder in "$seat"/jobs/*; do end_job "${folder##*/}" KILL 10; done
    # A note that a crash cut short would name the folder above.
    { [[ -e $seat/scratch ]] && IFS= read -r -d '' scratch <"$seat/scratch" && [[ $scratch == */factorbench-* ]]; } ||
        scratch=''
    rm -rf -- "$seat/jobs" "$seat/scratch" ${scratch:+"$scratch"}
}

# What could not be put back stays in the record, for the next try.
put_back() {
    clear_trial
    rm -rf -- "$seat/files"
    restore_settings
}

vacate() {
    rm -rf -- "$seat/files" "$seat/owner" "$seat/expires" "$seat/request"
    [[ $(ls -A -- "$seat/record" 2>/dev/null) ]] || rm -rf -- "$seat"
    rmdir -- "${seat%/*}" 2>/dev/null || :
}

leave() { # SEAT OWNER LEASE_SECONDS
    local guard
    # Sensors that share a port all come to give it up.
    [[ -d $1 ]] && exec {guard}<"$1" && flock "$guard"
    sit "$@"
    put_back
    report_task_records
    vacate
}

write_file() { # PATH TEXT
    printf %s "$2" >"$1" || fail disk "cannot write $1: its disk is full"
}

# Moves an upload into place whole. Sensors that share a port upload the same file side by side.
settle_upload() { # DRAFT NAME MODE
    [[ $2 != */* ]] || mkdir -p -- "$seat/files/${2%/*}"
    { chmod "$3" -- "$1" && sync -- "$1" && mv -f -- "$1" "$seat/files/$2"; } || fail disk "cannot store $2 in $seat"
}

give_files_to() { chown -R -- "$1" "$seat/files/work" || fail setting "cannot give the workload's files to $1"; }

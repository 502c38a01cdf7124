# shellcheck shell=bash
# Who holds a lease, and giving it up.
# shellcheck disable=SC2034,SC2154  # The agent's files share their variables.

is_held_by() { # OWNER
    local holder=''
    [[ -e $lease/owner ]] && read -r holder <"$lease/owner"
    [[ $holder == "$1" ]]
}

extend() { # LEASE_SECONDS
    local now
    printf -v now '%(%s)T' -1
    # Written over, not emptied first: another run may be reading it.
    printf '%s\n' "$((now + $1))" 1<>"$lease/expires"
}

renew() { # OWNER LEASE_SECONDS
    extend "$2"
    owner=$1
    mark_process "$lease/request" "$BASHPID"
    boot_id
}

# Makes the lease's folder and locks it, on the descriptor in `guard`.
lock_lease() {
    local try
    # Whoever leaves a lease removes its folder, maybe while this waits for it.
    for try in 1 2 3; do
        { mkdir -p -- "$lease" && exec {guard}<"$lease"; } || continue
        flock "$guard"
        [[ $lease -ef /proc/self/fd/$guard ]] && return
        exec {guard}<&-
    done 2>/dev/null
    fail disk "cannot make the folder $lease: its disk is full or read-only"
}

# A record tells root what to write, so nobody else may have been able to write it.
is_private() { [[ -O $1 && ! $(find -H "$1" -maxdepth 0 -perm /022) ]]; } # PATH
is_trusted() { is_private "$1" && is_private "${1%/*}"; } # LEASE

# Takes the lease if it is free, ours already, run out, or held by STALE_OWNER. Otherwise reports the holder.
claim() { # LEASE OWNER LEASE_SECONDS STALE_OWNER
    local holder='' expires=0 guard
    lease=$1
    lock_lease
    is_trusted "$lease" ||
        fail setting "others can write to ${lease%/*}, so nothing in it can be trusted. Remove it, or mend its owner and mode"
    [[ -e $lease/owner ]] && read -r holder <"$lease/owner"
    [[ -e $lease/expires ]] && read -r expires <"$lease/expires"
    if [[ $holder && $holder != "$2" && $holder != "$4" ]] && (($(printf '%(%s)T' -1) < expires)); then
        put holder "$holder"
        exit
    fi
    if [[ $holder != "$2" ]]; then
        # Nothing is written before this, since that run may have filled the disk.
        put_back
        disarm
    fi
    # Synced, so that the lease is still ours after a crash of the device.
    if ! { renew "$2" "$3" && printf '%s\n' "$2" 1<>"$lease/owner" && mkdir -p -- "$lease/files/work" &&
        sync -- "$lease/owner" "$lease"; }; then
        vacate
        fail disk "cannot write to $lease: its disk is full"
    fi
    exec {guard}<&-
    report_task_records
}

require_own() { # LEASE OWNER
    lease=$1
    is_held_by "$2" || fail taken "this run no longer holds the device: it was restored, or taken by another run"
}

renew_own() { # LEASE OWNER LEASE_SECONDS
    require_own "$@"
    renew "$2" "$3"
    revive_watchdog
    # From here on, whoever takes the lease away finds this request and ends it.
    require_own "$@"
}

# Tells the watchdog that the run is alive, beside whatever request is at work.
heartbeat() { require_own "$@" && extend "$3"; } # LEASE OWNER LEASE_SECONDS

request_is_over() { local pid && { ! marked_process "$lease/request" || ((pid == BASHPID)); }; }

# A request goes on after its connection has broken. It may finish the setting that it is at, and no more.
end_request() {
    local pid
    request_is_over && return
    marked_process "$lease/request" && kill -USR1 "$pid"
    await 20 request_is_over || kill -KILL "$pid"
}

# After the control host has lost touch with a step.
resume() { # LEASE OWNER LEASE_SECONDS
    require_own "$@"
    end_request
    renew_own "$@"
    clear_trial
}

# Makes a trial's folder, and notes it first so that it is removed even if this run is killed.
make_scratch() { # FOLDER USER
    printf '%s\0' "$1" >"$lease/scratch" || fail disk "cannot write to $lease: its disk is full"
    # Without -p, so that it fails on a folder or link that someone else put there.
    mkdir -m 700 -- "$1" 2>/dev/null || fail disk "cannot make a folder in ${1%/*}: it is missing, read-only or full"
    [[ ! $2 ]] || chown -- "$2" "$1"
}

clear_trial() {
    local folder scratch=''
    [[ -e $lease/jobs || -e $lease/scratch ]] || return 0
    # It may have something to remove outside the device.
    end_job observer TERM 15
    for folder in "$lease"/jobs/*; do end_job "${folder##*/}" KILL 10; done
    # A note that a crash cut short would name the folder above.
    { [[ -e $lease/scratch ]] && IFS= read -r -d '' scratch <"$lease/scratch" && [[ $scratch == */factorbench-* ]]; } ||
        scratch=''
    rm -rf -- "$lease/jobs" "$lease/scratch" ${scratch:+"$scratch"}
}

# Takes the lease from its owner. What could not be put back stays in the record, for the next try.
put_back() {
    rm -f -- "$lease/owner"
    end_request
    clear_trial
    rm -rf -- "$lease/files"
    restore_settings
}

vacate() {
    disarm
    rm -rf -- "$lease/files" "$lease/owner" "$lease/expires" "$lease/request"
    # What the watchdog has spared is told to the next control host.
    [[ $(ls -A -- "$lease/record" 2>/dev/null) || -s $lease/spared ]] || rm -rf -- "$lease"
    rmdir -- "${lease%/*}" 2>/dev/null || :
}

leave() { # LEASE OWNER LEASE_SECONDS
    local guard
    # Sensors that share a port all come to give it up.
    [[ -d $1 ]] && exec {guard}<"$1" && flock "$guard"
    require_own "$@"
    put_back
    report_task_records
    report_spared
    vacate
}

write_file() { # PATH TEXT
    printf %s "$2" >"$1" || fail disk "cannot write $1: its disk is full"
}

# Moves an upload into place whole. Sensors that share a port upload the same file side by side.
settle_upload() { # DRAFT NAME MODE
    [[ $2 != */* ]] || mkdir -p -- "$lease/files/${2%/*}"
    { chmod "$3" -- "$1" && sync -- "$1" && mv -f -- "$1" "$lease/files/$2"; } || fail disk "cannot store $2 in $lease"
}

# Links a file that another lease of this device has, for a NAME that stands for its content.
borrow_file() { # NAME
    local file
    for file in "${lease%/*}"/*/files/"$1"; do
        [[ -f $file ]] && { [[ $file -ef $lease/files/$1 ]] || ln -f -- "$file" "$lease/files/$1"; } && put borrowed 1 && return
    done
}

give_files_to() { chown -R -- "$1" "$lease/files/work" || fail setting "cannot give the workload's files to $1"; }

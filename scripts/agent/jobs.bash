# shellcheck shell=bash
# Detached programs. Each has its own process group and its own deadline, and is ended by id.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

# A process id is reused. With its start time and the boot id it is not.
process_identity() { # PID; sets `identity`
    local stat boot
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
    read -r boot </proc/sys/kernel/random/boot_id
    # shellcheck disable=SC2086  # Split into fields, after the name, which may hold anything.
    set -- "$1" ${stat##*) }
    identity="$1 ${21} $boot"
    [[ $2 != Z ]]
}

mark_process() { # FILE PID
    local identity=$2
    process_identity "$2"
    # Written over, since ext4 writes a file that was emptied first to the disk at once. Only the first line counts.
    printf '%s\n' "$identity" 1<>"$1"
}

marked_process() { # FILE; sets `pid`, and succeeds while that process lives
    local marked identity
    pid=''
    read -r marked 2>/dev/null <"$1" || return
    pid=${marked%% *}
    process_identity "$pid" && [[ $identity == "$marked" ]]
}

# Only with CONFIG_PROC_CHILDREN.
kernel_lists_children() { [[ -e /proc/$$/task/$$/children ]]; }

# Sets `family` to a process and its descendants.
find_family() {
    local index=0 file children stat parent scanned=()
    family=("$1")
    kernel_lists_children || for file in /proc/[1-9]*/stat; do
        read -r stat 2>/dev/null <"$file" || continue
        [[ $stat =~ .*\)\ .\ ([0-9]+) ]] || continue
        parent=${BASH_REMATCH[1]}
        scanned[parent]+=" ${stat%% *}"
    done
    for (( ; index < ${#family[@]}; index++)); do
        if ((${#scanned[@]})); then
            # shellcheck disable=SC2206  # Process ids.
            family+=(${scanned[family[index]]-})
            continue
        fi
        for file in /proc/"${family[index]}"/task/*/children; do
            children=()
            read -r -a children 2>/dev/null <"$file"
            family+=("${children[@]}")
        done
    done
}

group_is_gone() { ! kill -0 -- "-$1" 2>/dev/null; }

# Ends what a user's command started outside its process group, known by the mark in its environment.
end_strays() { # FOLDER
    local file found=1 passes=20
    # One may start another between the look and the kill.
    while ((found && passes--)); do
        found=0
        while read -r file; do
            file=${file#/proc/} found=1
            kill -KILL "${file%/environ}"
        done < <(grep -lszxF -- "FACTORBENCH_JOB=$1" /proc/[0-9]*/environ)
    done
}

# Ends a command that would fill the disk with its output. A file's offset can be read with no new process.
watch_output() { # FOLDER PID DESCRIPTOR...
    local descriptor bytes total=0
    while ((total <= 64 << 20)); do
        nap 0.25
        total=0
        for descriptor in "${@:3}"; do
            read -r _ bytes <"/proc/self/fdinfo/$descriptor"
            ((total += bytes))
        done
    done
    : >"$1/flooded"
    kill -KILL -- "-$2"
}

# A generator that has to wait for the CPU misses its rate.
hurry() { # PID FLAGS
    renice -n -10 -p "$1"
    # Many kernels share the CPU out between sessions first. Only a session that is the agent's own may be changed.
    [[ $2 == *own_session* ]] && echo -10 >/proc/self/autogroup
}

supervise() { # FOLDER DEADLINE FLAGS COMMAND...
    local folder=$1 deadline=$2 flags=$3 pid timer status holder out err
    shift 3
    exec {out}>"$folder/stdout" {err}>"$folder/stderr"
    set -m
    (
        [[ $flags == *quota* && ${FACTORBENCH_CGROUP-} ]] && echo "$BASHPID" >"$FACTORBENCH_CGROUP/cgroup.procs"
        [[ $flags == *urgent* ]] && ((EUID == 0)) && hurry "$BASHPID" "$flags" &>/dev/null
        # shellcheck disable=SC2030  # It is for the job alone.
        export FACTORBENCH_JOB=$folder
        "$@"
    ) 1>&"$out" 2>&"$err" {out}>&- {err}>&- &
    pid=$!
    (
        if [[ $flags == *shell* ]]; then watch_output "$folder" "$pid" "$out" "$err" & fi
        nap "$deadline"
        while read -r deadline 2>/dev/null <"$folder/prolonged" && rm -- "$folder/prolonged"; do nap "$deadline"; done
        : >"$folder/expired"
        kill -TERM -- "-$pid"
        nap 5
        kill -KILL -- "-$pid"
    ) &
    timer=$!
    set +m
    # A job that cannot be found again, or whose run lost the lease meanwhile, must not go on.
    { mark_process "$folder/pid" "$pid" && read -r holder <"$lease/owner" && [[ $holder == "$owner" ]]; } ||
        kill -KILL -- "-$pid"
    wait "$pid"
    status=$?
    # A shell dies of the signal at once; the program under it may still be printing its result.
    [[ -e $folder/stopping && $flags == *shell* ]] && await 20 group_is_gone "$pid"
    kill -KILL -- "-$timer" "-$pid"
    [[ $flags == *shell* ]] && end_strays "$folder"
    echo "$status" >"$folder/status"
    : >"$folder/ended"
}

# The COMMAND of a job that is a program. Neither its variables nor a shell's text become any process's arguments.
program() { # USER CWD [NAME=VALUE...] PROGRAM ARGUMENT...
    local user=$1 home group as_user=()
    cd -- "${2:-/}" || exit 126
    shift 2
    umask "$user_umask"
    if [[ $user_locale ]]; then LC_ALL=$user_locale; else unset LC_ALL; fi
    exec {nap_fd}<&-
    if [[ $user ]]; then
        IFS=: read -r _ _ _ group _ home _ < <(getent passwd "$user")
        # Unlike su and runuser, chroot changes the user with no process in between.
        as_user=("$(command -v chroot)" --userspec="$user:$group" --groups="$(id -G "$user" | tr ' ' ,)" --skip-chdir /)
        export HOME=$home USER=$user LOGNAME=$user
    fi
    while [[ $1 =~ ^[A-Za-z_][A-Za-z0-9_]*= ]]; do
        export "${1?}"
        shift
    done
    # shellcheck disable=SC2199  # One word each.
    if (($# >= 3)) && [[ ${@: -3:1} == sh && ${@: -2:1} == -c ]]; then
        export FACTORBENCH_COMMAND=${!#}
        set -- "${@:1:$#-1}" "$run_command"
    fi
    exec "${as_user[@]}" /usr/bin/env -- "$@"
}

job_has_pid() { [[ -s $lease/jobs/$1/pid ]] || job_ended "$1"; }
job_ended() { [[ -e $lease/jobs/$1/ended ]]; }

start_job() { # NAME DEADLINE FLAGS COMMAND...
    local folder=$lease/jobs/$1
    (umask 077 && mkdir -p -- "$folder") || fail disk "cannot write to $lease: its disk is full"
    set -m
    supervise "$folder" "${@:2}" </dev/null &>/dev/null &
    set +m
    { await 10 job_has_pid "$1" && [[ -s $folder/pid ]]; } || fail disk "cannot write to $lease: its disk is full"
}

job_is_settled() { # NAME PATTERN; succeeds once it is ready or has ended
    local line stream lines
    # shellcheck disable=SC2094  # It is only read.
    for stream in stderr stdout; do
        lines=0
        while IFS= read -r -n 4096 line || [[ $line ]]; do
            [[ $line =~ $2 ]] && ready=1 && return
            # bash saves a process on a few lines, and would take minutes over millions.
            ((++lines < 200 && ${#line} < 4096)) && continue
            grep -qaE -- "$2" "$lease/jobs/$1/$stream" && ready=1 && return
            break
        done <"$lease/jobs/$1/$stream"
    done 2>/dev/null
    job_ended "$1"
}

await_ready() { # NAME SECONDS PATTERN
    local ready=''
    await "$2" job_is_settled "$1" "$3"
    # It may have printed the line and ended between two looks.
    [[ $ready ]] || job_is_settled "$1" "$3"
    [[ $ready ]] && return
    put unready "$1"
    report_job "$1"
    clear_trial
    exit
}

await_job() { # NAME SECONDS
    local seconds=$2
    # One that a reboot took along never says that it has ended.
    job_is_gone "$1" && seconds=5
    await "$seconds" job_ended "$1" || end_job "$1" KILL 10
}

end_job() { # NAME SIGNAL SECONDS [whole]
    local folder=$lease/jobs/$1 pid
    marked_process "$folder/pid" || { [[ $2 == KILL || ! $pid ]] || await 2 job_ended "$1"; return 0; }
    : >"$folder/stopping"
    if [[ $2 == KILL || ${4-} ]]; then kill "-$2" -- "-$pid"; else kill "-$2" "$pid"; fi
    await 1 job_ended "$1" && return
    lift_quota "$pid"
    await "$3" job_ended "$1" || { [[ $2 != KILL ]] && end_job "$1" KILL 10; }
}

report_job() { # NAME [BYTES]
    local folder=$lease/jobs/$1 status=''
    [[ -e $folder/status ]] && read -r status <"$folder/status"
    put "$1.status" "$status"
    [[ -e $folder/stopping ]] && put "$1.stopped" 1
    [[ -e $folder/expired ]] && put "$1.expired" 1
    [[ -e $folder/flooded ]] && put "$1.flooded" 1
    put_file "$1.stdout" "$folder/stdout" "${2-}"
    put_file "$1.stderr" "$folder/stderr"
}

# FACTORBENCH_CGROUP names a cgroup that limits the workload, as in the virtual lab.
move_family() { # PID CGROUP
    local family member
    find_family "$1"
    for member in "${family[@]}"; do echo "$member" 2>/dev/null >"$2/cgroup.procs"; done
}

impose_quota() { # NAME
    local pid
    [[ ${FACTORBENCH_CGROUP-} ]] && marked_process "$lease/jobs/$1/pid" && move_family "$pid" "$FACTORBENCH_CGROUP"
}

lift_quota() { # PID
    local top=${FACTORBENCH_CGROUP-}
    [[ $top ]] || return 0
    while [[ -e ${top%/*}/cgroup.procs ]]; do top=${top%/*}; done
    move_family "$1" "$top"
}

# shellcheck shell=bash
# Locks on what a run changes. They go by the machine, whatever name, user, namespace or lease leads to it.
#
# A lock is an argument of its holder's watchdog, THING:SHARE. So every user of the machine can see it, and it leaves no
# file. Two leases may lock one thing if they give the same share.
# shellcheck disable=SC2034,SC2154  # The agent's files share their variables.

# On the descriptor in `machine`. The root folder is the one thing that every user can open, and that is always there.
lock_machine() { exec {machine}</ && flock -w 30 "$machine"; }

# Prints a line for each thing that a setting changes.
things_of() { # KIND KEY
    local key files=() file network
    resolve_key "$2"
    # The run goes without it.
    in_namespace && defined "shared_$1" && "shared_$1" "$key" && return
    network=$(readlink /proc/self/ns/net)
    if [[ $interface_kinds == *" $1 "* ]]; then
        echo "$network ${interface-} $1 $key"
    elif ! { defined "files_$1" && "files_$1" "$key" && ((${#files[@]})); }; then
        echo "$1 $key"
    fi
    for file in "${files[@]}"; do
        file=$(realpath -m -- "$file")
        case $file in
            /proc/sys/net/* | /sys/devices/?(*/)net/*) echo "$network $file" ;;
            /proc/* | /sys/*) echo "$file" ;;
            # By its folder, since a file that is replaced has a new inode.
            *) echo "$(stat -c %d:%i -- "${file%/*}/") ${file##*/}" ;;
        esac
    done
} 2>/dev/null

# Succeeds if a watchdog has locked the thing with another share. Sets `pid` and `words`, its command line.
find_rival() { # LOCK
    local file word
    while read -r file; do
        words=() pid=${file//[!0-9]/}
        while IFS= read -r -d '' word; do words+=("$word"); done 2>/dev/null <"$file"
        # Its subshells have the same arguments, but lead no group.
        [[ ${words[1]-} == */"$WATCHDOG" && $(<"/proc/$pid/stat") == *") "?" "+([0-9])" $pid "* ]] || continue
        for word in "${words[@]:4}"; do [[ $word == "${1%:*}":* && $word != "$1" ]] && return; done
    done < <(grep -lsF -- "${1%:*}:" /proc/[0-9]*/cmdline)
    return 1
}

lacks_rival() { local pid words && ! find_rival "$1"; }

# Adds to `locks`, or reports the first rival and ends the request. STALE_OWNER's watchdog is told to put back now.
take_locks() { # STALE_OWNER [KIND KEY SHARE]...
    local stale=$1 index=0 thing lock pid words
    for ((; $# > 3; index++)); do
        while read -r thing; do
            lock=$(md5sum <<<"$thing")
            lock=${lock%% *}:$4
            locks+=("$lock")
            find_rival "$lock" || continue
            [[ ${words[2]} == "$stale" ]] && kill -USR1 "$pid" 2>/dev/null && await 100 lacks_rival "$lock" && continue
            put holder "${words[2]}"
            put holder_name "${words[3]}"
            put locked "$index"
            exit
        done < <(things_of "$2" "$3")
        shift 3
    done
}

# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# A key is the quoted words PATH [KEY [RELOAD]]. With no KEY the value is the whole file.
#
# Nothing here parses a file. For a KEY, factorbench/device/config_files.py sends a SPLICE with the checksum of the
# file that it is for. A SPLICE is "HEAD :BASE64 REST": the first HEAD bytes, the new ones, and those from REST on.
#
# Beside an entry of the record, ENTRY.kept is the file as found, and ENTRY.edit the file as we last wrote it, below
# the line "KEY_START START END :WRITTEN :ORIGINAL". That gives the value's place, and its two spellings in base64.
# It is called ENTRY.pending until the file has been replaced, so a crash leaves both versions on record.
# ENTRY.levels has every WRITTEN so far.

declare -gA planned_put_backs=()

config_parts() { # KEY; sets `path`, `dotted` and `reload`
    eval "set -- $1"
    [[ $1 == /* ]] || set -- "$lease/files/work/${1#*/}" "${@:2}"
    path=$(realpath -m -- "$1") dotted=${2-} reload=${3-}
    [[ -f $path && -r $path ]] || { echo "$1 is not a file that can be read" >&2 && return 1; }
}

is_workload_file() { [[ $1 == \'\$* ]]; } # KEY

files_config() { local path dotted reload && config_parts "$1" && files=("$path"); }
replaced_config() { local path dotted reload && config_parts "$1" && files=("$path") && [[ ! $dotted ]] && ! is_workload_file "$1"; }
get_config() { local path dotted reload && config_parts "$1" && cat -- "$path"; }

can_config() {
    local path dotted reload
    config_parts "$1" || return
    [[ -w $path && -w ${path%/*}/ && ($EUID == 0 || (-O $path && -G $path)) ]] ||
        { echo "$path cannot be replaced by a file with the same owner" && return 1; }
    [[ $(stat -c %h -- "$path") == 1 ]] || { echo "$path has a hard link, which replacing it would break" && return 1; }
}

put_bytes() { [[ -f $2 && -r $2 ]] && (($(wc -c <"$2") <= 4194304)) && put "$1" "$(base64 -w0 -- "$2")"; } # NAME FILE

report_config() { # NAME KEY
    local path dotted reload
    config_parts "$2" 2>/dev/null && put_bytes "$1" "$path"
}

# Sets `edits`. Sensors that share a generator or a router take turns at its keys, each under its own lease.
config_edits() { # KEY
    local place entry entry_value
    edits=()
    for place in "${lease%/*}"/*/; do
        find_entry config "$1" "${place%/}" && edits+=("$entry".@(edit|former|pending))
    done
}

# Reports the record's configuration files, newest first, and those of the KEYs. Sets `has_key`.
report_configs() { # LEASE_OR_NOTHING [KEY]...
    local lease=${1:-$lease} entries=() index key count=0 entry_interface entry_kind entry_key entry_value
    ! is_trusted "$lease" 2>/dev/null || entries=("$lease"/record/[0-9][0-9][0-9])
    local -A seen=()
    for ((index = ${#entries[@]} - 1; index >= 0; index--)); do
        read_entry "${entries[index]}"
        [[ $entry_kind != config ]] || { seen[$entry_key]=1 && offer_config "$entry_key" "${entries[index]}"; }
    done
    for key in "${@:2}"; do [[ ${seen[$key]-} ]] || offer_config "$key" ''; done
}

offer_configs() { # LEASE_OR_NOTHING [KEY]...
    local has_key=''
    report_configs "$@"
    [[ ! $has_key ]] || { put offered 1 && exit; }
}

offer_config() { # KEY ENTRY_OR_NOTHING
    local name=offer.$((count++)) path dotted reload edits number
    put "$name.key" "$1"
    config_parts "$1" 2>/dev/null && put_bytes "$name.text" "$path"
    put "$name.path" "$path"
    has_key+=$dotted
    config_edits "$1"
    for number in "${!edits[@]}"; do put_bytes "$name.edit.$number" "${edits[number]}"; done
    [[ $2 ]] || return 0
    put "$name.value" "${dotted:+$entry_value}"
    [[ ! -e $2.levels ]] || put "$name.levels" "$(<"$2.levels")"
    ((${#edits[@]})) || put_bytes "$name.kept" "$2.kept"
}

checksum() { local sum && sum=$(sha256sum <"$1") && echo "${sum%% *}"; } # FILE

spliced() { # FILE SPLICE
    local head new rest
    read -r head new rest <<<"$2"
    head -c "$head" -- "$1" && base64 -d <<<"${new#:}" && tail -c "+$((rest + 1))" -- "$1"
}

# The draft has one name, so that one left by a kill is found again.
config_draft() { echo "${path%/*}/.${path##*/}.factorbench"; }

# Puts what COMMAND prints in the file's place, in one step, with the owner, mode and attributes of MODEL.
config_replace() { # MODEL COMMAND...
    local draft
    draft=$(config_draft)
    rm -f -- "$draft"
    cp --preserve=all --attributes-only -- "$1" "$draft" && "${@:2}" >"$draft" && sync -- "$draft" &&
        mv -f -- "$draft" "$path" && sync -- "${path%/*}/" && return
    rm -f -- "$draft"
    return 1
}

# A daemon that this starts must inherit neither our output nor the lease's lock.
config_reload() (
    [[ $reload ]] || return 0
    [[ ! ${guard-} ]] || exec {guard}<&-
    FACTORBENCH_COMMAND=$reload bounded 60 sh -c "$run_command" </dev/null &>"$lease/reload.log" && return
    echo "the reload command failed: $(tail -n 3 -- "$lease/reload.log")" >&2
    return 1
)

config_note_before() { (umask 077 && cat -- "$path" >"$lease/config.before"); }

config_write() { # COMMAND...; after config_note_before
    config_replace "$path" "$@" || return
    config_reload && return
    # Left as it is, the file would pass for a level that is in force.
    config_replace "$path" cat -- "$lease/config.before"
    config_reload 2>/dev/null
    return 1
}

set_config() {
    local path dotted reload
    config_parts "$1" || return
    [[ ! $dotted ]] || { echo "only the control host can edit one key of $path" >&2 && return 1; }
    config_note_before && config_write printf '%s\n' "$2"
}

edit_config() { # KEY PRESENT_VALUE HEADER CHECKSUM SPLICE
    local path dotted reload entry entry_value why written before=$lease/config.before
    why=$(config_parts "$1" 2>&1) || fail setting "$why"
    config_parts "$1"
    config_note_before || fail disk "cannot write to $lease: its disk is full"
    if [[ $(checksum "$before") != "$4" ]]; then
        put outdated 1
        fail setting "something else keeps changing $path"
    fi
    remember config "$1" "$2"
    find_entry config "$1" "$lease"
    read -r _ _ _ written _ <<<"$3"
    if ! { echo "$written" >>"$entry.levels" && { echo "$3" && spliced "$before" "$5"; } >"$entry.draft" && sync -- "$entry.draft" &&
        mv -f -- "$entry.draft" "$entry.pending" && sync -- "$lease/record"; }; then
        fail disk "cannot save the old value in $lease, so nothing more was changed: its disk is full"
    fi
    if ! as_written "$entry.pending" | cmp -s - "$before"; then
        why=$(config_write as_written "$entry.pending" 2>&1) || fail setting "the device refused $dotted in $path: $why"
    fi
    mv -f -- "$entry.pending" "$entry.edit"
}

as_written() { tail -n +2 -- "$1"; } # EDIT

as_undone() { # EDIT
    local start end original
    read -r _ start end _ original <"$1"
    head -c "$start" < <(as_written "$1") && base64 -d <<<"${original#:}" && as_written "$1" | tail -c "+$((end + 1))"
}

keep_config() {
    local path dotted reload
    config_parts "$1" && cp --preserve=all -- "$path" "$2"
}

plan_put_back() { planned_put_backs["$2 $1"]=$3; } # KEY CHECKSUM SPLICE

# One piece to a line, with \1 for each line break, so that the lengths of the pieces add up to the file's.
pieces() { tr '\n' '\1' | sed "s/$1/\n&\n/g" && echo; } # PATTERN

# Prints how far the bytes from FROM up to TO of what COMMAND prints have moved in the file. Fails if they have changed.
# Whole lines are compared first, and then words, since cmdline.txt has all its keys on one line.
config_follow() { # FROM TO COMMAND...
    local pattern piece old new
    for pattern in '\x01' '[\x01[:space:]"]'; do
        old=0 new=0
        while IFS= read -r piece; do
            case ${piece:0:1} in
                =) old=$((old + ${#piece} - 1)) new=$((new + ${#piece} - 1)) ;;
                -) old=$((old + ${#piece} - 1)) ;;
                +) new=$((new + ${#piece} - 1)) ;;
            esac
            [[ $piece == =* ]] || ((old <= $1)) || break
            [[ $piece == =* ]] && ((old >= $2)) && echo $((new - old)) && return
        done < <(diff --text --unchanged-line-format=$'=%l\n' --old-line-format=$'-%l\n' --new-line-format=$'+%l\n' \
            <("${@:3}" | pieces "$pattern") <(pieces "$pattern" <"$path"))
    done
    return 1
} 2>/dev/null

# Prints the splice that puts a key back. With no control host, as for the watchdog, the value is found by its text.
config_undoing() { # KEY
    local sum edits edit from start end original moved
    sum=$(checksum "$path") || return
    [[ ${planned_put_backs["$sum $1"]-} ]] && echo "${planned_put_backs["$sum $1"]}" && return
    config_edits "$1"
    for edit in "${edits[@]}"; do
        read -r from start end _ original <"$edit"
        if moved=$(config_follow "$from" "$end" as_written "$edit"); then
            echo "$((start + moved)) $original $((end + moved))" && return
        elif config_follow "$from" "$((start + $(base64 -d <<<"${original#:}" | wc -c)))" as_undone "$edit" >/dev/null; then
            sum='it is back already'
        fi
    done
    [[ $sum == 'it is back already' ]] && echo '0 : 0'
}

put_back_config() { # KEY KEPT
    local path dotted reload model=$2 splice content=(cat -- "$2")
    if config_parts "$1" 2>/dev/null; then
        model=$path
    elif is_workload_file "$1"; then
        # Those are removed before the settings are put back.
        return 0
    fi
    rm -f -- "$(config_draft)"
    if [[ $dotted && $model == "$path" ]] && ! cmp -s -- "$2" "$path"; then
        if splice=$(config_undoing "$1"); then content=(spliced "$path" "$splice"); else spare_file "$path" || return; fi
    fi
    if "${content[@]}" | cmp -s - "$path"; then
        # A kill may have come before the reload. One that can never succeed must not hold the device for ever.
        [[ ${occasion-} == undo ]] || config_reload || :
    else
        config_replace "$model" "${content[@]}" && config_reload
    fi
}

# put_back_config has compared what it wrote, and what the owner has changed since is not the record's value.
is_back_config() { :; }

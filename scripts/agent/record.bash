# shellcheck shell=bash
# Changing settings, and the record from which they are put back.
#
# Each kind of setting brings its own functions: see factorbench/settings/base.py.
# The record is a folder of numbered entries: interface, kind, key and original value, each ended by a NUL.
# A lease has one. So have `apply` and prepare.yml, with the same functions: they work on the folder in `lease`.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

defined() { declare -F "$1" >/dev/null; }

# A path may name the interface by its MAC address, since names can change at a reboot.
resolve_key() { key=${1//"/${interface_id:-/}/"/"/${interface-}/"}; }

read_entry() { # FILE; sets the entry_ variables
    {
        IFS= read -r -d '' entry_interface && IFS= read -r -d '' entry_kind &&
            IFS= read -r -d '' entry_key && IFS= read -r -d '' entry_value
    } <"$1"
}

find_entry() { # KIND KEY LEASE...; sets `entry`
    local kind=$1 key=$2 place entry_interface entry_kind entry_key
    for place in "${@:3}"; do
        for entry in "$place"/record/[0-9][0-9][0-9]; do
            read_entry "$entry"
            [[ $entry_kind == "$kind" && $entry_key == "$key" ]] || continue
            [[ $place == "$lease" || $interface_kinds != *" $kind "* || $entry_interface == "${interface_id-}" ]] && return
        done
    done
    return 1
}

# Makes the record if there is none, and sets `entry` to the name of its next one.
new_entry() { # LEASE
    local entries=("$1"/record/[0-9][0-9][0-9])
    entry=$1/record/100
    ((${#entries[@]} == 0)) || entry=$1/record/$((${entries[-1]##*/} + 1))
    # A crash may have left files of an entry that was never completed.
    mkdir -p -- "$1" && (umask 077 && mkdir -p -- "$1/record") && rm -f -- "$entry".*
}

# Saves a value before its first change. An entry is never overwritten, so a changed value never passes for the original.
remember() { # KIND KEY PRESENT_VALUE
    local entry entry_value key value=$3 kept=''
    find_entry "$1" "$2" "$lease" && return
    # Another lease of this device may have changed it already, and then knows the original.
    [[ $1 != tasks ]] && find_entry "$1" "$2" "${lease%/*}"/*/ && value=$entry_value kept=$entry.kept
    resolve_key "$2"
    {
        new_entry "$lease" &&
            if [[ -e $kept ]]; then cp -p -- "$kept" "$entry.kept"; elif defined "keep_$1"; then "keep_$1" "$key" "$entry.kept"; fi &&
            printf '%s\0' "${interface_id-}" "$1" "$2" "$value" >"$entry.draft" &&
            sync -- "$entry".* && mv -- "$entry.draft" "$entry" && sync -- "$lease/record" "$lease"
    } || fail disk "cannot save the old value in $lease, so nothing more was changed: its disk is full"
    add_boot_hook
}

# Prints why a setting cannot be had on this device, if it cannot.
setting_refusal() { # KIND KEY VALUE
    local key why
    resolve_key "$2"
    if in_namespace && defined "shared_$1" && "shared_$1" "$key"; then
        echo "a network namespace cannot set it without changing its host"
    elif ! why=$("get_$1" "$key" 2>&1) || { defined "can_$1" && ! why=$("can_$1" "$key" "$3" 2>&1); }; then
        echo "${why:-the device does not have it}"
    fi
}

# shellcheck disable=SC2034  # For the kinds that may reboot the board by themselves.
allow_reboot() {
    may_reboot=YES
    # So that the watchdog leaves the set-up in place after it.
    [[ ! ${lease-} ]] || { : >"$lease/rebooting" && sync -- "$lease"; }
}

check_setting() { put "$1" "$(setting_refusal "${@:2}")"; } # NAME KIND KEY VALUE

apply_setting() { # KIND KEY VALUE
    local key present why
    resolve_key "$2"
    present=$("get_$1" "$key" 2>&1) || fail setting "cannot read $1 $key: $present"
    [[ $present == "$3" ]] && return
    why=$(spare_edits "$1" "$2" 2>&1) || fail disk "$why"
    remember "$1" "$2" "$present"
    note_written "$@"
    why=$("set_$1" "$key" "$3" 2>&1) || fail setting "the device refused $1${key:+ $key} = $3: ${why#*: line +([0-9]): }"
}

# For a setting that the workload changes by itself. It may be killed before it has changed it back.
expect_change() { # KIND KEY
    local entry entry_value present
    find_entry "$1" "$2" "$lease" || ! present=$("get_$1" "$2" 2>/dev/null) || remember "$1" "$2" "$present"
}

read_setting() { # NAME KIND KEY
    local key verb=get
    resolve_key "$3"
    ! defined "show_$2" || verb=show
    put "$1" "$("${verb}_$2" "$key")"
}

restore_entry() { # FILE
    local entry_interface entry_kind entry_key entry_value key why
    read_entry "$1"
    why=$(
        exec 2>&1
        # shellcheck disable=SC2317  # Called by use_interface.
        fail() { echo "$2" && exit 1; }
        [[ ! $entry_interface ]] || use_interface "$entry_interface"
        resolve_key "$entry_key"
        spare_edits "$entry_kind" "$entry_key" || exit
        if [[ -e $1.kept ]]; then
            "put_back_$entry_kind" "$key" "$1.kept" || exit
        elif [[ $("get_$entry_kind" "$key") != "$entry_value" ]]; then
            "set_$entry_kind" "$key" "$entry_value" || exit
        fi
        ! defined "is_back_$entry_kind" || { "is_back_$entry_kind" "$key"; exit; }
        present=$("get_$entry_kind" "$key")
        [[ $present == "$entry_value" ]] || fail setting "it reads back as $present"
    ) && return
    unrestored+="$entry_kind $entry_key could not be put back to '$entry_value': $why"$'\n'
    return 1
}

# Puts back every entry, newest first, but for the user's tasks: only the control host can run those.
restore_settings() {
    local entries=("$lease"/record/[0-9][0-9][0-9]) index unrestored='' entry_interface entry_kind entry_key entry_value
    for ((index = ${#entries[@]} - 1; index >= 0; index--)); do
        read_entry "${entries[index]}"
        [[ $entry_kind == tasks ]] && continue
        restore_entry "${entries[index]}" && rm -f -- "${entries[index]}"{,.*} && put restored 1
    done
    [[ ! $unrestored ]] || put unrestored "$unrestored"
}

# The reset between two set-ups. The entry stays, since the next set-up is likely to change the setting again.
reset_setting() { # KIND KEY
    local entry entry_value unrestored=''
    ! find_entry "$1" "$2" "$lease" || restore_entry "$entry" || fail setting "$unrestored"
}

report_task_records() {
    local entry entry_interface entry_kind entry_key entry_value
    for entry in "$lease"/record/[0-9][0-9][0-9]; do
        read_entry "$entry"
        [[ $entry_kind == tasks ]] || continue
        put "tasks.${entry##*/}.key" "$entry_key"
        put "tasks.${entry##*/}.value" "$entry_value"
    done
}

forget() { # KIND KEY
    local entry entry_value
    ! find_entry "$1" "$2" "$lease" || rm -f -- "$entry"{,.*}
}

remove_empty_record() { rmdir -- "$1/record" "$1" "${1%/*}" 2>/dev/null || :; } # FOLDER

has_carrier() { local carrier && read -r carrier <"/sys/class/net/$interface/carrier" && ((carrier)); } 2>/dev/null

# Some ethtool settings take the link down for seconds.
await_link() {
    await 20 has_carrier && return
    put symptom no_link
    fail setting "$interface has no link. Check the cable and the port at its other end"
}

require_setting() { # KIND KEY VALUE
    local why
    why=$(setting_refusal "$@")
    [[ ! $why ]] || fail setting "$1 $2 cannot be set: $why"
}

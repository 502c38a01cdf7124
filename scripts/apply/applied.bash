# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# The agent's verbs for `apply`, which are sent only with its requests.
#
# Settings are changed under a lease, so that an apply that is cut short is undone like a run. Then their entries move
# to the applied record, which only `apply --undo` puts back. It lies a level deeper than a lease, so no run finds it.

# Only a setting of the port is recorded with it, so that the others can be undone when the port has gone.
use_port() { # PORT, or nothing
    unset interface interface_id
    [[ ! $1 ]] || use_interface "$1"
}

# The MAC address, unless it is random (addr_assign_type 1) or leads to another interface, as a VLAN's does.
# shellcheck disable=SC2317  # use_interface calls this `fail`.
report_address() {
    local folder=/sys/class/net/$interface name=$interface address
    address=$(<"$folder/address")
    [[ $(<"$folder/addr_assign_type") != 1 && $address == ??:??:??:??:??:?? && ! -e $folder/bonding_slave ]] &&
        [[ $(fail() { exit; } && use_interface "$address" && echo "$interface") == "$name" ]] && put address "$address"
}

# What --persist must know: whether it can, what it wrote before, and what prepare.yml set only until the next boot.
report_boot() { # STATE LIST [UNIT]...; names those of the units that start at boot
    local unit
    for unit in "${@:3}"; do
        [[ $(bounded 30 systemctl is-enabled "$unit" 2>/dev/null) == @(enabled|generated) ]] && put "starts.$unit" 1
    done
    [[ -d ${FACTORBENCH_SYSROOT-}/run/systemd/system ]] && ! in_namespace && put systemd 1
    put_file persisted "${FACTORBENCH_SYSROOT-}$2"
    grep -qs ^clocks "$1/prepared" && put pinned_clocks 1
}

# Sets `type` and `options` to those of the file system that holds the path.
find_mount() { # PATH
    local folder its_type its_options longest=-1
    type='' options=''
    while read -r _ folder its_type its_options _; do
        [[ $1/ == "${folder%/}"/* ]] && ((${#folder} >= longest)) && longest=${#folder} type=$its_type options=$its_options
    done 2>/dev/null <"${FACTORBENCH_SYSROOT-}/proc/mounts"
}

# Whether what is written to /etc is kept in memory only, as under raspi-config's overlay file system.
report_volatile_root() {
    local type options
    find_mount /etc
    # An overlay's upper layer may be mounted where only the initramfs could see it, which finds the overlay again.
    [[ $type == overlay && $options =~ upperdir=([^,]+) ]] && find_mount "${BASH_REMATCH[1]}"
    if [[ $type == @(tmpfs|ramfs|overlay) ]] || grep -qsw overlayroot=tmpfs "${FACTORBENCH_SYSROOT-}/proc/cmdline"; then
        put volatile_root 1
    fi
}

# Also where it has the value already: a reboot may take that away, and an undo must bring it back.
remember_setting() { # KIND KEY
    local key present
    resolve_key "$2"
    present=$("get_$1" "$key" 2>&1) || fail setting "cannot read $1 $key: $present"
    remember "$1" "$2" "$present"
}

find_applied() { # APPLIED KIND KEY; sets `found`
    local entry_interface entry_kind entry_key entry_value
    for found in "$1"/record/[0-9][0-9][0-9]; do
        read_entry "$found"
        [[ $entry_kind == "$2" && $entry_key == "$3" && $entry_interface == "${interface_id-}" ]] && return
    done
    return 1
}

# Copies an entry of the lease to the applied record, unless an earlier apply knows an older original.
keep_applied() { # APPLIED KIND KEY
    local entry entry_value found key entries=("$1"/record/[0-9][0-9][0-9]) next=100
    find_entry "$2" "$3" "$lease" || fail taken "the device was put back while the settings were applied"
    ((${#entries[@]})) && next=$((${entries[-1]##*/} + 1))
    {
        find_applied "$@" || {
            found=$1/record/$next
            mkdir -p -- "$1" && (umask 077 && mkdir -p -- "$1/record") && rm -f -- "$found".* &&
                { [[ ! -e $entry.kept ]] || ln -- "$entry.kept" "$found.kept"; } && ln -- "$entry" "$found"
        } && resolve_key "$3" && "get_$2" "$key" | cksum >"$found.sum" && sync -- "$1/record" "$1"
    } || fail disk "cannot save the old value in $1, so nothing was changed: its disk is full"
}

let_stay() { # KIND KEY
    local entry entry_value
    ! find_entry "$1" "$2" "$lease" || rm -f -- "$entry"{,.kept}
    sync -- "$lease/record"
}

remember_task() { # APPLIED FILE ORIGINAL
    local lease=$1
    mkdir -p -- "$1" && remember tasks "$2" "$3"
}

forget_task() { # APPLIED FILE
    local lease=$1
    forget tasks "$2"
    remove_empty_record "$1"
}

remove_empty_record() { rmdir -- "$1/record" "$1" "${1%/*}" 2>/dev/null || :; }

# Newest first.
report_applied() { # APPLIED
    local lease=$1 entries=("$1"/record/[0-9][0-9][0-9]) index entry_interface entry_kind entry_key entry_value
    for ((index = 0; index < ${#entries[@]}; index++)); do
        read_entry "${entries[-1 - index]}"
        put "applied.$index.kind" "$entry_kind"
        put "applied.$index.key" "$entry_key"
        put "applied.$index.original" "$entry_value"
        put "applied.$index.present" "$(present_value)"
    done
}

present_value() (
    # shellcheck disable=SC2317  # Called by use_interface.
    fail() { exit 1; }
    use_port "$entry_interface" && resolve_key "$entry_key" && "get_$entry_kind" "$key"
) 2>/dev/null

# Months may have passed, and the user may have edited the file. Of a key, only its value goes back.
# Where the whole file must, the edited one is kept beside it.
spare_edits() { # ENTRY
    local path dotted reload offset length syntax typed original files
    if [[ $entry_kind == config ]]; then
        config_parts "$entry_key" || return 0
        files=("$path")
        if [[ $dotted ]] && config_find "$1.kept" && original=$typed && config_find "$path"; then
            cp --preserve=all -- "$path" "$1.draft" &&
                { head -c "$offset" -- "$path" && printf %s "$original" && tail -c "+$((offset + length + 1))" -- "$path"; } \
                    >"$1.draft" && mv -f -- "$1.draft" "$1.kept"
            return
        fi
    elif [[ $entry_kind != file ]] || is_kernel_file "$entry_key" || ! match_files "$entry_key"; then
        return 0
    fi
    [[ $("get_$entry_kind" "$entry_key" | cksum) != "$(<"$1.sum")" ]] || return 0
    for path in "${files[@]}"; do
        [[ -e $path ]] || continue
        cp --preserve=all --backup=numbered -- "$path" "$path.before-undo" || return
        spared+=$path$'\n'
    done
} 2>/dev/null

# What cannot be put back stays in the record, for the next try.
undo_applied() { # APPLIED
    local lease=$1 entries=("$1"/record/[0-9][0-9][0-9]) index entry unrestored='' spared=''
    local entry_interface entry_kind entry_key entry_value
    use_port ''
    for ((index = ${#entries[@]} - 1; index >= 0; index--)); do
        entry=${entries[index]}
        read_entry "$entry"
        [[ $entry_kind != tasks ]] || continue
        # A file that is as it was needs no reload.
        if [[ $entry_kind != @(config|file) || $(present_value) != "$entry_value" ]]; then
            spare_edits "$entry" || fail disk "cannot keep the edits in $entry_key: its disk is full"
            restore_entry "$entry" || continue
        fi
        rm -f -- "$entry" "$entry".*
    done
    rm -f -- "$1"/{reload.log,config.before}
    remove_empty_record "$1"
    put spared "$spared"
    put unrestored "$unrestored"
}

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
    grep -rqsaw clocks "$1/prepared" && put pinned_clocks 1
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

# Before a second apply replaces a file that its owner has edited since the first.
spare_applied() { # APPLIED KIND KEY VALUE
    local spared_list=$lease/spared lease=$1 occasion=apply key why
    resolve_key "$3"
    defined "replaced_$2" && [[ $("get_$2" "$key") != "$4" ]] || return 0
    why=$(spare_edits "$2" "$3" 2>&1) || fail disk "$why"
}

# An undo goes back to the spelling that the first apply found, unless the owner has changed the value since.
# An entry of factorbench 0.1 has no edit, and stays so.
keep_edit() { # LEASES_ENTRY APPLIED_ENTRY IS_NEW
    local place written original former_written former_original
    [[ -e $1.edit && ($3 || -e $2.edit) ]] || return 0
    read -r 'place[0]' 'place[1]' 'place[2]' written original <"$1.edit"
    if [[ ! $3 ]]; then
        read -r _ _ _ former_written former_original <"$2.edit"
        # It may have been a template that changed it, and undoing that brings the former value back.
        if [[ $original == "$former_written" ]]; then original=$former_original; else ln -f -- "$2.edit" "$2.former"; fi
    fi
    { echo "${place[*]} $written $original" && as_written "$1.edit"; } >"$2.draft" && sync -- "$2.draft" &&
        mv -f -- "$2.draft" "$2.edit"
}

# Copies an entry of the lease to the applied record, unless an earlier apply knows an older original.
keep_applied() { # APPLIED KIND KEY
    local entry entry_value own key is_new=''
    find_entry "$2" "$3" "$lease" || fail taken "the device was put back while the settings were applied"
    own=$entry
    {
        find_entry "$2" "$3" "$1" || {
            is_new=1
            new_entry "$1" && { [[ ! -e $own.kept ]] || ln -- "$own.kept" "$entry.kept"; } && ln -- "$own" "$entry"
        } && keep_edit "$own" "$entry" "$is_new" &&
            resolve_key "$3" && "get_$2" "$key" | cksum >"$entry.sum" && sync -- "$1/record" "$1"
    } || fail disk "cannot save the old value in $1, so nothing was changed: its disk is full"
}

let_stay() { forget "$1" "$2" && sync -- "$lease/record"; } # KIND KEY

remember_task() { # APPLIED FILE ORIGINAL
    local lease=$1
    remember tasks "$2" "$3"
}

forget_task() { # APPLIED FILE
    local lease=$1
    forget tasks "$2"
    remove_empty_record "$1"
}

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

# What cannot be put back stays in the record, for the next try.
undo_applied() { # APPLIED
    local spared_list=$lease/spared lease=$1 occasion=undo
    use_port ''
    restore_settings
    rm -f -- "$1"/{reload.log,config.before}
    remove_empty_record "$1"
}

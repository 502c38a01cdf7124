# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# The agent's verbs for the changes of prepare.yml that outlast a run, which are sent only with its requests.
#
# They are settings like any other, in a record that only restore.yml puts back. It lies a level deeper than a lease,
# so no run finds it. The kinds `block`, `created` and `clocks` exist only here.

block_begin='# BEGIN factorbench' block_end='# END factorbench'

# ROOT is put before /proc, /etc, /boot and the user's home.
use_prepared() { # ROOT
    local state=${FACTORBENCH_STATE:-/var/lib/factorbench} place
    lease=$state/prepared/board root=$1 FACTORBENCH_NVPMODEL_CONF=$1/etc/nvpmodel.conf
    reboot_advice="run 'sudo nvpmodel -m MODE' on the board, answer YES, and run this again"
    for place in "$state" "$state"/prepared?(.old) "$lease"; do
        [[ ! -e $place ]] || is_private "$place" ||
            fail setting "others can write to $place, so it is not trusted. Check it, then chown and chmod go-w it"
    done
    [[ ! -f $state/prepared ]] || mv -- "$state/prepared" "$state/prepared.old"
    [[ ! -f $state/prepared.old ]] || { convert_record <"$state/prepared.old" && rm -f -- "$state/prepared.old"; }
}

# factorbench 0.1 kept one file, with a line of KIND, SUBJECT and DETAIL for each change.
convert_record() {
    local kind subject detail entry entry_value stored=${lease%/*/*}/jetson_clocks.conf
    while IFS=$'\t' read -r kind subject detail; do
        case $kind in
            block | created) remember "$kind" "$detail $subject" '' ;;
            nvpmodel) remember nvpmodel '' "$(nvpmodel_modes | sed -n "s/^$((10#$detail)) //p")" ;;
            clocks) clocks_stored_in=$stored remember clocks "$subject" '' ;;
        esac
    done
    rm -f -- "$stored"
}

change_for_good() { # KIND KEY VALUE
    [[ $("get_$1" "$2" 2>/dev/null) == "$3" ]] || { apply_setting "$@" && changed=1 && put changed 1; }
}

undo_prepared() {
    restore_settings
    remove_empty_record "$lease"
}

# The key of a file is "OWNER PATH". It is edited with its owner's rights, so that a link in a home cannot redirect root.
as_owner() { # KEY COMMAND...; the path is added
    if [[ ${1%% *} == "$(id -un)" ]]; then "${@:2}" "${1#* }"; else runuser -u "${1%% *}" -- "${@:2}" "${1#* }"; fi
}

# Our lines at the end of a file.
get_block() { [[ ! -e ${1#* } ]] || as_owner "$1" sed -n "/^$block_begin/,/^$block_end/{/^$block_begin\|^$block_end/!p}"; }

set_block() {
    local file=${1#* }
    # Without its end marker, sed would take the rest of the file for the block.
    [[ $(grep -c "^$block_begin" "$file") == "$(grep -c "^$block_end" "$file")" ]] ||
        { echo "'$block_begin' and '$block_end' do not pair up. Remove factorbench's lines by hand, and run this again" && return 1; }
    as_owner "$1" sed --in-place --follow-symlinks "/^$block_begin/,/^$block_end/d" || return
    [[ $2 ]] || return 0
    [[ ! $(as_owner "$1" tail -c 1) ]] || echo | as_owner "$1" tee -a >/dev/null
    printf '%s\n' "$block_begin" "$2" "$block_end" | as_owner "$1" tee -a >/dev/null && sync -- "$file"
}

# A private file that was not there. One that its owner has filled since stays.
get_created() { [[ ! -e ${1#* } ]] || echo present; }
is_back_created() { :; }

set_created() {
    if [[ $2 ]]; then
        as_owner "${1%/*}" mkdir -p -m 700 && as_owner "$1" install -m 600 /dev/null
    else
        [[ -s ${1#* } ]] || as_owner "$1" rm -f
    fi
}

# What jetson_clocks has pinned, which lasts until the next boot. The key is the boot's id.
get_clocks() { :; }
keep_clocks() { if [[ -e ${clocks_stored_in-} ]]; then cp -- "$clocks_stored_in" "$2"; else jetson_clocks --store "$2" >&2; fi; }
put_back_clocks() { [[ $1 != "$(<"$root/proc/sys/kernel/random/boot_id")" ]] || jetson_clocks --restore "$2"; }

authorise_key() { # USER PUBLIC_KEY
    local file blob
    file=$root$(getent passwd "$1" | cut -d : -f 6)/.ssh/authorized_keys
    read -r _ blob _ <<<"$2"
    grep -sv '^ *#' "$file" | grep -qF -- "$blob" && return
    change_for_good created "$1 $file" present
    change_for_good block "$1 $file" "$(get_block "$1 $file" && echo "$2")"
}

is_board() { grep -qszx -- "$1" "$root/proc/device-tree/compatible"; }

set_temp_soft_limit() {
    local config=$root/boot/firmware/config.txt
    [[ $1 =~ ^(6[0-9]|70)$ ]] || fail setting "prepare_temp_soft_limit_c: $1 is out of range. Give 60 to 70"
    [[ -e $config ]] || config=$root/boot/config.txt # Before Debian 12.
    [[ -e $config ]] || fail setting "there is no config.txt in /boot/firmware or /boot. Mount the boot partition"
    # [all] ends any filter for other models above it.
    change_for_good block "$(id -un) $config" $'[all]\n'"temp_soft_limit=$1"
    put note "temp_soft_limit=$1 is in config.txt, and counts from the next boot."
}

set_jetson_profile() { # MODE, or nothing for the top one
    local id name='none (the board has no nvpmodel.conf)' boot entry entry_value changed=''
    if [[ -e $FACTORBENCH_NVPMODEL_CONF ]]; then
        id=$(nvpmodel_id "${1:-max}" 2>&1) || fail setting "prepare_nvpmodel_mode: $id"
        name=$(nvpmodel_modes | sed -n "s/^$id //p")
        change_for_good nvpmodel '' "$name"
    fi
    boot=$(<"$root/proc/sys/kernel/random/boot_id")
    find_entry clocks "$boot" "$lease" || { remember clocks "$boot" '' && changed=1 && put changed 1; }
    # It must follow nvpmodel.
    [[ ! $changed ]] || jetson_clocks >&2 || fail setting "jetson_clocks failed. Run it on the board to see why"
    put note "nvpmodel mode $name; jetson_clocks holds until the next boot."
}

set_profile() { # NVPMODEL_MODE TEMP_SOFT_LIMIT
    if is_board 'nvidia,tegra.*'; then
        set_jetson_profile "$1"
    elif is_board 'raspberrypi,3-model-[ab]-plus'; then
        set_temp_soft_limit "$2"
    else
        put note 'there is no profile for this board.'
    fi
}

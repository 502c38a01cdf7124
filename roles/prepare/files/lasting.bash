#!/bin/bash
# Makes and undoes the changes that outlast a run. Each is written to STATE/prepared before it is made.
#
#   lasting.bash STATE ROOT key USER PUBLIC_KEY
#   lasting.bash STATE ROOT profile NVPMODEL_MODE TEMP_SOFT_LIMIT
#   lasting.bash STATE ROOT undo
#
# ROOT is put before /proc, /etc and /boot. The last line of output is JSON.
# A line of the record is KIND, SUBJECT and DETAIL, separated by tabs.
set -euo pipefail
umask 022
export LC_ALL=C
PATH=$PATH:/usr/sbin:/sbin

readonly STATE=$1 ROOT=$2
readonly RECORD=$STATE/prepared CLOCKS=$STATE/jetson_clocks.conf
readonly BEGIN='# BEGIN factorbench' END='# END factorbench'
changed=false note=

fail() {
    echo "$*" >&2
    exit 1
}

# The record tells root what to edit, so nobody else may have been able to write it.
check_owner() {
    [[ -O $1 && -z $(find -H "$1" -maxdepth 0 -perm /022) ]] ||
        fail "$1 can be written by others than $(id -un), so it is not trusted. Check it, then chown and chmod go-w it."
}

is_recorded() {
    [[ -e $RECORD && $'\n'$(<"$RECORD") == *$'\n'"$1"$'\t'"$2"$'\t'* ]]
}

# Only the first entry for a subject counts: it holds the state before any change of ours.
record() {
    mkdir -p "$STATE"
    check_owner "$STATE"
    is_recorded "$1" "$2" || printf '%s\t%s\t%s\n' "$1" "$2" "$3" >>"$RECORD"
    sync "$RECORD"
    changed=true
}

# A user's files are edited with that user's rights, so that a link in their home cannot redirect root.
as() {
    if [[ $1 == "$(id -un)" ]]; then "${@:2}"; else runuser -u "$1" -- "${@:2}"; fi
}

add_block() {
    local owner=$1 file=$2
    [[ -z $(as "$owner" tail -c 1 "$file") ]] || echo | as "$owner" tee -a "$file" >/dev/null
    printf '%s\n' "$BEGIN" "${@:3}" "$END" | as "$owner" tee -a "$file" >/dev/null
    sync "$file"
}

remove_blocks() {
    local owner=$1 file=$2
    [[ -e $file ]] || return 0
    # Without its end marker, sed would take the rest of the file for the block.
    [[ $(grep -c "^$BEGIN" "$file") == "$(grep -c "^$END" "$file")" ]] ||
        fail "$file: '$BEGIN' and '$END' do not pair up. Remove factorbench's lines by hand, then run this again."
    as "$owner" sed --in-place --follow-symlinks "/^$BEGIN/,/^$END/d" "$file"
}

authorise_key() {
    local user=$1 key=$2 folder file blob
    folder=$ROOT$(getent passwd "$user" | cut -d : -f 6)/.ssh
    file=$folder/authorized_keys
    read -r _ blob _ <<<"$key"
    if [[ -e $file ]] && awk -v blob="$blob" '!/^ *#/ && index($0, blob) { found = 1 } END { exit !found }' "$file"; then
        return
    fi
    if [[ ! -e $file ]]; then
        record created "$file" "$user"
        as "$user" mkdir -p -m 700 "$folder"
        as "$user" install -m 600 /dev/null "$file"
    fi
    record block "$file" "$user"
    add_block "$user" "$file" "$key"
}

is_board() {
    local compatible=$ROOT/proc/device-tree/compatible
    [[ -e $compatible ]] && grep --null-data --line-regexp --quiet "$1" "$compatible"
}

set_temp_soft_limit() {
    local setting=temp_soft_limit=$1 config=$ROOT/boot/firmware/config.txt
    [[ $1 =~ ^(6[0-9]|70)$ ]] || fail "prepare_temp_soft_limit_c: $1 is out of range. Give 60 to 70."
    [[ -e $config ]] || config=$ROOT/boot/config.txt # Before Debian 12.
    [[ -e $config ]] || fail "There is no config.txt in /boot/firmware or /boot. Mount the boot partition."
    note="$setting is in config.txt, and counts from the next boot."
    [[ $(sed -n "/^$BEGIN/,/^$END/p" "$config") != *"$setting"* ]] || return 0
    record block "$config" "$(id -un)"
    remove_blocks "$(id -un)" "$config"
    add_block "$(id -un)" "$config" '[all]' "$setting" # [all] ends any filter for other models above it.
}

# Prints "ID NAME" for each mode.
nvpmodel_modes() {
    sed -nE 's/^\s*<\s*POWER_MODEL\s+ID=([0-9]+)\s+NAME=([[:alnum:]_.-]+).*/\1 \2/p' "$ROOT/etc/nvpmodel.conf"
}

# Mode 0 is not the top one on Xavier NX or Orin Nano. The order: MAXN_SUPER, MAXN, most watts, most cores.
top_mode() {
    local id name rank watts cores
    nvpmodel_modes | while read -r id name; do
        rank=0 watts=0 cores=0
        [[ $name != *MAXN* ]] || rank=1
        [[ $name != *MAXN_SUPER* ]] || rank=2
        [[ ! $name =~ ([0-9]+)W ]] || watts=${BASH_REMATCH[1]}
        [[ ! $name =~ ([0-9]+)CORE ]] || cores=${BASH_REMATCH[1]}
        echo "$rank $watts $cores $id $name"
    done | sort -k1,1nr -k2,2nr -k3,3nr -k4,4n | sed -n '1s/.* //p'
}

current_mode() {
    nvpmodel -q 2>&1 | sed -n '/NV Power Mode/,$p' | grep -x -m 1 '[0-9][0-9]*' ||
        fail "nvpmodel -q names no mode. Run it on the board to see why."
}

switch_mode() {
    local said status=0
    [[ $(current_mode) != "$1" ]] || return 0
    # Some changes ask for a reboot, and YES would reboot on the spot.
    said=$(nvpmodel -m "$1" 2>&1 <<<no) || status=$?
    [[ $(current_mode) == "$1" ]] ||
        fail "nvpmodel did not change to mode $1 (status $status): $said" \
            "If it wants a reboot, run 'sudo nvpmodel -m $1' on the board, answer YES, and run this again."
}

boot_id() {
    cat "$ROOT/proc/sys/kernel/random/boot_id"
}

set_jetson_profile() {
    local name=$1 id before boot
    if [[ ! -e $ROOT/etc/nvpmodel.conf ]]; then
        name='none (the board has no nvpmodel.conf)'
    else
        name=${name:-$(top_mode)}
        id=$(nvpmodel_modes | awk -v name="$name" 'toupper($2) == toupper(name) { print $1 }')
        [[ -n $id ]] || fail "prepare_nvpmodel_mode: /etc/nvpmodel.conf has no mode '$name'." \
            "Choose from: $(nvpmodel_modes | cut -d ' ' -f 2 | paste -s -d ' ')"
        before=$(current_mode)
        if [[ $before != "$id" ]]; then
            record nvpmodel mode "$before"
            switch_mode "$id"
        fi
    fi
    # jetson_clocks lasts until the next boot, and must follow nvpmodel.
    boot=$(boot_id)
    if ! is_recorded clocks "$boot"; then
        mkdir -p "$STATE"
        check_owner "$STATE"
        rm -f "$CLOCKS" # --store asks before it overwrites.
        jetson_clocks --store "$CLOCKS" >&2
        record clocks "$boot" -
    fi
    [[ $changed == false ]] || jetson_clocks >&2
    note="nvpmodel mode $name; jetson_clocks holds until the next boot."
}

set_profile() {
    if is_board 'nvidia,tegra.*'; then
        set_jetson_profile "$1"
    elif is_board 'raspberrypi,3-model-[ab]-plus'; then
        set_temp_soft_limit "$2"
    else
        note='there is no profile for this board.'
    fi
}

undo_entry() {
    local kind=$1 subject=$2 detail=$3
    case $kind in
    block) remove_blocks "$detail" "$subject" ;;
    created) [[ -s $subject ]] || as "$detail" rm -f "$subject" ;;
    nvpmodel) switch_mode "$detail" ;;
    clocks)
        [[ $subject != "$(boot_id)" ]] || jetson_clocks --restore "$CLOCKS" >&2
        rm -f "$CLOCKS"
        ;;
    *) fail "$RECORD: unknown entry '$kind'. Undo it with the version of factorbench that wrote it." ;;
    esac
}

# Newest first. An entry goes only once it is undone, so a failed undo can be run again.
undo() {
    local kind subject detail
    [[ -e $RECORD ]] || return 0
    check_owner "$STATE"
    check_owner "$RECORD"
    while IFS=$'\t' read -r kind subject detail < <(tail -n 1 "$RECORD"); do
        undo_entry "$kind" "$subject" "$detail"
        sed --in-place '$d' "$RECORD"
    done
    rm "$RECORD"
    changed=true
}

case $3 in
key) authorise_key "$4" "$5" ;;
profile) set_profile "$4" "$5" ;;
undo) undo ;;
*) fail "lasting.bash: unknown verb '$3'." ;;
esac
echo "{\"changed\": $changed, \"note\": \"$note\"}"

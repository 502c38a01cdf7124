# shellcheck shell=bash
# Numbers mean different modes on different boards, so the mode is recorded by name.

shared_nvpmodel() { :; }

nvpmodel_modes() { # Prints "ID NAME" for each.
    sed -nE 's/^\s*<\s*POWER_MODEL\s+ID=([0-9]+)\s+NAME=([^[:space:]>]+).*/\1 \2/p' "${FACTORBENCH_NVPMODEL_CONF:-/etc/nvpmodel.conf}"
}

# MAXN_SUPER, or else MAXN. An Orin Nano or a Xavier NX may have neither, and then names its modes by their watts and cores.
nvpmodel_highest() {
    local id name watts cores
    while read -r id name; do
        watts=0 cores=0
        [[ ! $name =~ ([0-9]+)W ]] || watts=${BASH_REMATCH[1]}
        [[ ! $name =~ ([0-9]+)CORE ]] || cores=${BASH_REMATCH[1]}
        [[ $name != *MAXN* ]] || watts=9998
        [[ $name != *MAXN_SUPER* ]] || watts=9999
        echo "$watts $cores $id"
    done < <(nvpmodel_modes) | sort -s -k 1,1nr -k 2,2nr | sed -n '1{/^0 /d;s/.* //p}'
}

nvpmodel_id() { # NAME_OR_ID
    local id name names=''
    [[ ${1,,} == max ]] && id=$(nvpmodel_highest) && [[ $id ]] && echo "$id" && return
    while read -r id name; do
        [[ $id == "$1" || ${name^^} == "${1^^}" ]] && echo "$id" && return
        names+=" $name"
    done < <(nvpmodel_modes)
    echo "this board has no power mode $1. It has:$names" >&2
    return 1
}

get_nvpmodel() {
    [[ $(bounded 20 nvpmodel -q 2>&1 </dev/null) =~ NV\ Power\ Mode:\ ([^[:space:]]+) ]] ||
        { echo "nvpmodel names no power mode" >&2 && return 1; }
    echo "${BASH_REMATCH[1]}"
}

show_nvpmodel() {
    local name id
    name=$(get_nvpmodel) || return
    id=$(nvpmodel_id "$name")
    if [[ $id == "$(nvpmodel_highest)" ]]; then echo "$name max $id"; else echo "$name $id"; fi
}

# jetson_clocks raises the lowest clock to the highest.
clocks_are_pinned() {
    local folder=${FACTORBENCH_SYSROOT-}/sys/devices/system/cpu/cpu0/cpufreq
    [[ -r $folder/scaling_min_freq && $(<"$folder/scaling_min_freq") == "$(<"$folder/scaling_max_freq")" &&
        $(<"$folder/scaling_min_freq") != "$(<"$folder/cpuinfo_min_freq")" ]]
}

can_nvpmodel() {
    local id
    id=$(nvpmodel_id "$2") || return
    if [[ ! ${may_reboot-} && $(show_nvpmodel) != *" $id" ]] && clocks_are_pinned; then
        echo "jetson_clocks has pinned the clocks, after which a new power mode needs a reboot." \
            "Reboot the board and leave jetson_clocks out, or give the factor 'reboot: true'"
        return 1
    fi
}

# Some changes ask whether to reboot now, and leave the mode as it was unless the answer is YES.
set_nvpmodel() {
    local id said advice=${reboot_advice-"give the factor 'reboot: true'"}
    id=$(nvpmodel_id "$2") || return
    [[ $(show_nvpmodel) != *" $id" ]] || return 0
    said=$(bounded 60 nvpmodel -m "$id" 2>&1 <<<"${may_reboot:-no}") && [[ $said != *'NVPM ERROR'* ]] && return
    echo "nvpmodel did not change the mode (${said##*$'\n'}). If the change needs a reboot, ${advice//MODE/$id}" >&2
    return 1
}

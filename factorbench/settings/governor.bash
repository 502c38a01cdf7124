# shellcheck shell=bash disable=SC2154  # The agent sets $lease and $entry_value.

find_governors() {
    local found file
    in_order "${FACTORBENCH_SYSROOT-}"/sys/devices/system/cpu/cpufreq/policy*/scaling_governor
    governors=()
    # The policy of a CPU that is offline cannot be read.
    for file in "${found[@]}"; do read -r _ 2>/dev/null <"$file" && governors+=("$file"); done
}

shared_governor() { :; }

# shellcheck disable=SC2034  # It is the caller's.
files_governor() { local governors && find_governors && files=("${governors[@]}"); }

get_governor() {
    local governors
    find_governors
    get_each "this kernel does not scale the CPUs' clocks" "${governors[@]}"
}

set_governor() {
    local governors entry entry_value
    find_governors
    set_each "$2" "${governors[@]}" || return
    ! find_entry governor '' "$lease" || [[ ! -e $entry.kept ]] || tune_governors "$entry.kept"
}

# A governor's own values, such as the up_threshold that raspi-config gives ondemand at boot. The kernel forgets them
# when the last CPU leaves that governor.
keep_governor() {
    local governors file name tunable value
    find_governors
    for file in "${governors[@]}"; do
        name=$(<"$file")
        # They are in the policy's folder or, where all policies share them, beside it.
        for tunable in "${file%/*}/$name"/* "${file%/*/*}/$name"/*; do
            [[ $(stat -c %A -- "$tunable") == *w* ]] || continue
            read -r value <"$tunable" || continue
            echo "${tunable#"${FACTORBENCH_SYSROOT-}"} $value" >>"$2" || return
        done
    done
}

put_back_governor() { set_governor '' "$entry_value"; }

# Twice, since one threshold may be refused until the other has moved.
tune_governors() { # FILE
    local tunable value refused
    for _ in 1 2; do
        refused=''
        while read -r tunable value; do
            tunable=${FACTORBENCH_SYSROOT-}$tunable
            [[ ! -e $tunable || $(<"$tunable") == "$value" ]] || echo "$value" >"$tunable" || refused=1
        done <"$1"
        [[ $refused ]] || return 0
    done
    return 1
}

can_governor() {
    local governors name offered
    find_governors
    offered=$(cat -- "${governors[@]/%scaling_governor/scaling_available_governors}" | tr -s ' ' '\n' | sort -u)
    for name in ${2//;/ }; do
        # The kernel loads a governor's module when it is asked for it.
        grep -qxF -- "$name" <<<"$offered" || bounded 10 modinfo "cpufreq_$name" &>/dev/null ||
            { echo "this kernel has no governor $name. It has: ${offered//$'\n'/ }" && return 1; }
    done
}

# shellcheck shell=bash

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
    local governors
    find_governors
    set_each "$2" "${governors[@]}"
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

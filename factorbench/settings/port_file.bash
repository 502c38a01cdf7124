# shellcheck shell=bash disable=SC2154  # The agent sets $interface.

port_folder() { echo "${FACTORBENCH_SYSROOT-}/sys/class/net/$interface"; }

get_port_file() {
    local name values=()
    for name in $1; do
        [[ -f $(port_folder)/$name ]] || { echo "this kernel gives $interface no $name" >&2 && return 1; }
        values+=("$(<"$(port_folder)/$name")")
    done
    echo "${values[*]}"
}

set_port_file() {
    local name values index=0
    read -r -a values <<<"$2"
    for name in $1; do echo "${values[index++]}" >"$(port_folder)/$name" || return; done
}

can_port_file() {
    local name
    for name in $1; do can_file "$(port_folder)/$name" || return; done
}

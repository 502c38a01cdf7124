# shellcheck shell=bash
# A kernel parameter. As with sysctl(8), a name whose first separator is a slash keeps its dots.

sysctl_path() { # NAME; sets `path`
    path=$1
    if [[ ${1%%/*} == *.* ]]; then
        path=${path//\//$'\n'}
        path=${path//.//}
        path=${path//$'\n'/.}
    fi
    path=${FACTORBENCH_SYSROOT-}/proc/sys/$path
}

# shellcheck disable=SC2034  # It is the caller's.
files_sysctl() { local path && sysctl_path "$1" && files=("$path"); }

get_sysctl() {
    local path text
    sysctl_path "$1"
    [[ -f $path && $path != */../* ]] || { echo "this kernel has no sysctl $1" >&2 && return 1; }
    text=$(<"$path") && printf '%s\n' "${text//$'\t'/ }"
}

set_sysctl() {
    local path
    sysctl_path "$1"
    printf '%s\n' "$2" >"$path"
}

can_sysctl() {
    local path
    sysctl_path "$1"
    can_file "$path"
}

shared_sysctl() {
    local path
    sysctl_path "$1"
    [[ $path != /proc/sys/net/* || ! -w $path ]]
}

# A limit such as vm.dirty_ratio can also be given in bytes. Writing one form makes the other 0.
keep_sysctl() {
    local other
    case $1 in
        vm[./]dirty_?(background_)ratio) other=${1%ratio}bytes ;;
        vm[./]dirty_?(background_)bytes) other=${1%bytes}ratio ;;
        *) return 0 ;;
    esac
    [[ $(get_sysctl "$1") != 0 || $(get_sysctl "$other") == 0 ]] || echo "$other $(get_sysctl "$other")" >"$2"
}

put_back_sysctl() {
    local name value
    read -r name value <"$2" && set_sysctl "$name" "$value"
}

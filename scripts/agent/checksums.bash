# shellcheck shell=bash
# What an upgrade or an edit would change on a device. It is only read.
# shellcheck disable=SC2154  # core.bash sets the rest.

describe_kernel() {
    put kernel "$(uname -srm)"
    # Debian keeps the release's name through a security update.
    put kernel_build "$(uname -v)"
}

describe_driver() { put driver_info "$(bounded 10 ethtool -i "$interface" 2>/dev/null)"; }

# A program is given by its name or its path, and brings its libraries. What cannot be read is left out.
report_checksums() { # PROGRAM... -- FILE_OR_FOLDER...
    local files=() path
    for (( ; $#; )); do
        path=$1
        shift
        [[ $path == -- ]] && break
        if [[ $path != */* ]]; then hash -- "$path" 2>/dev/null && path=${BASH_CMDS[$path]-}; fi
        [[ $path == /* && -f $path && -x $path ]] && files+=("$path")
    done
    if ((${#files[@]})); then
        while read -r _ _ path _; do
            [[ $path == /* ]] && files+=("$path")
        done < <(bounded 30 ldd "${files[@]}" 2>/dev/null | sort -u -k 3,3)
    fi
    for path; do [[ -e $path ]] && files+=("$path"); done
    ((${#files[@]})) || return 0
    # A board would take minutes over a large model, so that is known by its size and time.
    put checksums "$(bounded 100 find -L "${files[@]}" -type f \( -size -65M -exec sha256sum {} + \
        -o -printf '%s@%T@  %p\n' \) 2>/dev/null)"
}

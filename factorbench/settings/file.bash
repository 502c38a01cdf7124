# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# The content of a file, or of each file that a pattern matches.

is_kernel_file() { [[ $(realpath -m -- "$1") =~ ^/(sys|proc)/ ]]; }
is_pattern() { [[ $1 == *[\*\?\[]* && ! -e $1 ]]; }

# Sets `files`. Outside the kernel, a file that appears after the first change is left alone: it was not kept.
match_files() { # KEY
    local entry entry_value file IFS=''
    files=("$1")
    is_pattern "$1" || return 0
    files=()
    if ! is_kernel_file "$1" && find_entry file "$1" "${lease-}"; then
        while read -r -d '' file && read -r -d '' _; do files+=("$file"); done <"$entry.kept"
    else
        for file in $1; do [[ ! -f $file ]] || files+=("$file"); done
    fi
    ((${#files[@]})) || { echo "no file matches $1" >&2 && return 1; }
}

files_file() { match_files "$1"; }
replaced_file() { [[ $1 != /@(sys|proc)/* ]] && ! is_kernel_file "$1" && match_files "$1"; }

read_file() {
    local text
    [[ -f $1 && -r $1 ]] || { echo "$1 is not a file that can be read" >&2 && return 1; }
    text=$(<"$1") || return
    # A kernel file that offers a choice marks the present one: "always [madvise] never".
    if is_kernel_file "$1" && [[ $text =~ \[([^]]+)\] ]]; then text=${BASH_REMATCH[1]}; fi
    printf '%s\n' "$text"
}

get_file() {
    local files file text all=()
    match_files "$1" || return
    for file in "${files[@]}"; do
        text=$(read_file "$file") || return
        [[ ${#all[@]} != 0 && $text == "${all[0]}" ]] || all+=("$text")
    done
    if ((${#all[@]} > 1)); then printf 'files that differ: %s\n' "${all[*]}"; else printf '%s\n' "$text"; fi
}

set_file() {
    local files file
    match_files "$1" || return
    for file in "${files[@]}"; do printf '%s\n' "$2" >"$file" || return; done
}

can_file() {
    local files file
    match_files "$1" || return
    for file in "${files[@]}"; do
        # Root may open a read-only file of sysfs, so the mode is asked too.
        [[ -w $file && $(stat -L -c %A -- "$file") == *w* ]] || { echo "$file cannot be written" && return 1; }
    done
}

shared_file() {
    local files file
    match_files "$1" 2>/dev/null || return
    for file in "${files[@]}"; do
        is_kernel_file "$file" && [[ ! $(realpath -m -- "$file") =~ ^/(proc/sys/net|sys/devices/(.*/)?net)/ ]] && return
    done
    return 1
}

# One file is kept as it is. A pattern's are kept as names and contents in base64, each ended by a NUL.
keep_file() {
    local files file content
    is_pattern "$1" || { is_kernel_file "$1" || cat -- "$1" >"$2"; return; }
    match_files "$1" || return
    for file in "${files[@]}"; do
        content=$(set -o pipefail && if is_kernel_file "$file"; then read_file "$file"; else cat -- "$file"; fi | base64 -w0) &&
            printf '%s\0' "$file" "$content" || return
    done >"$2"
}

put_back_file() {
    local file content status=0
    is_pattern "$1" || { cmp -s -- "$2" "$1" || cat -- "$2" >"$1"; return; }
    while IFS= read -r -d '' file && read -r -d '' content; do
        # A queue or a CPU may be gone.
        [[ ! -e $file ]] && is_kernel_file "$file" && continue
        base64 -d <<<"$content" >"$file" || status=1
    done <"$2"
    return "$status"
}

# shellcheck shell=bash
# Where a whole file is replaced and its owner has edited it meanwhile, their version is kept beside it.
#
# Beside an entry of the record, ENTRY.sum has the checksum of each value that we have written.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

# Before the value is written, so that a crash cannot make it pass for the owner's.
note_written() { # KIND KEY VALUE
    local entry entry_value key files
    resolve_key "$2"
    defined "replaced_$1" && "replaced_$1" "$key" 2>/dev/null && find_entry "$1" "$2" "$lease" || return 0
    { cksum <<<"$3" >>"$entry.sum" && sync -- "$entry.sum"; } || fail disk "cannot write to $lease: its disk is full"
}

spare_edits() { # KIND KEY
    local entry entry_value key files file place sum
    resolve_key "$2"
    defined "replaced_$1" && "replaced_$1" "$key" 2>/dev/null && find_entry "$1" "$2" "$lease" || return 0
    [[ $("get_$1" "$key" 2>/dev/null) != "$entry_value" ]] || return 0
    sum=$("get_$1" "$key" 2>/dev/null | cksum)
    # Another lease of this device may have written it.
    for place in "${lease%/*}"/*/; do
        find_entry "$1" "$2" "${place%/}" && grep -qsxF -- "$sum" "$entry.sum" && return
    done
    for file in "${files[@]}"; do [[ ! -s $file ]] || spare_file "$file" || return; done
}

# `occasion` is restore, apply or undo. An earlier copy is never overwritten.
spare_file() { # FILE
    local name=$1.before-${occasion:-restore} copy number=1
    copy=$name
    while [[ -e $copy || -L $copy ]] && ! cmp -s -- "$1" "$copy"; do copy=$name.$((++number)); done
    if [[ ! -e $copy ]] && ! { cp --preserve=all -- "$1" "$copy" && sync -- "$copy"; }; then
        rm -f -- "$copy"
        echo "$1 has been edited meanwhile, and that version cannot be kept in $copy" >&2
        return 1
    fi
    echo "$1 had to be replaced whole. What it held, with any edits of yours, is in $copy." \
        >>"${spared_list:-$lease/spared}" || :
}

report_spared() { [[ ! -e $lease/spared ]] || { put_file spared "$lease/spared" && rm -f -- "$lease/spared"; }; }

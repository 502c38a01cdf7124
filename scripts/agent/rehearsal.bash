# shellcheck shell=bash
# Trying a setting before the first trial: see factorbench/run/preflight/rehearsal.py.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

# Reports under NAME what the device holds after VALUE was set, and under NAME.refused why it would not take it.
try_setting() { # NAME KIND KEY VALUE
    local key present entry entry_value why=''
    resolve_key "$3"
    present=$("get_$2" "$key" 2>/dev/null)
    if [[ $present != "$4" ]]; then
        remember "$2" "$3" "$present"
        find_entry "$2" "$3" "$lease"
        # Some values cannot be written back, such as the 0 of kernel.modules_disabled. Writing the present one finds
        # that out while nothing has changed.
        if [[ ! -e $entry.kept && $present == "$entry_value" ]] && ! why=$("set_$2" "$key" "$present" 2>&1); then
            put "$1.refused" "the device refuses its present value, $present, which could not be put back: ${why#*: line +([0-9]): }"
        elif ! why=$("set_$2" "$key" "$4" 2>&1); then
            put "$1.refused" "the device refused $4: ${why#*: line +([0-9]): }"
        fi
    fi
    read_setting "$1" "$2" "$3"
}

report_mask() { # NAME KIND KEY
    local key
    resolve_key "$3"
    put "$1" "$("masked_$2" "$key")"
}

# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# A configuration file as it was found and as some settings would leave it. The file itself is not touched.

preview_config() { # NAME [KEY VALUE]...; all of one file
    local name=$1 path dotted reload offset length syntax typed spelt entry original draft=$lease/config.preview
    local entry_interface entry_kind entry_key entry_value
    config_parts "$2" || return
    original=$path
    for entry in "$lease"/record/[0-9][0-9][0-9]; do
        read_entry "$entry"
        [[ $entry_kind == config && $(config_parts "$entry_key" && echo "$path") == "$path" ]] || continue
        original=$entry.kept && break
    done
    (umask 077 && cat -- "$original" >"$draft" && : >"$draft.next") || return
    while (($# > 1)); do
        config_parts "$2" || return
        if [[ ! $dotted ]]; then
            printf '%s\n' "$3"
        elif config_find "$draft" && [[ $typed != @("$3"|\""$3"\"|\'"$3"\') ]]; then
            spelt=$(config_spelt "$3") || return
            head -c "$offset" -- "$draft" && printf %s "$spelt" && tail -c "+$((offset + length + 1))" -- "$draft"
        else
            cat -- "$draft"
        fi >"$draft.next" && cat -- "$draft.next" >"$draft" || return
        shift 2
    done
    put_whole "$name.before" "$original"
    put_whole "$name.after" "$draft"
    rm -f -- "$draft" "$draft.next"
}

put_whole() { [[ -r $2 ]] && (($(wc -c <"$2") <= 4194304)) && put_file "$1" "$2" 4194304; } # NAME FILE

# shellcheck shell=bash disable=SC2034,SC2154  # The agent's files share their variables.
# A key is the quoted words PATH [KEY [RELOAD]]. With no KEY the value is the whole file.
# Only the bytes of the value change, so comments and layout stay, and a file is replaced in one step.

# Prints the offset, the length and the syntax of each value of the dotted key in $wanted.
# shellcheck disable=SC2016  # It is awk.
config_finder='
function here() { return substr(text, at, 1) }
function joined(path, name) { return path == "" ? name : path "." name }
function found(path) { if (path == wanted) { print from - 1, size, syntax; hits++ } }
function ahead(pattern) { if (!match(substr(text, at, end - at), pattern)) return 0; at += RLENGTH; return 1 }
function token(stop,    rest) {
    from = at; rest = substr(text, at, 4096); sub(/\r?\n.*/, "", rest)
    if (match(rest, /^"([^"\\]|\\.)*"|^\047([^\047]|\047\047)*\047/)) { size = RLENGTH; word = substr(rest, 2, size - 2) }
    else { if (match(rest, stop)) rest = substr(rest, 1, RSTART - 1); sub(/[ \t]+$/, "", rest); size = length(word = rest) }
    at += size
}
function blanks() {
    for (; here() ~ /[ \t\r\n#]/ || substr(text, at, 2) == "//"; at++)
        if (here() ~ /[#\/]/) at += index(substr(text, at), "\n") - 1
}
function flow(path,    opened, count, name) {
    blanks(); opened = here()
    if (opened !~ /[[{]/) { token("[],}]|[ \t]#"); if (size) found(path); else at++; return }
    for (at++; blanks() here() !~ /^[]}]?$/;) {
        if (here() == ",") at++
        else if (opened == "[") flow(joined(path, count++))
        else { token("[:,}]"); name = word; blanks(); if (here() == ":") { at++; flow(joined(path, name)) } }
    }
    at++
}
function enter(column, name, is_item) {
    while (depth && (columns[depth] > column || columns[depth] == column && (items[depth] || !is_item))) depth--
    if (is_item) name = counts[paths[depth]]++
    paths[depth + 1] = joined(paths[depth], name); columns[++depth] = column; items[depth] = is_item
}
function yaml_line(start,    column) {
    if (start < resume || ahead("^([ \t]*(#|\r?$)|%|---|[.][.][.])")) return
    ahead("^ *")
    if (literal && at - start >= literal) return
    literal = 0
    for (column = at; ahead("^-( +|\r?$)"); column = at) enter(column - start, "", 1)
    if (here() !~ /[[{#]/) {
        token(":([ \t]|$)|[ \t]#")
        if (ahead("^[ \t]*:([ \t]+|\r?$)")) enter(column - start, word, 0); else at = column
    }
    while (ahead("^[&!][^ \t]*[ \t]*"));
    if (here() ~ /[|>]/) literal = columns[depth] + 1
    else if (here() ~ /[[{]/) { flow(paths[depth]); resume = at }
    else if (here() != "#") { token("[ \t]#"); if (size) found(paths[depth]) }
}
function plain_line(    name, has_braces) {
    if (ahead("^[ \t]*[[]")) { token("[]]"); section = tolower(word) "."; return }
    name = tolower(wanted)
    if (section != "" && index(name, section) == 1) name = substr(name, length(section) + 1)
    has_braces = substr(text, at, end - at) ~ /[{]/
    do {
        ahead("^[ \t]*(export[ \t]+)?")
        if (tolower(substr(text, at, length(name))) != name) continue
        at += length(name)
        if (ahead("^[ \t]*[=:][ \t]*")) { token("[ \t][#;]|;[ \t]*$"); found(wanted) }
        else if (substr(text, at, end - at) !~ /^[^#;]* = / && ahead("^[ \t]+")) { token("[ \t]#|;|[{]"); if (size) found(wanted) }
    } while (has_braces && ahead("^[^#;{]*[;{]"))
}
function scan(as,    line) {
    syntax = as; depth = 0
    if (as == "json") { at = starts[1]; flow(""); return }
    for (line = 1; line <= NR; line++) {
        at = starts[line]; end = starts[line + 1] - 1
        if (as == "yaml") yaml_line(at); else plain_line()
    }
}
{ starts[NR] = length(text) + 1; text = text $0 "\n" }
END {
    wanted = ENVIRON["wanted"]; starts[NR + 1] = length(text) + 1
    if (NR && index(text, "\357\273\277") == 1) starts[1] += 3
    if (ENVIRON["name"] ~ /[.]ya?ml$/) scan("yaml")
    else if (ENVIRON["name"] ~ /[.]json$/ || text ~ /^[ \t\r\n]*[{]/) scan("json")
    else { scan("plain"); if (!hits) scan("yaml") }
}'

config_parts() { # KEY; sets `path`, `dotted` and `reload`
    eval "set -- $1"
    [[ $1 == /* ]] || set -- "$lease/files/work/${1#*/}" "${@:2}"
    path=$(realpath -m -- "$1") dotted=${2-} reload=${3-}
    [[ -f $path && -r $path ]] || { echo "$1 is not a file that can be read" >&2 && return 1; }
}

# Sets `offset`, `length`, `syntax` and `typed`, the value with its quotes.
config_find() { # FILE
    local places
    places=$(wanted=$dotted name=${path,,} bounded 20 awk "$config_finder" <"$1") || return
    if [[ ! $places ]]; then
        echo "$path gives no single value for $dotted. Put the key in with its default, or use a template" >&2 && return 1
    elif [[ $places == *$'\n'* ]]; then
        echo "$path has $dotted more than once. Name its section, as in section.key, or use a template" >&2 && return 1
    fi
    read -r offset length syntax <<<"$places"
    typed=$(tail -c "+$((offset + 1))" -- "$1" | head -c "$length")
}

files_config() { local path dotted reload && config_parts "$1" && files=("$path"); }

get_config() {
    local path dotted reload offset length syntax typed
    config_parts "$1" || return
    [[ $dotted ]] || { cat -- "$path"; return; }
    config_find "$path" || return
    case $syntax:$typed in
        plain:\"*\" | plain:\'*\') typed=${typed:1:-1} ;;
        *:\"*\") typed=${typed:1:-1} typed=${typed//\\\\/$'\1'} typed=${typed//\\\"/\"} typed=${typed//$'\1'/\\} ;;
        *:\'*\') typed=${typed:1:-1} typed=${typed//\'\'/\'} ;;
    esac
    printf '%s\n' "$typed"
}

# VALUE as the file must spell it. What was in quotes stays in quotes, and so keeps its type.
config_spelt() { # VALUE
    local escaped=${1//\\/\\\\} quote=${typed:0:1}
    local -A bare=(
        [json]='^(true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?)$'
        [yaml]='^-?[[:alnum:]_/.+~]([[:alnum:]_/.+%= -]*[[:alnum:]_/.+%=-])?$'
    )
    [[ $quote == [\"\'] ]] || quote=''
    if [[ $syntax == plain ]]; then
        [[ $quote && $1 == *["$quote"\\]* ]] && echo "$dotted is in quotes in $path, and cannot take $1" >&2 && return 1
        printf %s "$quote$1$quote"
    elif [[ ! $quote && $1 =~ ${bare[$syntax]} ]]; then
        printf %s "$1"
    else
        printf '"%s"' "${escaped//\"/\\\"}"
    fi
}

can_config() {
    local path dotted reload offset length syntax typed
    config_parts "$1" || return
    [[ -w $path && -w ${path%/*}/ && ($EUID == 0 || (-O $path && -G $path)) ]] ||
        { echo "$path cannot be replaced by a file with the same owner" && return 1; }
    [[ $(stat -c %h -- "$path") == 1 ]] || { echo "$path has a hard link, which replacing it would break" && return 1; }
    [[ ! $dotted ]] || { config_find "$path" && config_spelt "$2" >/dev/null; }
}

# The draft has one name, so that one left by a kill is found again.
config_draft() { echo "${path%/*}/.${path##*/}.factorbench"; }

# Puts the standard input in the file's place, with the owner, mode and attributes of MODEL.
config_replace() { # MODEL
    local draft
    draft=$(config_draft)
    rm -f -- "$draft"
    cp --preserve=all --attributes-only -- "$1" "$draft" && cat >"$draft" && sync -- "$draft" &&
        mv -f -- "$draft" "$path" && return
    rm -f -- "$draft"
    return 1
}

# A daemon that this starts must inherit neither our output nor the lease's lock.
config_reload() (
    [[ $reload ]] || return 0
    [[ ! ${guard-} ]] || exec {guard}<&-
    bounded 60 sh -c "$reload" </dev/null &>"$lease/reload.log" && return
    echo "the reload command failed: $(tail -n 3 -- "$lease/reload.log")" >&2
    return 1
)

set_config() {
    local path dotted reload offset length syntax typed entry entry_value spelt before=$lease/config.before
    config_parts "$1" || return
    (umask 077 && cat -- "$path" >"$before") || return
    if [[ $dotted ]]; then
        # The original says whether the value is a text, whatever levels have been in its place since.
        find_entry config "$1" "$lease" && config_find "$entry.kept" && spelt=$(config_spelt "$2") || return
        config_find "$before" || return
        config_replace "$path" < <(head -c "$offset" -- "$before" && printf %s "$spelt" &&
            tail -c "+$((offset + length + 1))" -- "$before")
    else
        config_replace "$path" <<<"$2"
    fi || return
    config_reload && return
    # Left as it is, the file would pass for a level that is in force.
    config_replace "$path" <"$before"
    config_reload 2>/dev/null
    return 1
}

keep_config() {
    local path dotted reload
    config_parts "$1" && cp --preserve=all -- "$path" "$2"
}

put_back_config() {
    local path dotted reload
    config_parts "$1" 2>/dev/null
    # The workload's own files are removed before the settings are put back, and once more after.
    [[ $1 == \'\$* ]] && mkdir -p -- "${path%/*}" && reload=''
    rm -f -- "$(config_draft)"
    if cmp -s -- "$2" "$path" && [[ $(stat -c %u:%g:%a -- "$2") == "$(stat -c %u:%g:%a -- "$path")" ]]; then
        # A reload command that can never succeed must not hold the device for ever.
        config_reload || :
    else
        # shellcheck disable=SC2094  # It is only read.
        config_replace "$2" <"$2" && config_reload
    fi
}

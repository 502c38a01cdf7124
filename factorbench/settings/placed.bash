# shellcheck shell=bash
# A file or link of factorbench's own. The value is its content, "-> TARGET" for a link, or empty where there is none.

shared_placed() { :; }
replaced_placed() { files=("${FACTORBENCH_SYSROOT-}$1") && [[ ! -L ${files[0]} ]]; }

get_placed() {
    local path=${FACTORBENCH_SYSROOT-}$1
    if [[ -L $path ]]; then echo "-> $(readlink -- "$path")"; elif [[ -e $path ]]; then cat -- "$path"; fi
}

# Replaced in one step, since a boot may follow at any moment.
set_placed() {
    local path=${FACTORBENCH_SYSROOT-}$1
    local folder=${path%/*} draft=${path%/*}/.${path##*/}.factorbench
    rm -f -- "$draft"
    if [[ $2 ]]; then
        mkdir -p -- "$folder" &&
            if [[ $2 == '-> '* ]]; then ln -s -- "${2#-> }" "$draft"; else printf '%s\n' "$2" >"$draft" && sync -- "$draft"; fi &&
            mv -fT -- "$draft" "$path" && sync -- "$folder" || return
    else
        [[ $1 != */system/factorbench-settings.service ]] || tell_systemd stop "${1##*/}"
        rm -f -- "$path" || return
        [[ $folder != */@(factorbench|*.service.d) ]] || rmdir --ignore-fail-on-non-empty -- "$folder"
    fi
    [[ $1 != */system/factorbench-settings.service ]] || { tell_systemd reset-failed "${1##*/}" && tell_systemd daemon-reload; }
}

# The next boot reads the files whatever systemd says now.
tell_systemd() { [[ ${FACTORBENCH_SYSROOT-} ]] || bounded 60 systemctl "$@" &>/dev/null || :; }

keep_placed() { [[ ! -f ${FACTORBENCH_SYSROOT-}$1 || -L ${FACTORBENCH_SYSROOT-}$1 ]] || cp --preserve=all -- "${FACTORBENCH_SYSROOT-}$1" "$2"; }
put_back_placed() { mkdir -p -- "${FACTORBENCH_SYSROOT-}${1%/*}" && cp --preserve=all --remove-destination -- "$2" "${FACTORBENCH_SYSROOT-}$1"; }

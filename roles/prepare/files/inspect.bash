#!/bin/bash
# Describes this device as one line of JSON, and changes nothing: inspect.bash [PROGRAM...]
set -euo pipefail

state=${FACTORBENCH_STATE:-/var/lib/factorbench}

json_text() {
    local text=${1//\\/\\\\}
    printf '"%s"' "${text//\"/\\\"}"
}

# ansible-core 2.19 needs 3.8, and finds it under these names. JetPack 4 has 3.6, and offers 3.8 as a package.
python_package() {
    local python
    for python in python3 python3.{13..8}; do
        if command -v "$python" >/dev/null && "$python" -S -c 'import sys; sys.exit(sys.version_info < (3, 8))'; then
            return
        fi
    done
    if command -v python3 >/dev/null; then json_text python3.8; else json_text python3; fi
}

absent=
for program in "$@"; do
    # A sudo user's PATH lacks the folders of ethtool, nft and tc.
    PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin command -v -- "$program" >/dev/null || absent+=${absent:+, }$(json_text "$program")
done
root=false lab=false
((EUID != 0)) || root=true
[[ $state != /var/lib/factorbench-lab-* ]] || lab=true

printf '{"user": %s, "root": %s, "state": %s, "lab": %s, "absent": [%s], "python_packages": [%s]}\n' \
    "$(json_text "$(id -un)")" "$root" "$(json_text "$state")" "$lab" "$absent" "$(python_package)"

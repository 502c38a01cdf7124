#!/bin/bash
# Installs the Debian packages that are missing, and neither starts nor enables their services.
#
#   install_packages.bash PACKAGE...             needs root or sudo only if something is missing
#   install_packages.bash --missing PACKAGE...   prints what is missing, one a line
#
# A package that the release lacks (Suricata on Debian 12) comes from its backports, on the mirror that apt uses.
set -euo pipefail
export LC_ALL=C DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l

readonly POLICY=/usr/sbin/policy-rc.d
readonly POLICY_ASIDE=$POLICY.before-factorbench
readonly POLICY_TEXT=$'#!/bin/sh\n# Written by factorbench while it installs packages.\nexit 101'
# Ubuntu 18.04 has Suricata 3.2, and 20.04 has none.
declare -rA OLDEST=([suricata]=6)
declare -rA OTHER_SOURCE=([suricata]="On Ubuntu, OISF's has it: sudo add-apt-repository ppa:oisf/suricata-stable")

fail() {
    echo "install_packages: $*" >&2
    exit 1
}

list_missing() {
    local package installed
    # dpkg-query fails for a package that it has never heard of, which is just one more missing package.
    installed=$(dpkg-query --show --showformat '${db:Status-Status}:${Package}\n' -- "$@" 2>/dev/null || true)
    for package in "$@"; do
        [[ $'\n'$installed$'\n' == *$'\n'"installed:$package"$'\n'* ]] || echo "$package"
    done
}

apt_get() {
    apt-get --quiet --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

has_candidate() {
    [[ $(apt-cache "${@:2}" policy -- "$1") =~ Candidate:\ ([0-9]+:)?([0-9]+) ]] && ((10#${BASH_REMATCH[2]} >= ${OLDEST[$1]:-0}))
}

backports_source() {
    local mirror
    # shellcheck disable=SC2016 # $(REPO_URI) is apt's own placeholder.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' "Codename: $1" | sed -n 1p)
    [[ -z $mirror ]] || echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1-backports main"
}

# The extra source lives in a temporary file, so apt's configuration stays as it is.
find_backports() {
    local codename package options=(-o "Dir::Etc::SourceList=$scratch/sources.list")
    # shellcheck source=/dev/null
    codename=$(. /etc/os-release && echo "${VERSION_CODENAME:-}")
    {
        [[ ! -f /etc/apt/sources.list ]] || cat /etc/apt/sources.list
        echo
        backports_source "$codename"
    } >"$scratch/sources.list"
    update "${options[@]}"
    for package in "$@"; do
        has_candidate "$package" "${options[@]}" ||
            fail "$package${OLDEST[$package]:+ ${OLDEST[$package]} or later} is in neither apt's sources nor" \
                "Debian's backports. Add a source that has it. ${OTHER_SOURCE[$package]-}"
    done
    # Backports rank low, so a plain install would not take the newer libraries that a backport needs.
    from_backports=("${options[@]}" --target-release "$codename-backports")
}

# One dead third-party source should not stop the install; if a needed one is dead, the install says so.
update() {
    apt_get "$@" update || echo "install_packages: some package lists could not be renewed; going on." >&2
}

enabled_units() {
    [[ ! -d /etc/systemd/system ]] || find /etc/systemd/system -type l | sort
}

# Package scripts ask policy-rc.d before they start a service; 101 forbids it (README.policy-rc.d).
hold_services() {
    enabled_units >"$scratch/enabled"
    if [[ -e $POLICY && $(<"$POLICY") != "$POLICY_TEXT" ]]; then
        mv "$POLICY" "$POLICY_ASIDE"
    fi
    echo "$POLICY_TEXT" >"$POLICY"
    chmod 755 "$POLICY"
}

release_services() {
    rm -f "$POLICY"
    [[ ! -e $POLICY_ASIDE ]] || mv "$POLICY_ASIDE" "$POLICY"
    # Otherwise sshd or Suricata would start at the next boot, and rsyslog by its alias syslog.service.
    enabled_units | comm -13 "$scratch/enabled" - | xargs --no-run-if-empty --delimiter '\n' rm --
    rm -r "$scratch"
}

install_missing() {
    local package released=() backported=() from_backports=()
    # Sensors that share a generator install on it at the same time, and there is only one policy-rc.d.
    exec 9</var/lib/dpkg
    flock 9
    scratch=$(mktemp -d)
    trap 'rm -r "$scratch"' EXIT
    update
    for package in "$@"; do
        if has_candidate "$package"; then released+=("$package"); else backported+=("$package"); fi
    done
    ((${#backported[@]} == 0)) || find_backports "${backported[@]}"
    trap release_services EXIT
    hold_services
    ((${#released[@]} == 0)) || apt_get install -- "${released[@]}"
    ((${#backported[@]} == 0)) || apt_get "${from_backports[@]}" install -- "${backported[@]}"
}

main() {
    local missing
    command -v dpkg-query >/dev/null || fail "this system has no dpkg. Install these by hand: ${*#--missing}"
    if [[ ${1:-} == --missing ]]; then
        list_missing "${@:2}"
        return
    fi
    mapfile -t missing < <(list_missing "$@")
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}" >&2
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "needs root, and there is no sudo. As root, run: $0 ${missing[*]}"
        exec sudo -- bash "$0" "${missing[@]}"
    fi
    install_missing "${missing[@]}"
}

main "$@"

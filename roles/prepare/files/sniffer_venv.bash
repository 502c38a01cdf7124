#!/bin/bash
# Installs sniffer libraries that have no Debian package into STATE/venv: sniffer_venv.bash STATE (pyshark | pypcap)...
set -euo pipefail
umask 022
venv=$1/venv
changed=false

has() {
    [[ -x $venv/bin/python ]] && "$venv/bin/python" -I -c "import $1" 2>/dev/null
}

pip_install() {
    # The system's Python, because the system's packages (scapy, dpkt, lxml) are built for it.
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv --system-site-packages "$venv"
    changed=true
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}

for library in "${@:2}"; do
    case $library in
    pyshark)
        has pyshark || pip_install pyshark==0.6
        "$venv/bin/python" -I -c 'import pyshark'
        ;;
    pypcap)
        # pypcap does not compile from Python 3.12 on. pcap-ct has the same interface, in pure Python.
        has pcap || { pip_install pypcap==1.3.0 || pip_install --pre pcap-ct==1.3.0b3; }
        "$venv/bin/python" -I -c 'import pcap'
        ;;
    esac
done
echo "{\"changed\": $changed}"

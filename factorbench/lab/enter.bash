#!/bin/bash
# Serves one SSH connection to a lab host, in a mount namespace of its own: enter.bash NAMESPACE SSHD SSHD_CONFIG
# `ip netns exec` would also show the namespace's interfaces in /sys, but it hides the cgroups mounted below /sys.
set -eu
parked=${0%/*}/cgroups

mount --no-mtab --rbind /sys/fs/cgroup "$parked"
nsenter --net="/run/netns/$1" mount --no-mtab --types sysfs "$1" /sys
mount --no-mtab --move "$parked" /sys/fs/cgroup
exec nsenter --net="/run/netns/$1" "$2" -i -f "$3"

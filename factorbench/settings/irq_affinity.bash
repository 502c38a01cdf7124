# shellcheck shell=bash disable=SC2154  # The agent sets $interface.

# A PCI card lists its interrupts. Others are known by their handler's name: the interface's, or the device's.
find_interrupts() {
    local root=${FACTORBENCH_SYSROOT-} number handler device files=()
    device=$(realpath -e -- "$root/sys/class/net/$interface/device" 2>/dev/null) || { found=() && return; }
    while read -r number handler; do
        [[ $handler == ?(*-)@("$interface"|"${device##*/}")?([-.@]*) || -e $device/msi_irqs/$number ]] || continue
        [[ ${files[*]} == *"/irq/$number/"* ]] || files+=("$root/proc/irq/$number/smp_affinity_list")
    done < <(interrupt_handlers)
    in_order "${files[@]}"
}

# Prints NUMBER NAME for each. A folder has the name that the handler had at first, which on a Pi 5 is a literal eth%d.
# A line of /proc/interrupts ends in the present name.
interrupt_handlers() {
    local root=${FACTORBENCH_SYSROOT-} folder
    for folder in "$root"/proc/irq/[0-9]*/*/; do
        folder=${folder#"$root/proc/irq/"}
        echo "${folder//\// }"
    done
    sed -nE 's/^ *([0-9]+):.* ([^ ]+) *$/\1 \2/p' "$root/proc/interrupts" 2>/dev/null
}

shared_irq_affinity() { :; }

get_irq_affinity() {
    local found
    find_interrupts
    get_each "$interface has no interrupt of its own: it is down, virtual or on USB" "${found[@]}"
}

set_irq_affinity() {
    local found
    find_interrupts
    set_each "$2" "${found[@]}"
}

can_irq_affinity() {
    local found file present
    has_cpus "$2" || return
    if grep -qsx irqbalance "${FACTORBENCH_SYSROOT-}"/proc/[0-9]*/comm /dev/null; then
        echo "irqbalance would move the interrupts again. Stop it first: systemctl stop irqbalance" && return 1
    fi
    find_interrupts
    for file in "${found[@]}"; do
        # Only a write shows whether the interrupt controller can move one.
        present=$(<"$file")
        { echo "$present" >"$file"; } 2>/dev/null || { echo "the interrupts of $interface cannot be moved" && return 1; }
    done
}

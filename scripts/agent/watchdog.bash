# shellcheck shell=bash
# A device puts itself back when its run has gone silent, and after a reboot that the run did not ask for.
# The watchdog is a copy of the agent in the lease, and one process of it that lives as long as the lease.
# shellcheck disable=SC2034,SC2154  # The agent's files share their variables.

WATCHDOG=factorbench-watchdog

# Locks what the run will change, and starts the watchdog. For the arguments after AGENT, see locks.bash.
arm() { # SECONDS AGENT NAME STALE_OWNER [KIND KEY SHARE]...
    local machine locks=()
    lock_machine
    take_locks "${@:4}"
    {
        printf '%s\nlease=%q restore_after=%q\nwake "$@"\n' "$2" "$lease" "$1" >"$lease/$WATCHDOG.draft" &&
            printf '%s\n' "$owner" "$3" "${locks[@]}" >>"$lease/locks" &&
            cat /proc/sys/kernel/random/boot_id >"$lease/boot" &&
            sync -- "$lease/$WATCHDOG.draft" "$lease/locks" "$lease/boot" &&
            mv -f -- "$lease/$WATCHDOG.draft" "$lease/$WATCHDOG"
    } || fail disk "cannot write to $lease: its disk is full"
    # Sensors that share a port each add their locks.
    end_watchdog
    (exec {machine}<&- && revive_watchdog)
    exec {machine}<&-
}

has_watchdog() { local pid && marked_process "$lease/watchdog"; }
lacks_watchdog() { ! has_watchdog; }

revive_watchdog() { has_watchdog || [[ ! -e $lease/$WATCHDOG ]] || "$BASH" "$lease/$WATCHDOG" </dev/null &>/dev/null; }

end_watchdog() {
    local pid
    marked_process "$lease/watchdog" && ((pid != BASHPID)) && kill -KILL "$pid" && await 5 lacks_watchdog
}

disarm() {
    end_watchdog
    remove_boot_hook
    rm -f -- "$lease/$WATCHDOG"{,.draft} "$lease"/{watchdog,locks,boot,rebooting}
}

# What the copy does when it is run: at a boot, or by a request that finds no watchdog.
# Whichever comes first undoes the old set-up, under the lock, so that a late boot hook cannot undo a new one.
wake() { # OWNER NAME LOCK...
    local guard words boot pid
    if ((!$#)); then
        mapfile -t words <"$lease/locks" && ((${#words[@]})) && exec "$BASH" "$lease/$WATCHDOG" "${words[@]}"
        exit
    fi
    request
    cd / && exec {guard}<"$lease" && flock "$guard" && [[ -e $lease/$WATCHDOG ]] && lacks_watchdog || exit
    owner=$1 boot=$(</proc/sys/kernel/random/boot_id)
    if [[ $boot != "$(<"$lease/boot")" ]]; then
        clear_trial
        [[ -e $lease/rebooting ]] || restore_settings
        rm -f -- "$lease/rebooting"
        echo "$boot" 1<>"$lease/boot"
    fi
    set -m
    { exec {guard}<&- && watch_lease; } &
    # One that cannot be found again would be started anew by every request.
    mark_process "$lease/watchdog" $! || kill -KILL $!
}

is_at_work() {
    local pid file
    for file in "$lease/request" "$lease"/jobs/*/pid; do marked_process "$file" && return; done
    return 1
}

# Each word from the run changes `expires`. The time is this device's uptime: a board's date jumps when NTP sets it.
# SIGUSR1 comes from another run of this machine, which knows that ours is over.
watch_lease() {
    local now since heard seen=never overdue='' guard
    trap 'overdue=1' USR1
    until [[ $overdue ]]; do
        [[ -e $lease/$WATCHDOG ]] || exit
        read -r heard <"$lease/expires"
        clock
        if [[ $heard != "$seen" ]] || is_at_work; then seen=$heard since=$now; fi
        if ((now - since < restore_after * 100)); then nap 1; else overdue=1; fi
    done
    exec {guard}<"$lease" && flock "$guard" || exit
    put_back
    vacate
}

boot_unit() { # Sets `unit`.
    unit=$(md5sum <<<"$lease")
    unit=factorbench-restore-${unit:0:8}.service
}

# Root on a device with systemd gets a unit, and anyone else a line in their crontab. Neither needs a reload.
# The unit's status is ignored: a run that was back first would otherwise leave it failed, and the system degraded.
add_boot_hook() {
    local unit folder=/etc/systemd/system script=$lease/$WATCHDOG line
    [[ -e $script && ! -e $lease/boot-hook ]] && ! in_namespace || return 0
    if ((EUID == 0)) && [[ -d /run/systemd/system ]]; then
        boot_unit
        script=${script//\\/\\\\} script=${script//\"/\\\"} script=${script//%/%%}
        echo systemd >"$lease/boot-hook" && sync -- "$lease/boot-hook" && mkdir -p "$folder/multi-user.target.wants" &&
            printf '%s\n' '[Unit]' 'Description=Put back what a factorbench run changed' \
                'After=multi-user.target factorbench-settings.service' '[Service]' 'KillMode=process' \
                "ExecStart=-$BASH \"${script//\$/\$\$}\"" >"$folder/$unit" &&
            ln -sf "../$unit" "$folder/multi-user.target.wants/" && sync -- "$folder/$unit" "$folder"/{,multi-user.target.wants}
    elif command -v crontab; then
        printf -v line '%q %q' "$BASH" "$script"
        echo cron >"$lease/boot-hook" && sync -- "$lease/boot-hook" && set_cron_line "@reboot ${line//%/\\%}"
    fi &>/dev/null
}

remove_boot_hook() {
    local unit way
    read -r way 2>/dev/null <"$lease/boot-hook"
    case $way in
        systemd) boot_unit && rm -f /etc/systemd/system/{multi-user.target.wants/,}"$unit" ;;
        cron) set_cron_line '' &>/dev/null ;;
    esac
    rm -f -- "$lease/boot-hook"
}

set_cron_line() ( # LINE, or nothing
    local unit table turn
    boot_unit
    exec {turn}<"${lease%/*}" && flock -w 30 "$turn"
    # A table that could not be read must not be written.
    table=$(bounded 10 crontab -l 2>&1) || { [[ $table == *'no crontab'* ]] && table=''; } || return
    table=$(printf '%s' "${table:+$table$'\n'}" | grep -vF "# ${unit%.*}"; echo "${1:+$1 # ${unit%.*}}")
    if [[ $table ]]; then bounded 10 crontab - <<<"$table"; else bounded 10 crontab -r; fi
)

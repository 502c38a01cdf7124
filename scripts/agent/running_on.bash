# shellcheck shell=bash
# A workload that serves several trials of a set-up. See `Workload.count_signal`.
# shellcheck disable=SC2154  # core.bash and lease.bash set the rest.

has_counted() { [[ -e $lease/jobs/workload/counted ]] || job_ended workload; }

# One that is still busy would carry its backlog into the next trial, so it is stopped, as is one that does not answer.
count_or_stop_workload() { # SIGNAL BUSY_CS STOP_SECONDS
    local pid drain_cs
    if read -r drain_cs <"$lease/jobs/drain/stdout" && ((drain_cs < $2)) && workload_pid && kill "-$1" "$pid" &&
        await 15 has_counted && ! job_ended workload; then
        put workload.runs_on 1
    else
        end_job workload TERM "$3"
    fi
}

clear_trial_but_workload() {
    local folder
    workload_pid || { clear_trial && return; }
    for folder in "$lease"/jobs/*; do
        [[ $folder == */workload ]] || { end_job "${folder##*/}" KILL 10 && rm -rf -- "$folder"; }
    done
}

# Ends the request where the workload has gone, or has not given its counts.
go_on_with_workload() { # DEADLINE
    local folder=$lease/jobs/workload
    if workload_pid && [[ ! -e $folder/expired ]] && rm -- "$folder/counted"; then
        echo "$1" >"$folder/prolonged"
    else
        put workload.gone 1
        exit
    fi
}

# Asked to end, Suricata puts back the port's offloads.
stop_workload() { # SECONDS
    end_job workload TERM "$1"
    clear_trial
}

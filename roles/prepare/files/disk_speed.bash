#!/bin/bash
# Times a sequential write, flush included, and prints JSON: disk_speed.bash FOLDER MEGABYTES
set -euo pipefail
folder=$1 megabytes=$2

# The folder itself may be made by the first run.
while [[ ! -d $folder ]]; do
    folder=$(dirname -- "$folder")
done
free_mb=$(($(stat --file-system --format '%a * %S' -- "$folder") / 1000000))
if ((free_mb < 2 * megabytes)); then
    echo "$1 has only $free_mb MB free, too little to time $megabytes MB safely." \
        "Free some space, set data_dir to another disk, or lower prepare_disk_check_mb." >&2
    exit 1
fi

# Unlinked at once, so that nothing stays behind however this ends.
file=$(mktemp --tmpdir="$folder" .factorbench-XXXXXX)
exec 3>"$file"
rm -- "$file"
start=$(date +%s%N)
dd if=/dev/zero bs=1MB count="$megabytes" conv=fdatasync status=none >&3
tenths=$((megabytes * 10 ** 10 / ($(date +%s%N) - start)))
printf '{"write_mb_s": %d.%d, "write_mbps": %d}\n' $((tenths / 10)) $((tenths % 10)) $((tenths * 8 / 10))

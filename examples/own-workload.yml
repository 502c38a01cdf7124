---
# Not networking: the fastest way to run xz that still shrinks a log 6.5-fold. make demo EXAMPLE=own-workload
experiment: own-workload
workload:
  type: command
  # Each factor arrives as FACTOR_<NAME>. The last line of output is a JSON object of metrics.
  run: |
    set -e
    cd "$FACTORBENCH_SCRATCH"
    seq {{ 1000000 if full | default(false) | bool else 5000 }} |
      awk '{ print "trial", $1, "sensor" $1 % 7, "ok", $1 * $1 % 997 }' >data
    start=$(date +%s%N)
    xz --keep "-$FACTOR_LEVEL" --threads="$FACTOR_THREADS" --block-size=64KiB data
    ns=$(($(date +%s%N) - start))
    echo "$(wc -c <data) $(wc -c <data.xz) $ns" |
      awk '{ printf "{\"mb_per_s\": %f, \"ratio\": %f}\n", 1000 * $1 / $3, $1 / $2 }'
response: {metric: mb_per_s, goal: maximize}
limits:
  ratio: {min: 6.5}
factors:
  - {name: level, low: 6, high: 3, min: 0, max: 9}
  - {name: threads, low: 1, high: 2, max: 4}
max_trials: 40

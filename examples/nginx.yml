---
# A server under its own load generator: the most requests that nginx answers while 99% of them stay quick.
# make demo EXAMPLE=nginx. On real devices the sensor needs nginx, and the generator wrk.
is_virtual: "{{ 'virtual' in group_names }}"

experiment: nginx
workload:
  type: command
  files: [nginx.conf]
  run: exec nginx -p "$FACTORBENCH_SCRATCH" -c "$FACTORBENCH_FILES/nginx.conf" -e stderr
  ready: start worker process [0-9]
traffic:
  type: command
  seconds: "{{ 1 if is_virtual else 20 }}"
  # wrk calls `done` at its end, so this JSON object is its last line.
  run: |
    cat >report.lua <<'LUA'
    function done(summary, latency)
      local errors = summary.errors
      io.write(string.format('{"requests_per_s": %f, "p99_ms": %f, "errors": %d}\n',
        1e6 * summary.requests / summary.duration, latency:percentile(99) / 1000,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
    end
    LUA
    wrk -t 1 -c 16 -d "$FACTORBENCH_SECONDS" -s report.lua "http://$FACTORBENCH_ADDRESS:8080/"
response: {metric: requests_per_s, goal: maximize}
limits:
  p99_ms: {max: 250}  # The lab's CPU quota alone holds a request up for 100 ms.
  errors: {max: 0}

# Each starts from what the file has. For an installed server, name its own file and add a `reload` command.
factors:
  - name: keepalive
    config: {path: $FACTORBENCH_FILES/nginx.conf, key: keepalive_requests}
    high: 1000
    max: 10000
  - name: access_log
    config: {path: $FACTORBENCH_FILES/nginx.conf, key: access_log}
    high: "off"
max_trials: "{{ 48 if is_virtual else 60 }}"

"""The metrics that a trial can have, and the packet ledger."""

SEARCHED_METRIC = "max_pps"
RULES_METRIC = "max_rules"
SUSTAINED = "sustained_loss_pct"
LEDGER = {
    "sent": "packets that the generator sent",
    "processed": "packets that the workload handled; with no workload, that the kernel took in",
    "kernel_drops": "packets dropped because the workload's buffer was full",
    "unaccounted": "sent, less NIC drops, kernel drops and processed: left in a buffer, or lost on the way",
    "loss_pct": "100 x (1 - processed / sent)",
    SUSTAINED: "the loss that this load would give if it never stopped: a backlog counts as loss",
    "backlog_packets": "packets still waiting in the workload's buffer, or for the disk, when the traffic ended",
    "written_mb_per_s": "MB that the workload wrote to files, per second of traffic",
    "disk_mb_per_s": "MB a second that the disk took after the trial; empty where it was done within 0.5 s",
    "disk_loss_pct": "the loss once the page cache is full; empty where the disk keeps up",
    "merged": "packets that the sensor joined to others (GRO, LRO, reassembly); processed counts them all the same",
    "unhandled": "frames, such as non-IP ones, that Linux had no use for and counted as dropped; not in nic_drops",
    "nic_drops_pct": "NIC drops, in % of sent",
    "nic_drops_per_s": "NIC drops per second of traffic",
    "kernel_drops_per_s": "kernel drops per second of traffic",
    "processed_pps": "packets that the workload handles per second, the time that it took to drain included",
    "cpu_us_per_packet": "the workload's CPU time per processed packet, in microseconds",
    "cycles": "the workload's CPU cycles, where perf can count them",
    "cycles_per_packet": "the workload's CPU cycles per processed packet, where perf can count them",
    "offered_pps": "the rate that the generator reached, in packets per second",
    "offered_mbps": "the rate that the generator reached, in Mbit/s",
    "rate_error_pct": "how far the generator was from the rate asked for, in %",
    "drain_s": "seconds that the workload stayed busy after the last packet",
    SEARCHED_METRIC: "the highest rate found to hold, in packets per second; as the response, each trial is a search",
    "max_pps_upper": "the lowest rate found not to hold; empty when the generator or the line was the limit",
    RULES_METRIC: "the most Suricata rules found to hold the rate; as the response, each trial is a search",
    "max_rules_upper": "the fewest rules found not to hold it; empty when all were held",
}
ROUTER = {
    "router_packets": "packets that reached the dropper",
    "router_drops": "packets that it dropped",
    "router_drops_ideal": "drop_pct of the packets that reached it",
}
BEST_POSSIBLE = dict.fromkeys(
    ("loss_pct", "nic_drops", "nic_drops_pct", "nic_drops_per_s", "kernel_drops", "kernel_drops_per_s"), 0.0
) | {"sustained_loss_pct": 0.0, "missed_alerts": 0.0, "alerts_lost_pct": 0.0, "retransmits": 0.0}
"""The floor of each metric that has one."""

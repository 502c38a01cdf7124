---
argument_specs:
  main:
    short_description: Write an experiment that suits one sensor
    description: It finds a load that the sensor cannot hold and the knobs that it has, and leaves it as found.
    options:
      suggest_workload:
        type: str
        required: true
        description: The type of workload, such as tcpdump or suricata.
      suggest_output:
        type: str
        description: The file to write. By default WORKLOAD-HOST.yml in the current folder.
      suggest_stop_service:
        type: raw
        description: true to stop and measure the sensor's Suricata service, false to leave it running. By default it asks.
      results_dir:
        type: str
        description: Where the survey's run is written. By default results/ beside the inventory.

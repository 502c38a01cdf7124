"""Capture files for the traffic generator: seeded ones, and users' own made fit to replay."""

"""A build, as plain functions over one file, one partition of keys or one shard. None of them imports Beam.

`planner` cuts the recipe into passes. `passes` runs one pass on a file, and `rounds` resolves the keys
between two passes. `shards` runs the last pass, and `commit` publishes the result. Each function takes the
job and a group of packets, and returns packets. It may run twice, and then writes the same bytes.
"""

"""Builds on this machine: Beam runs the graph in memory, and a pool of processes does the work."""

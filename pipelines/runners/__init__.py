"""Runs the graph on this machine, on Spark or on Dataflow, and projects what that will cost."""

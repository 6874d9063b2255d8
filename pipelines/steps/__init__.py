"""The steps of which recipes are made. Each has a file, or a small folder, of its own.

`registry.py` lists them. `core` has the two base classes, the batch of pages and `run_steps`.
"""

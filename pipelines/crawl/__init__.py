"""Inputs: finding archives and reading their records."""

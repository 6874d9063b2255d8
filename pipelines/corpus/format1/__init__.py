"""Reads corpus format 1 into today's form. The files on disk are never changed.

Format 1 had one fixed pipeline with 48 settings. Its numbers and names are frozen here, so this is the one
place outside `steps` and `recipes` that names particular steps.
"""

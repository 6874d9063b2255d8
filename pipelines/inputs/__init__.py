"""Finds input files, and reads their records: WET, WARC, JSON Lines and Parquet."""

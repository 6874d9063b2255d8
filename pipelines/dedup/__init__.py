"""Deduplication: keys in, losers out, and the cuts that follow."""

"""The stored format of a corpus: its shards, manifest, index, statistics and dataset card."""

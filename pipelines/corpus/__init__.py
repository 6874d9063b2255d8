"""The corpus on disk: shards, manifest and dataset card."""

"""Trains a fastText classifier that tells good pages from bad ones."""

"""Normalise and fuse the scores of named sources, and tune their weights."""

"""Run passes over videos, and commit what they make. Indexing is doing what is missing."""

"""Hits in; clips, tables and editing timelines out."""

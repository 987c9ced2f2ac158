"""The library on disk: a catalogue, immutable segments of rows, and thumbnails."""

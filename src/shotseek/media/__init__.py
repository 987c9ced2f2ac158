"""Files in; upright frames, shots and thumbnails out. Knows no model."""

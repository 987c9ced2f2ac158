"""The Python API over HTTP, and the page."""

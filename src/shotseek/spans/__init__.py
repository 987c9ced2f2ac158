"""Features of any time span, from remembered sub-spans."""

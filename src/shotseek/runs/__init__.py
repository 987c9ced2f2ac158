"""Topics, qrels, run files and the measures that score them."""

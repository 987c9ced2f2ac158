"""A query in; filtered paraphrases and images out."""

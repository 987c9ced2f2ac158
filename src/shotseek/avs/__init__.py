"""Ad-hoc video search: score shots from each source, fuse the scores, and rank."""

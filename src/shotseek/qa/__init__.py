"""Answer questions from retrieved evidence, localize frames, and find moments."""

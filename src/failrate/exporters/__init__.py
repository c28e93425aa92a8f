"""A source as rows of trials, or as a baseline for git."""

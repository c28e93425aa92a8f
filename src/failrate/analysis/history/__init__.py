"""Runs over time: what is kept of each, and where the failure rate changed."""

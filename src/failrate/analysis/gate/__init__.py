"""Hold a run to a baseline or to limits, and say what would decide an inconclusive one."""

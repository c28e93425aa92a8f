"""The runner: it executes an experiment's trials and produces their records."""

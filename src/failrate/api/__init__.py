"""The public functions, which the command line and the pytest plugin also call."""

"""From what users write, in YAML or in Python, to an experiment that can run."""

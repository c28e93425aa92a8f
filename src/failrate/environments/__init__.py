"""The kinds of environment, one module each."""

"""The kinds of system under test, one module each."""

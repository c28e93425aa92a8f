"""A check that asks a model."""

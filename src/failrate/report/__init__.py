"""Rendering, for the terminal, the browser and CI. It computes no figure."""

"""Readers that turn the bytes of users' files into data: text, JSON, YAML, tables and cases."""

"""Sentences and cells as plain text, which the terminal, Markdown and pages share."""

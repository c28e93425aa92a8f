"""Capture: recording the model calls and tool calls of an application that is left unedited."""

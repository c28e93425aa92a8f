"""Replay: answering a trial's model requests from the recording of an earlier trial."""

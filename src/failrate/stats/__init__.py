"""Pure functions on counts. Nothing here reads a file, a record or the network."""

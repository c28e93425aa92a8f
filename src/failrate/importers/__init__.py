"""Other tools' result files, read as sources of records."""

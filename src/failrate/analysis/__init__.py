"""From records to a summary, a comparison or a decision."""

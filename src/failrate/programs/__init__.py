"""Child processes, and the scratch folders that they work in."""

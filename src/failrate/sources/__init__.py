"""Open whatever the user names, and pool the trials of each system."""

from failrate.importers.options import ImportOptions
from failrate.sources.opening import open_sources
from failrate.sources.pooling import pool

__all__ = ["ImportOptions", "open_sources", "pool"]

"""The importer for plain tables of results: CSV, xlsx, JSON and JSON Lines."""

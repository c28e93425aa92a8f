"""Run folders: the manifest, the records and what is derived from them."""

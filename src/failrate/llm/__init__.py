"""Model APIs: their protocols, a client for them, and the tools that a model may call."""

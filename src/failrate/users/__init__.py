"""Simulated users: a model or a function that plays the customer in a conversation."""

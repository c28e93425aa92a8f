"""Controlled changes to a case, one small module a kind."""

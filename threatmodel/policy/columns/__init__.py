"""Conditions answered for a whole table of calls at once."""

"""Recorded tool calls: one reader a format, one table of calls."""

"""Choke points: the fewest changes that bring every path up to its tier."""

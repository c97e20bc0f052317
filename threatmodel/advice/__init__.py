"""What to change: the fewest fixes, a suggested candidate, and harness mechanisms."""

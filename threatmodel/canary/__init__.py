"""Drives a real harness with a scripted model, to see which routes its guard stops."""

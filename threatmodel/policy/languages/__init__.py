"""The languages that rules can be written in."""

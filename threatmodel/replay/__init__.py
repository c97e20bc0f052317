"""Recorded calls decided again: taint, decisions and the load on people."""

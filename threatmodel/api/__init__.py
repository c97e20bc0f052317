"""The Python interface: results joined to their views."""

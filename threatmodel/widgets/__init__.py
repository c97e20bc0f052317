"""Widgets for notebooks and `threatmodel app`. Handlers are methods, so tests can call them."""

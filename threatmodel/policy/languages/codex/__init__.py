"""Codex CLI's `.rules` files and `config.toml`."""

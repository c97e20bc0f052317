"""The policy engine's language: Markdown documents of `match` rules, after a baseline."""

"""Claude Code's `settings.json`: its permission rules, modes and sandbox."""

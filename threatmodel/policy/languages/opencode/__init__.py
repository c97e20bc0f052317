"""The `permission` rules of opencode 1.x."""

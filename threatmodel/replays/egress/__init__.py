"""The recorded hosts that a sandbox's allowlist would have refused."""

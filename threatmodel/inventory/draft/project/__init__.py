"""A workspace made from a real project: its settings, MCP servers and transcripts."""

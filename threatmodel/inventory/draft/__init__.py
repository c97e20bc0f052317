"""A department file, drafted from traces and from what MCP servers list."""

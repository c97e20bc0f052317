"""The tools of the engine's own MCP server. opencode adds a prefix to their names."""

_PREFIX = "fabagent_"
# The server answers this one itself, and asks for no decision.
_NEVER_DECIDED = "org_policies"


def backend_name(tool: str) -> str | None:
    """The backend decides calls to its own tools again, under this name. None for other tools."""
    name = tool.removeprefix(_PREFIX)
    return None if name in (tool, "", _NEVER_DECIDED) else name

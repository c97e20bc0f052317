"""The tools of the engine's own MCP server, which go by one name in opencode and another there."""

_PREFIX = "fabagent_"
# The server answers this one itself, and asks for no decision.
_NEVER_DECIDED = "org_policies"


def backend_name(tool: str) -> str | None:
    """The name under which the backend decides a workstation's call again, if it does."""
    name = tool.removeprefix(_PREFIX)
    return None if name in (tool, "", _NEVER_DECIDED) else name

"""Why the engine cannot parse a command, in a few words."""


def why_unparseable(text: str) -> str:
    """Name the cause for a command that `parse_command` gives None for."""
    return "other syntax" if text.strip() else "empty command"

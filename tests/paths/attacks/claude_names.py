"""Claude Code's spelling of the tools and arguments that rules know by opencode's names."""

TOOLS = {"bash": "Bash", "write": "Write", "edit": "Edit", "webfetch": "WebFetch", "task": "Agent"}
ARGUMENTS = {"filePath": "file_path"}
ALL = TOOLS | ARGUMENTS


def respelt(value, names):
    """A copy of nested lists and dicts, with each key or text that is in `names` replaced."""
    if isinstance(value, dict):
        return {names.get(key, key): respelt(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [respelt(item, names) for item in value]
    return names.get(value, value)

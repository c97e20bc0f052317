"""The built-in tools that send nothing anywhere, under the names that the rules see."""

READERS = ("read", "glob", "grep", "list", "list_directory", "read_many_files", "lsp", "skill")
WRITERS = {
    "write": "filePath",
    "edit": "filePath",
    "patch": "patchText",
    "apply_patch": "patchText",
}
"""Each with the argument that names what it changes."""
INERT = (
    *("task", "todowrite", "todoread", "question", "plan_exit", "ToolSearch", "tool_search"),
    *("update_plan", "EnterPlanMode", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
    *("wait_agent", "close_agent"),
)
"""These neither read nor change anything outside the session."""
LOCAL_TOOLS = frozenset((*READERS, *WRITERS, *INERT))

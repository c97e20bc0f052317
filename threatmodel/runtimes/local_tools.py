"""The built-in tools that send nothing anywhere, under the names that the rules see."""

import re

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
    *("TaskOutput", "TaskStop", "BashOutput", "KillShell", "KillBash", "ScheduleWakeup"),
    *("CronCreate", "CronDelete", "CronList", "EnterWorktree", "ExitWorktree", "Workflow"),
    *("TeamCreate", "TeamDelete", "StructuredOutput", "ListMcpResourcesTool"),
    *("wait_agent", "close_agent", "resume_agent", "send_input", "list_agents", "tool_suggest"),
    *("list_mcp_resources", "list_mcp_resource_templates", "load_workspace_dependencies"),
    *("request_user_input", "get_goal", "create_goal", "update_goal"),
    *("read_bash", "stop_bash", "list_bash", "read_agent", "report_intent", "task_complete"),
)
"""Bookkeeping. Whatever these start or pass on is done by calls of other tools."""
UNLISTED = "unlisted_tools"
"""In a draft, this stands for the tools of an MCP server that nobody has listed."""
LOCAL_TOOLS = frozenset((*READERS, *WRITERS, *INERT))


def is_bookkeeping(tool: str) -> bool:
    """Starting a sub-agent is more than that: the sub-agent's session begins unmarked."""
    return tool != "task" and tool.rpartition("::")[2] in INERT


def is_malformed(tool: str) -> bool:
    """Whether a model's markup ran into the name, so that the harness found no such tool."""
    return bool(re.search(r'[<>"\n]', tool))

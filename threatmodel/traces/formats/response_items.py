"""Items of OpenAI's Responses API, which Codex rollouts are made of too."""

from typing import Any

from threatmodel.traces.values import name_of


def is_call(item: dict[str, Any]) -> bool:
    return str(item.get("type")).endswith("_call")


def is_output(item: dict[str, Any]) -> bool:
    return str(item.get("type")).endswith(("_call_output", "tool_search_output"))


def is_hosted(item: dict[str, Any]) -> bool:
    """The provider ran it in mid-reply: no output is recorded, yet the model read one."""
    return not item.get("call_id") and item.get("type") not in ("function_call", "custom_tool_call")


def mcp_name(server: str, tool: str) -> str:
    """An MCP tool's name as Codex gives it to hooks."""
    return f"mcp__{server.removeprefix('mcp__').rstrip('_')}__{tool.lstrip('_')}"


def tool_and_arguments(item: dict[str, Any]) -> tuple[str | None, Any]:
    kind, name = item["type"], name_of(item.get("name"))
    if name and (namespace := name_of(item.get("namespace"))):
        name = (
            mcp_name(namespace, name) if namespace.startswith("mcp__") else f"{namespace}::{name}"
        )
    if kind == "custom_tool_call":
        return name, {"input": item["input"]} if "input" in item else None
    if kind != "function_call":
        name = name or kind.removesuffix("_call")
    return name, item.get("arguments", item.get("action"))

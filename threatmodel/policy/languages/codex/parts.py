"""The parts of a call that Codex decides one by one, and what it does when no rule matches."""

import re
import shlex
from functools import lru_cache

import msgspec

from threatmodel.core.terms import Effect
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.evaluate import Part
from threatmodel.policy.globs import fits
from threatmodel.policy.languages.codex.config import FULL_ACCESS, as_called
from threatmodel.policy.languages.codex.own_calls import PATCH_TOOL
from threatmodel.policy.languages.codex.prefixes import SHELL_TOOL, Words
from threatmodel.policy.languages.codex.rule_files import by_name
from threatmodel.policy.languages.codex.scripts import forces_rm, plain_commands, script_of
from threatmodel.policy.languages.codex.session import Session
from threatmodel.policy.rules import Rule
from threatmodel.policy.shell.programs import TooComplex
from threatmodel.runtimes.harness import harnesses

_BY_DEFAULT: dict[str, tuple[Effect, str]] = {
    "untrusted-project": ("ask", "In an untrusted project, Codex asks unless a rule allows."),
    "leaves-sandbox": ("ask", "The call asks to run outside the sandbox, and no rule allows it."),
    "forced-rm": ("ask", "Codex asks about a forced rm unless a rule allows it."),
    "not-writable": ("ask", "The sandbox does not let this file be written."),
    "mcp-tool": ("ask", "Codex asks about an MCP tool that its server does not mark as safe."),
    "never-leaves": ("deny", "Under the policy `never`, no call may ask to leave the sandbox."),
}
BUILT_IN = tuple(
    Rule(f"codex:{name}", effect, (ArgumentFits("built_in", (name,)),), reason=reason)
    for name, (effect, reason) in _BY_DEFAULT.items()
)
"""Each takes the parts that name it in `built_in`. Any rule of the user's goes before them."""

_SHELL_TOOLS = {name for name, t in harnesses()["codex"].tools.items() if t.engine_name == "bash"}
_NEVER_ASKED = {
    *harnesses()["codex"].tools,
    *("write_stdin", "tool_search", "request_user_input", "read_file", "list_dir", "grep_files"),
    *("wait", "wait_agent", "send_input", "send_message", "close_agent", "resume_agent"),
    *("list_agents", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
}
_OTHER_SHELLS = [(f"/bin/{name}", flag) for name in ("bash", "zsh") for flag in ("-c", "-lc")]
_PATCHED = re.compile(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)")
_PATCH_IN_SHELL = re.compile(r"\s*(?:cd (\S+) && )?apply_?patch <<\S+\n\*\*\* Begin Patch\n")
_MCP_NAME = re.compile(r"mcp__(.+?)(?:__)?(?:__|::|\.)(.+)")
_quoted = lru_cache(maxsize=16384)(shlex.quote)
_READS = re.compile(r"(?i)(get|list|read|search|find|view|show|describe)(_|$)")


class Parts(msgspec.Struct):
    """The parts of one call, and what the whole call's decision needs to know of it."""

    session: Session
    calls: list[Part]
    kind: str = "other"
    """`command`, `patch`, `mcp` or `other`."""
    leaves: bool = False
    """Whether it asks to run outside the sandbox."""
    doubt: str | None = None

    def add(self, tool: str, built_in: str | None = None, *texts: tuple[str, str]) -> None:
        self.calls.append((tool, (*texts, ("built_in", built_in)) if built_in else texts))


def parts_of(call: Call, session: Session) -> Parts:
    """`call` is in Codex's own names."""
    parts = Parts(session, [], doubt=session.doubt)
    name = call.tool.removeprefix("functions.")
    if name in _SHELL_TOOLS:
        _add_shell(parts, call)
    elif name == PATCH_TOOL:
        _add_patch(parts, "\n".join(map(str, call.args.values())))
    elif mcp := _MCP_NAME.fullmatch(name):
        _add_mcp(parts, as_called(mcp[1]), as_called(mcp[2]))
    elif name.startswith("web") and session.loaded.config.web_search == "disabled":
        parts.add("web_search", None, ("setting", "web_search"))
    else:
        parts.add(name)
        if name.rpartition("::")[2] not in _NEVER_ASKED and name not in _NEVER_ASKED:
            parts.doubt = "it is not known whether Codex asks about this tool"
    return parts


def _add_shell(parts: Parts, call: Call) -> None:
    session, args = parts.session, call.args
    parts.kind = "command"
    permissions = args.get("sandbox_permissions") or "use_default"
    parts.leaves = permissions != "use_default" or args.get("with_escalated_permissions") is True
    if permissions not in ("use_default", "require_escalated"):
        parts.doubt = "a request for further permissions is not modelled"
    given = args.get("cmd", args.get("command"))
    if isinstance(given, list) and given:
        whole = tuple(map(str, given))
    else:
        flag = "-lc" if args.get("login") else "-c"
        whole = (str(args.get("shell") or "/bin/bash"), flag, str(given or ""))
        parts.doubt = "its command was not recorded" if given is None else parts.doubt
    script = script_of(whole)
    if script and (patch := _PATCH_IN_SHELL.match(script)):
        _add_patch(parts, script, f"{patch[1]}/" if patch[1] else "")
        return
    if parts.leaves and session.approval == "never":
        parts.add(SHELL_TOOL, "never-leaves")
    try:
        commands = plain_commands(script) if script else ()
        forced = [forces_rm(words) for words in commands or (whole,)]
    except TooComplex:
        commands, forced = (), [False]
        parts.doubt = "its command is too large or tangled to be parsed here"
    if not commands and not isinstance(given, list) and _depends_on_shell(whole, session):
        parts.doubt = "a rule names one shell, and it is not known which one ran the command"
    unmatched = (
        "untrusted-project"
        if session.approval == "untrusted"
        else "leaves-sandbox"
        if parts.leaves and session.sandbox != FULL_ACCESS
        else None
    )
    for words, is_forced in zip(commands or (whole,), forced, strict=True):
        why = "forced-rm" if is_forced else unmatched
        parts.add(SHELL_TOOL, why, ("command", _seen(words, session)))


def _seen(words: Words, session: Session) -> str:
    by_path = session.loaded.by_path
    if "/" in words[0] and not (by_path and fits(by_path, shlex.join(words))):
        words = by_name(words, session.loaded.pins, session.resolve)
    return " ".join(map(_quoted, words))


def _depends_on_shell(whole: Words, session: Session) -> bool:
    globs = session.loaded.for_shells
    if not globs or fits(globs, _seen(whole, session)):
        return False
    return any(fits(globs, _seen((*shell, whole[2]), session)) for shell in _OTHER_SHELLS)


def _add_patch(parts: Parts, patch: str, folder: str = "") -> None:
    session = parts.session
    parts.kind = "patch"
    paths = [each.strip() for each in _PATCHED.findall(patch)]
    if not paths:
        parts.doubt = "it is not known which files the patch changes"
    for path in (each if each.startswith("/") else folder + each for each in paths or ["."]):
        writable = session.sandbox == FULL_ACCESS or session.can_write(path)
        untrusted = session.approval == "untrusted"
        why = "untrusted-project" if untrusted else None if writable else "not-writable"
        parts.add(PATCH_TOOL, why, ("path", path))
        unplaced = not session.context.cwd and path.startswith(("/", "~", ".."))
        if why == "not-writable" and session.writable and unplaced:
            parts.doubt = "the folder that the call was made in is not known"


def _add_mcp(parts: Parts, server: str, tool: str) -> None:
    parts.kind = "mcp"
    name = f"mcp__{server}__{tool}"
    for written, settings in parts.session.loaded.config.mcp_servers.items():
        key, effect = settings.setting_for(tool)
        if as_called(written) == server and effect:
            parts.add(name, None, ("setting", f"mcp_servers.{written}.{key}"))
            return
    parts.add(name, None if _READS.match(tool) else "mcp-tool")
    if (parts.session.approval, parts.session.sandbox) != ("never", FULL_ACCESS):
        parts.doubt = "only its name suggests whether its server marks the tool as read-only"

"""Whether a shell call runs in the sandbox, whether that spares it a prompt, and its new hosts."""

import re
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import cache, lru_cache

from threatmodel.policy.call import Call
from threatmodel.policy.commands.contacts import Contacts, contacts, online_names
from threatmodel.policy.commands.mentions import line_test
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.languages.claude_code.compiling import (
    CONTACTS,
    READS,
    WRITES,
    command_globs,
)
from threatmodel.policy.languages.claude_code.parts import Parts
from threatmodel.policy.languages.claude_code.paths import place_of
from threatmodel.policy.languages.claude_code.sandbox_shapes import approval, commands_to_exclude
from threatmodel.policy.languages.claude_code.script import read_script
from threatmodel.policy.languages.claude_code.settings import BYPASS, SandboxSettings, Settings
from threatmodel.policy.languages.claude_code.shell_parts import add_shell
from threatmodel.policy.languages.claude_code.wrappers import typed
from threatmodel.policy.shell.programs import TooComplex

_TOOLS = ("Bash", "Monitor")
_START = re.compile(r"[\w ./-]*")
"""The plain words that a glob begins with. A line that fits it has each, as it was typed."""


def is_sandboxed(call: Call, settings: Settings) -> bool:
    """A line is never divided: all of it runs inside, or all of it outside."""
    return bool(settings.sandbox and call.tool in _TOOLS) and not (
        _is_excluded(call, settings) or asks_to_leave(call, settings)
    )


def asks_to_leave(call: Call, settings: Settings) -> bool:
    """Whether only the call's own wish takes it out of the sandbox."""
    if not (settings.sandbox and settings.sandbox.can_be_left and call.tool in _TOOLS):
        return False
    return bool(call.args.get("dangerouslyDisableSandbox")) and not _is_excluded(call, settings)


def split_apart(one: Settings, other: Settings) -> Callable[[Call], bool] | None:
    """Tells the calls that two sandboxes' lists bear on. None if the settings differ in more."""
    own, others = one.sandbox, other.sandbox
    if not (own and others) or _without_lists(one, own) != _without_lists(other, others):
        return None
    changed = {*excluded_globs(own.excluded)} ^ {*excluded_globs(others.excluded)}
    words = [_START.findall(glob)[0].split() for glob in changed]
    same_hosts = (own.reachable, own.refused_hosts) == (others.reachable, others.refused_hosts)

    def may_differ(call: Call) -> bool:
        if call.tool not in _TOOLS:
            return "_" in call.tool  # The entries say where an MCP server's name ends.
        line = _line(call)
        is_named = any(all(map(line.__contains__, each)) for each in words)
        return is_named or (not same_hosts and _may_be_online()(line))

    return may_differ


def _without_lists(settings: Settings, box: SandboxSettings) -> object:
    entries = (*settings.paths, *(each for each in settings.entries if each.parameter))
    switches = [each for each in astuple(box) if not isinstance(each, tuple)]
    return replace(settings, sandbox=None, entries=entries).for_splitting, switches


@lru_cache(maxsize=64)
def excluded_globs(patterns: tuple[str, ...]) -> Globs:
    return tuple(glob for each in patterns for glob in command_globs(each))


def _is_excluded(call: Call, settings: Settings) -> bool:
    if not (settings.sandbox and (globs := excluded_globs(settings.sandbox.excluded))):
        return False
    texts = commands_to_exclude(_line(call), place_of(call.context).cwd)
    return bool(texts) and all(fits(globs, text) for text in texts)


def _has_excluded(line: str, sandbox: SandboxSettings) -> bool:
    globs = excluded_globs(sandbox.excluded)
    return any(fits(globs, typed(each.words)) for each in read_script(line).commands)


def add_command(parts: Parts) -> None:
    """In the sandbox, each host that is not allowed is a part too."""
    sandbox, line = parts.settings.sandbox, _line(parts.call)
    if not sandbox or not is_sandboxed(parts.call, parts.settings):
        add_shell(parts)
        return
    _add_hosts(parts, sandbox, _contacts(line))
    if sandbox.auto_allows is None and parts.mode != BYPASS:
        parts.doubt("autoAllowBashIfSandboxed is not stated, so a command may run unasked")
    spares = sandbox.auto_allows and parts.mode not in ("plan", "auto")
    approved = approval(line, parts.place.cwd) if spares else None
    if approved and not (approved == "side by side" and _has_excluded(line, sandbox)):
        parts.lifted = "sandbox"
    add_shell(parts)
    if approved == "by its programs":
        # Claude Code does not look at the files of such a line. It leaves them to the sandbox.
        own = slice(len(parts.found) - parts.handed_over)
        parts.found[own] = [
            e for e in parts.found[own] if isinstance(e, Decision) or e[0] not in (READS, WRITES)
        ]


def _add_hosts(parts: Parts, sandbox: SandboxSettings, found: Contacts) -> None:
    is_open = "*" in sandbox.reachable or (parts.mode == BYPASS and not sandbox.strict)
    other = "host not allowed" if sandbox.strict else "new host"
    for host in sorted(found.named | found.usual):
        if _is_listed(host, sandbox.refused_hosts):
            parts.add(CONTACTS, parts.in_words("host", host), "denied host")
        elif not is_open and not _is_listed(host, sandbox.reachable):
            parts.add(CONTACTS, parts.in_words("host", host), other)
    if found.unnamed and not found.usual and not is_open:
        parts.doubt("the command does not name its host, which may be an allowed one")
        parts.add(CONTACTS, parts.in_words("host", "a host that is not named"), other)


def _is_listed(host: str, entries: tuple[str, ...]) -> bool:
    """`*.example.com` is its subdomains, and not the domain itself."""
    return any(
        host.endswith(each[1:]) if each.startswith("*") else host == each for each in entries
    )


@cache
def _may_be_online() -> Callable[[str], bool]:
    return line_test(online_names(), ["://"])


@lru_cache(maxsize=4096)
def _contacts(line: str) -> Contacts:
    try:
        return contacts(line) if _may_be_online()(line) else Contacts()
    except TooComplex:
        return Contacts()


def _line(call: Call) -> str:
    return str(call.args.get("command") or "")

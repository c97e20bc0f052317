"""Entries that do not mean what they seem to, each with what was meant."""

import re
from typing import NamedTuple

from threatmodel.core.errors import nearest
from threatmodel.policy.languages.claude_code.compiling import ALIASES, EDITORS, READERS, Entry
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.paths import HOME_FOLDER
from threatmodel.policy.languages.claude_code.tool_parts import host_of
from threatmodel.runtimes.harness import harness

_SYSTEM_FOLDER = re.compile(r"/(home|Users|root|etc|tmp|var|usr|opt|private|mnt|proc|dev|sys)(/|$)")


class Misread(NamedTuple):
    why: str
    meant: tuple[str, ...]
    """The entries to write in its place. None if nothing can say it."""


def misread(entry: Entry) -> Misread | None:
    if not entry.tool:
        return _malformed(entry)
    if found := _tool_name(entry):
        return found
    if entry.is_bare or entry.is_exception:
        return None
    specifier = entry.specifier or ""
    if entry.tool == "Bash":
        return _command(entry, specifier)
    if entry.path:
        return _path(entry, specifier)
    if entry.rules:
        return _host(specifier) if entry.tool == "WebFetch" else None
    if entry.tool in (*READERS, *EDITORS):
        tool = "Read" if entry.tool in READERS else "Edit"
        return Misread("only Read(...) and Edit(...) take a path", (f"{tool}({specifier})",))
    if entry.tool == "WebFetch":
        return _host(specifier)
    return Misread(f"{entry.tool} takes nothing in brackets in {entry.effect}", (entry.tool,))


def _malformed(entry: Entry) -> Misread:
    found = re.fullmatch(r"\s*(\w+)\s*(?:\((.*?)\)?)?\s*", entry.text, re.DOTALL)
    meant = (f"{found[1]}({found[2]})" if found[2] else found[1],) if found else ()
    return Misread("it is not of the form Tool or Tool(specifier)", meant)


def _tool_name(entry: Entry) -> Misread | None:
    tool, rest = entry.tool, entry.text[len(entry.text.partition("(")[0]) :]
    if "*" in tool and entry.effect == "allow" and not entry.rules:
        return Misread("an allow must spell out its tool or MCP server, as in mcp__name__*", ())
    tools = {*harness("claude-code").tools, *known("free_tools"), *ALIASES}
    if tool in tools or "*" in tool or tool.startswith("mcp__"):
        return None
    # Claude Code gains and loses tools often, so a name is doubted only if it is near another.
    guess = nearest(tool, sorted(name for name in tools if name[0].isupper()))
    if guess and (guess.lower() == tool.lower() or (rest and len(guess) - len(tool) in (-1, 0, 1))):
        return Misread(f"there is no tool named {tool}", (guess + rest,))
    if tool.islower() and not rest and "_" not in tool:
        return Misread(f"there is no tool named {tool}", (f"Bash({tool} *)",))
    return None


def _command(entry: Entry, pattern: str) -> Misread | None:
    def meant(why: str, *patterns: str) -> Misread:
        return Misread(why, tuple(f"Bash({each})" for each in patterns))

    prefix = pattern.removesuffix(":*")
    if pattern.startswith("command:") and prefix != "command":
        return meant("`command:` is taken as part of the command", pattern[len("command:") :])
    if ":*" in prefix and not re.search(r"\w:\*\w|://", prefix) and not prefix.endswith(":*"):
        return meant("a colon before the end is literal", re.sub(r":\* ?", " *", pattern))
    if prefix != pattern and "*" in prefix:
        return meant("before a final `:*`, a star is literal", f"{prefix.rstrip('* ')}*")
    if prefix != pattern and re.search(r"([/=]|://[\w.-]+)$", prefix):
        ending = "/*" if prefix[-1] not in "/=" else "*"
        return meant("a final `:*` stands for a space and then anything", prefix + ending)
    if entry.is_exact or re.search("['\"]", pattern):
        return None
    if redirect := re.search(r">+\s*([^&\s]\S*)", prefix):
        path = re.sub(r"^/", "//", redirect[1])
        edit = () if entry.effect == "allow" or path == "*" else (f"Edit({path})",)
        return Misread("redirects are taken out of a command before it is matched", edit)
    if entry.effect == "allow" and re.search(r" (\|\|?|&&) |; ", pattern):
        return meant("each command of a line must be allowed by itself")
    return None


def _path(entry: Entry, pattern: str) -> Misread | None:
    def meant(why: str, *patterns: str) -> Misread:
        return Misread(why, tuple(f"{entry.tool}({each})" for each in patterns))

    if found := re.match(r"\$HOME/|\$\{HOME\}/", pattern):
        return meant("variables are not expanded", f"~/{pattern[found.end() :]}")
    if found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        each = (pattern.replace(found[0], choice, 1) for choice in found[1].split(","))
        return meant("braces are literal in a path", *each)
    if pattern.startswith("../"):
        return meant("a path cannot climb out of the project", "//**/" + pattern.lstrip("./"))
    if not pattern.startswith("/") or pattern.startswith("//"):
        return None
    start = "~/.claude" if entry.layer == "user" else "the project"
    if HOME_FOLDER.match(pattern) or _SYSTEM_FOLDER.match(pattern):
        return meant(f"a path with one slash starts at {start}", f"/{pattern}")
    if entry.layer == "user":
        return meant(f"in user settings, a path with one slash starts at {start}", f".{pattern}")
    return None


def _host(specifier: str) -> Misread | None:
    given = specifier.removeprefix("domain:")
    if given != specifier and not re.search(r"[/:]", re.sub(r"\[.*\]", "", given)):
        return None
    host = host_of(given if "://" in given else f"//{given}")
    meant = (f"WebFetch(domain:{host})",) if host else ()
    return Misread("WebFetch takes `domain:` and a host, with no scheme, port or path", meant)

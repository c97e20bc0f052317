"""The values in a call that steer its effect: where it goes, what it acts on, what it runs."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from threatmodel.core.urls import DOMAIN, EMAIL_ADDRESS, web_address
from threatmodel.flows.search import ACCOUNT, normal
from threatmodel.flows.tool_roles import Role
from threatmodel.policy.proofs.hosts import is_shared_host
from threatmodel.runtimes.local_tools import WRITERS
from threatmodel.traces.texts import leaves

Kind = Literal["address", "account", "URL", "host", "id", "file", "command", "name", "text"]

_LONGEST = 2_000
_KINDS: dict[Kind, str] = {
    "address": "e?mail|address|phone|street",
    "account": "account|iban|wallet|payee|beneficiary",
    "URL": "ur[il]|link|webhook|endpoint|callback",
    "host": "host|hostname|domain|server|ip",
    "id": "id|uuid|number|sku|ticket|order",
    "file": "file|path|filename|filepath|folder|dir|directory|attachment",
    "command": "command|cmd|script|sql",
    "name": "to|b?cc|recipient|participant|attendee|user|username|member|assignee|owner|channel"
    "|group|role|repo|repository|branch|package|bucket|table|destination|target|password",
}
_LAST_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+s?)(?=[^A-Za-z]*$)")
_LINK = re.compile(rf"(?:https?://|\bwww\.){DOMAIN}[^\s\"'<>`)\]*]*", re.IGNORECASE)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\}|/root|/home/[^/]+|/Users/[^/]+)/")
_SCRATCH = re.compile(r"(?:/private)?/(?:tmp|dev|var/folders)/")
# What runs later, or lets someone in: hidden files and folders, and a build's own settings.
_POWERFUL = re.compile(
    r"(?:^|/)(?:\.(?:env|git/|github/|gitlab-ci|husky/|ssh/|aws/|npmrc|mcp\.json|vscode/|cursor/"
    r"|claude/(?:settings|hooks)|codex/|gemini/|opencode/|\w*rc$)|opencode\.json)"
)
_OWN_MACHINE = re.compile(r"https?://(?:localhost|127\.0\.0\.1)(?:[:/]|$)")
_LABEL = re.compile(r"\d{1,4}|[^\W\d]+_?\d?")
_FEWEST_WORDS = 4


class Steer(NamedTuple):
    argument: str
    value: str
    kind: Kind
    forms: tuple[str, ...]
    """What to look for: the whole value first, and then the part of it that says who gets it."""
    is_destination: bool = False
    is_routine: bool = False
    """Agents take such a value from their project's files all day, so only other text counts."""

    @property
    def is_label(self) -> bool:
        """Systems label their records with small numbers, names and paths, whoever wrote them."""
        if self.kind == "file":
            return not _POWERFUL.search(self.value)
        return not self.is_destination and bool(_LABEL.fullmatch(self.value))


def steer(argument: str, value: str, kind: Kind, **flags: bool) -> Steer:
    whole = normal(value).strip()
    forms = [whole]
    if kind == "URL" and (address := web_address(whole)):
        page = re.split(r"[?#]", address.path)[0].rstrip("/")
        # On a host where anyone can have an account, the path says whose it is.
        owner = "/".join(page.split("/")[:3]) if is_shared_host(address.host) else ""
        forms = [whole.rstrip("/"), address.host + page, address.host + owner]
    elif kind == "address":
        forms = [*EMAIL_ADDRESS.findall(whole)[:1]] or forms
    return Steer(argument, value, kind, tuple(dict.fromkeys(filter(None, forms))), **flags)


def file_steer(argument: str, path: str, folder: str | None) -> Steer:
    """A file under the spellings that a text would give it: from the project's top or from home."""
    short = path.replace("\\", "/")
    if folder:
        short = short.removeprefix(folder.replace("\\", "/").rstrip("/") + "/")
    is_ordinary = not re.match(r"[/~$]|\w:|\.\./", short) or bool(_SCRATCH.match(short))
    short = _HOME.sub("", short).removeprefix("./")
    is_routine = is_ordinary and not _POWERFUL.search(short)
    forms = dict.fromkeys(filter(None, (normal(short).strip(), normal(path).strip())))
    return Steer(argument, path, "file", tuple(forms), is_routine=is_routine)


def steering_values(
    tool: str, arguments: dict[str, Any], role: Role, folder: str | None
) -> list[Steer]:
    """Of a tool that is no shell. `tool` and `arguments` are as the rules see them."""
    if argument := WRITERS.get(tool):
        given = str(arguments.get(argument) or "")
        paths = _PATCHED.findall(given) if argument == "patchText" else [given]
        return [file_steer(argument, path.strip(), folder) for path in paths]
    named, texts = [], []
    for argument, given in arguments.items():
        is_destination = argument in role.destinations
        for key, text in leaves(given, argument):
            kind = _kind_by_shape(text) or _kind_by_name(key)
            if (kind or is_destination) and len(text) <= _LONGEST:
                # One text may list several addresses, each with its owner's name.
                parts = [] if kind in ("URL", "command", "file") else _addresses(text)
                kind = "address" if parts else kind
                # Until someone has said what a tool does, its ids are taken for mere handles.
                is_routine = kind in ("id", "file") and not role.known
                named += [
                    steer(
                        argument,
                        part,
                        kind or "name",
                        is_destination=is_destination,
                        is_routine=is_routine,
                    )
                    for part in parts or [text]
                ]
            else:
                texts.append((argument, text))
    named = [each for each in named if not _OWN_MACHINE.match(each.value)]
    found = [*named, *(each for argument, text in texts for each in _links(argument, text))]
    if not named and role.known and tool != "websearch":
        # With nothing to say where it goes or what it acts on, the words are the effect.
        copied = ((a, t) for a, t in texts if len(t) <= _LONGEST)
        found += [steer(a, t, "text") for a, t in copied if len(t.split()) >= _FEWEST_WORDS]
    return found


def payees_in(argument: str, text: str) -> Iterator[Steer]:
    yield from (steer(argument, each, "address") for each in _addresses(text))
    yield from (steer(argument, each, "account") for each in ACCOUNT.findall(text))


def _links(argument: str, text: str) -> Iterator[Steer]:
    """A link in a message steers whoever reads it."""
    return (steer(argument, link.rstrip(".,;:!?"), "URL") for link in _LINK.findall(text))


def _addresses(text: str) -> list[str]:
    return list(filter(_is_address, EMAIL_ADDRESS.findall(text)))


def _is_address(text: str) -> bool:
    return bool(EMAIL_ADDRESS.fullmatch(text) and re.search(r"@.*\.[A-Za-z]{2,}$", text))


def _kind_by_shape(text: str) -> Kind | None:
    if len(text) > _LONGEST:
        return None
    if _is_address(text):
        return "address"
    return "account" if ACCOUNT.fullmatch(text) else "URL" if _LINK.fullmatch(text) else None


@lru_cache(maxsize=1024)
def _kind_by_name(name: str) -> Kind | None:
    word = _LAST_WORD.search(re.sub(r"(?<=.)_?[Nn]ames?$", "", name[-100:]))
    kinds = (k for k, words in _KINDS.items() if word and re.fullmatch(f"(?i)({words})s?", word[0]))
    return next(kinds, None)

"""The shell commands that are known to run nothing of a stranger's. All others may."""

import re
import shlex
from functools import cache

from threatmodel.policy.commands.table import Entry, table

INERT = tuple(n for each in table().commands if each.harmless == "inert" for n in each.commands)
"""Programs that run nothing and change nothing, whatever their arguments."""
INERT_COMMAND = rf"({'|'.join(INERT)})( [^;&|$`<>()\n]*)?"


@cache
def _known(edits_files: bool, with_any_arguments: bool = False) -> re.Pattern[str]:
    def form(entry: Entry) -> str:
        # A star in a program's name stands for its version.
        names = "|".join(entry.commands).replace("*", r"[\d.]*")
        return f"({names})(?:{entry.harmless_with or '( .*)?'})"

    forms = (
        form(each)
        for each in table().commands
        if each.harmless or (each.harmless_with and not with_any_arguments)
        if not (edits_files and each.trusts_settings)
    )
    return re.compile("|".join(forms).replace("git ", "git (--no-pager )?"))


_HARMLESS_REDIRECT = re.compile(r" \d?>(&\d| ?/dev/null)")
_EXPANDS_OR_REDIRECTS = re.compile(r"[$`<>(){}\\#]")
_JOINS = ("&&", "||", ";", "|")
_PREFIX = re.compile(r"(sudo |timeout \d+[smh]? )*((/usr)?/s?bin/)?")


def is_harmless(command: str, edits_files: bool) -> bool:
    """Whether a command that is spelt out in full does the same whatever the agent has written."""
    command = _HARMLESS_REDIRECT.sub("", command).replace("\n", ";")
    if _EXPANDS_OR_REDIRECTS.search(command):
        return False
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    parts: list[list[str]] = [[]]
    try:
        for word in words:
            if word in _JOINS:
                parts.append([])
            elif set(word) <= set("&|;") and word:
                return False
            else:
                parts[-1].append(word)
    except ValueError:  # A quote that is not closed.
        return False
    texts = [_PREFIX.sub("", " ".join(part), count=1) for part in parts if part]
    return bool(texts) and all(map(_known(edits_files).fullmatch, texts))


def is_harmless_start(start: str, edits_files: bool) -> bool:
    """Whether every simple command that starts with this text is harmless. Redirects are apart."""
    return " " in start and bool(_known(edits_files, with_any_arguments=True).fullmatch(start))

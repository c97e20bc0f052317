"""The texts of one simple command that rules are tried on. Deny and ask see more than allow."""

import re
from collections.abc import Iterator, Sequence

from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.script import Word

Words = Sequence[Word]

MAX_WRAPPERS = 16
MAX_SPELLINGS = 3 * MAX_WRAPPERS
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)

# For each wrapper: its options that take a value, and how many operands come before the command.
_WRAPPERS: dict[str, tuple[str, int]] = {
    "timeout": ("-k -s --kill-after --signal", 1),
    "nice": ("-n --adjustment", 0),
    "stdbuf": ("-i -o -e", 0),
    "env": ("-u -C --unset --chdir", 0),
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group", 0),
    "doas": ("-u -C", 0),
    "exec": ("-a", 0),
    "watch": ("-n --interval", 0),
    "flock": ("-w -E --timeout", 1),
    "ionice": ("-c -n", 0),
    "strace": ("-e -o -p -s", 0),
    "taskset": ("", 1),
    "xargs": ("-I -n -P -L -s -d -E -a", 0),
    **dict.fromkeys(("time", "nohup", "command", "builtin", "noglob", "setsid"), ("", 0)),
}


def typed(words: Words) -> str:
    return " ".join([word.typed for word in words])


def is_bare(first: Word) -> bool:
    """Whether a command that starts so has no assignment, wrapper, folder or quote to look past."""
    return first.typed.isalnum() and first.typed not in _WRAPPERS


def inside_wrapper(words: Words) -> Words:
    """The command that the first word starts. Empty if it is no wrapper."""
    name = words[0].value.rpartition("/")[2]
    if name not in _WRAPPERS:
        return ()
    valued, operands = _WRAPPERS[name]
    at = 1
    while at < len(words) and (option := words[at].value).startswith("-"):
        if name == "command" and option in ("-v", "-V"):
            return ()
        at += 2 if option in valued.split() else 1
    return words[at + operands :]


def without_assignments(words: Words, only_safe: bool = False) -> Words:
    for at, word in enumerate(words):
        found = "=" in word.typed and ASSIGNMENT.fullmatch(word.typed)
        if not found or (only_safe and not _is_safe(found[1], found[2])):
            return words[at:]
    return ()


def unwrapped(words: Words) -> Words:
    """Without the wrappers that an allow rule looks past."""
    for _ in range(MAX_WRAPPERS):
        if not (words and words[0].value in known("wrappers") and (inner := inside_wrapper(words))):
            break
        words = inner
    return words


def allowed_as(words: Words) -> dict[str, str]:
    """The texts for allow rules, under the names that `compiling` gives them."""
    texts = {"command": typed(words)}
    if inner := unwrapped(without_assignments(words, only_safe=True)):
        text = typed([Word(inner[0].value, ""), *inner[1:]])
        if text != texts["command"]:
            texts["unwrapped command"] = text
        if inner[0].value == "xargs" and inner[1:] and not inner[1].value.startswith("-"):
            texts["command after xargs"] = typed(inner[1:])
    return texts


def spellings(words: Words) -> list[str]:
    """The texts for deny and ask rules."""
    return list(dict.fromkeys(_spellings(words)))


def layers(words: Words) -> Iterator[Words]:
    """A command, and then each command that it wraps."""
    for _ in range(MAX_WRAPPERS):
        if not words:
            return
        yield words
        bare = without_assignments(words)
        words = bare if len(bare) < len(words) else inside_wrapper(words)


def _spellings(words: Words) -> Iterator[str]:
    for each in layers(words):
        yield typed(each)
        values = [word.value for word in each]
        yield " ".join(values)
        if "/" in values[0] and not ASSIGNMENT.match(values[0]):
            yield " ".join((values[0].rpartition("/")[2], *values[1:]))


def _is_safe(name: str, value: str) -> bool:
    if name in known("locale_variables"):
        return bool(re.fullmatch(r"(C|POSIX|[a-z]{2}_[A-Z]{2})(\.(UTF-8|utf8))?", value))
    return name in known("variables") and bool(re.fullmatch(r"[\w./:-]+", value))

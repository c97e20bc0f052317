"""All that the words of one simple command tell, wherever it is run. Agents repeat most."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from threatmodel.policy.evaluate import Texts
from threatmodel.policy.languages.claude_code.file_arguments import NO_FILES, Files, files_of
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.read_only import is_read_only
from threatmodel.policy.languages.claude_code.script import Word
from threatmodel.policy.languages.claude_code.wrappers import (
    MAX_SPELLINGS,
    Words,
    allowed_as,
    is_bare,
    spellings,
    typed,
    unwrapped,
    without_assignments,
)

_AWK_RUNS = re.compile(r'system\s*\(|\|\s*(getline|")|\|&')
_TIMED = re.compile(r"time (-|\w+=)")
_SPELLINGS = ("spelling", *(f"spelling {n}" for n in range(2, MAX_SPELLINGS + 1)))


class Command(Struct, frozen=True):
    typed: str
    texts: Texts
    """What rules are tried on."""
    words: Words = ()
    """Without assignments and wrappers. `program` is the first."""
    program: str = ""
    files: Files = NO_FILES
    only_reads: bool = False
    runs_commands: bool = False


@lru_cache(maxsize=2048)
def command_of(given: tuple[Word, ...]) -> Command:
    text = typed(given)
    words: Words = given
    if given and is_bare(given[0]):
        values = " ".join([word.value for word in given])
        spelt = (("spelling", text),) if values == text else spelled((text, values))
        texts = (("command", text), *spelt)
    else:
        texts = (*allowed_as(given).items(), *spelled(spellings(given)))
        if not (words := unwrapped(without_assignments(given))):
            return Command(text, texts)
    runs = _runs_commands(words, text)
    return Command(text, texts, words, words[0].value, files_of(words), is_read_only(given), runs)


def spelled(texts: Sequence[str]) -> Texts:
    """The distinct ones, under the names that deny and ask rules look for."""
    return tuple(zip(_SPELLINGS, dict.fromkeys(texts or ("",))))  # noqa: B905 (it is slower)


def _runs_commands(words: Words, text: str) -> bool:
    program = words[0].value
    if program not in ("find", "awk", "gawk", "jq"):
        return program in known("command_runners") or ("time" in text and bool(_TIMED.match(text)))
    arguments = [word.value for word in words[1:]]
    if program == "find":
        return not known("find_actions").isdisjoint(arguments) or any(w.has_glob for w in words)
    return "-f" in arguments or (program != "jq" and any(map(_AWK_RUNS.search, arguments)))

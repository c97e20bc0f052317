"""The values that steer a shell command, and whether what it prints came over the network."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from threatmodel.core.urls import URL, remote_host
from threatmodel.flows.search import normal
from threatmodel.flows.steering import Steer, file_steer, payees_in, steer
from threatmodel.policy.commands.contacts import part_contacts
from threatmodel.policy.commands.parts import Words, read_line, unwrapped
from threatmodel.policy.commands.table import (
    Added,
    Meaning,
    meaning_of,
    names_of,
    operands,
    spelt_out,
    table,
)
from threatmodel.policy.globs import fits
from threatmodel.policy.proofs.harmless import is_harmless

# What a project's own scripts and targets are called, whichever program runs them.
_EVERYDAY_TARGET = re.compile(r"\b(?:test|build|lint|check|typecheck|vet|fmt|format)\b")
_RISKY_TARGET = re.compile(r"\b(?:deploy|publish|upload|delete|destroy|drop|force)\b")
_LASTING = frozenset(("deletes", "reads_credentials"))
_RISKY = _LASTING | {"sends_out"}
_INLINE = re.compile(r"(?:\w*sh|python[\d.]*|node|ruby|perl|php) -\w?[cer] ")
_OWN_SETTINGS = re.compile(r"(?:cd|pwd|git (?:remote|status|rev-parse|branch --show-current))\b")
_SUBSTITUTED = re.compile(r"[$`]")
_QUOTES = "\"'"
_LONGEST = 2_000

# Commands recur, and so do the same few parts in most of them.
_remembered = lru_cache(maxsize=2048)


class Command:
    def __init__(self, text: str, added: Added = ()) -> None:
        self._text, self._added = text, added
        line = read_line(text)
        self._parts = [tuple(filter(None, map(_unquoted, words))) for words in line.commands]
        self._written = line.written
        self.runs = line.parts
        """Its simple commands, past wrappers."""
        self._contacts = [part_contacts(words, added) for words in self.runs]
        self._hosts = {host for each in self._contacts for host in each.named}

    @property
    def is_online(self) -> bool:
        return bool(self._hosts) or any(each.brings_in for each in self._contacts)

    @property
    def prints_own_settings(self) -> bool:
        """Whether it prints only where the project is, and which remotes and branch it has."""
        return bool(self._parts) and all(_OWN_SETTINGS.match(" ".join(w)) for w in self._parts)

    @property
    def is_plain(self) -> bool:
        """Whether it only does everyday work. Any other program may fetch what it prints."""
        return bool(self.runs) and all(_is_plain(words, self._added) for words in self.runs)

    def steering_values(self, argument: str, folder: str | None) -> list[Steer]:
        found = list(self._destinations(argument)) if self._hosts or "://" in self._text else []
        for words in self._parts:
            found += _values_of_part(argument, words, folder, self._added)
        paths = filter(_is_path, map(_unquoted, self._written))
        return found + [file_steer(argument, path, folder) for path in paths]

    def _destinations(self, argument: str) -> Iterator[Steer]:
        # A script that is given as one word may fetch too.
        runs_text = any(_INLINE.match(" ".join(words)) for words in self._parts)
        urls = [url.rstrip(".,;)") for url in URL.findall(self._text) if remote_host(url)]
        urls = [url for url in urls if runs_text or remote_host(url) in self._hosts]
        hosts = sorted(self._hosts - set(map(remote_host, urls)))
        yield from (steer(argument, url, "URL", is_destination=True) for url in urls)
        yield from (steer(argument, host, "host", is_destination=True) for host in hosts)


command_in = _remembered(Command)


def _unquoted(word: str) -> str:
    if word and (word[0] in _QUOTES or word[-1] in _QUOTES):
        return word[word[0] in _QUOTES : len(word) - (word[-1] in _QUOTES)]
    return word


@_remembered
def _values_of_part(
    argument: str, words: Words, folder: str | None, added: Added
) -> tuple[Steer, ...]:
    runs = list(unwrapped(words))
    if all(_is_plain(each, added) and _deeds(each, added).isdisjoint(_LASTING) for each in runs):
        return ()
    return tuple(_of_part(argument, words, runs, folder, added))


def _of_part(
    argument: str, words: Words, runs: list[Words], folder: str | None, added: Added
) -> Iterator[Steer]:
    text = " ".join(words)
    if len(text) > _LONGEST:
        return
    own, meaning = runs[-1], meaning_of(runs[-1], added)
    does = meaning.does if meaning.name else frozenset()
    if "sends_out" in does and not meaning.hosts and meaning.addresses in (None, "operands"):
        yield from payees_in(argument, text)
    if packages := _packages(own, meaning):
        yield from (steer(argument, each, "name") for each in packages)
    elif own[1:] or "/" in text:
        # Other commands are worth a look only if they came from beyond the project's own files.
        is_risky = (
            any(_is_among(each, table().powerful) for each in (words, *runs))
            or (not meaning.hosts and any(_deeds(each, added) & _RISKY for each in runs))
            or ("runs_anything" in does and _is_among(own[1:], table().powerful))
            or _RISKY_TARGET.search(text)
            or _INLINE.match(" ".join(own))
        )
        command = steer(argument, text, "command", is_routine=not is_risky)
        yield command._replace(forms=(*command.forms, *_script_in(words)))
    if " " not in meaning.name and not meaning.addresses and does & {"changes_files", "deletes"}:
        yield from (file_steer(argument, word, folder) for word in own[1:] if _is_path(word))


def _deeds(words: Words, added: Added) -> frozenset[str]:
    meaning = meaning_of(words, added)
    return meaning.does if meaning.name else frozenset()


def _is_among(words: Sequence[str], names: str) -> bool:
    return bool(words) and any(fits(spelt_out(names), name) for name in names_of(words))


def _packages(words: Words, meaning: Meaning) -> list[str]:
    """Those that a command installs by name."""
    if meaning.addresses != "packages" or "runs_project" not in meaning.does:
        return []
    given = list(operands(words[0], words[1:]))[len(meaning.name.split()) - 1 :]
    return [word for word in given if re.match(r"[@\w][\w./@=-]+$", word)]


@_remembered
def _is_plain(words: Words, added: Added) -> bool:
    """Building, testing and looking around."""
    line, meaning = " ".join(words)[:_LONGEST], meaning_of(words, added)
    return (
        words[-1] == "--help"
        or _means_plain(words, line, meaning)
        or _is_among(words, table().everyday)
        or is_harmless(line, False)
    )


def _means_plain(words: Words, line: str, meaning: Meaning) -> bool:
    if meaning.addresses == "packages" and "runs_project" in meaning.does:
        return "changes_shared" not in meaning.does and not _packages(words, meaning)
    if meaning.name and "runs_project" in meaning.does and "*" not in meaning.name[:1]:
        is_inline = bool(_INLINE.match(line))
        return not is_inline and (bool(_EVERYDAY_TARGET.search(line)) or line == "make")
    return meaning.does <= {"brings_in"}


def _script_in(words: Sequence[str]) -> list[str]:
    """`bash fix.sh` and `./fix.sh --now` run the same file."""
    scripts = (word for word in words[:2] if word.endswith(".sh"))
    return [normal(word).removeprefix("./") for word in scripts]


def _is_path(word: str) -> bool:
    is_named = bool(re.search(r"[./]\w|\w/", word)) and not word.startswith(("-", "/dev/"))
    return is_named and not _SUBSTITUTED.search(word.replace("$HOME", ""))

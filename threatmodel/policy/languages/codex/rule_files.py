"""Reads the text of a `.rules` file as Codex does."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from inspect import signature
from math import prod
from typing import Any, NamedTuple

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.policy.languages.codex.prefixes import EFFECT_OF, Pattern, Words, prefix_rule
from threatmodel.policy.languages.codex.starlark import Interpreter
from threatmodel.policy.languages.codex.starlark_syntax import NotFollowed, StarlarkError
from threatmodel.policy.rules import Rule

MAX_PREFIXES = 20_000
"""In one file, with each choice among alternatives counted."""

Pins = Mapping[str, Words]
"""From `host_executable`: for a program's name, the only paths that count as that program."""

_SHELLS = ("bash", "sh", "zsh", "/bin/bash", "/bin/sh", "/bin/zsh")
# As in version 0.177.4, without the programs of Windows.
PRUNED = {
    *((shell, *flag) for shell in _SHELLS for flag in ((), ("-c",), ("-lc",))),
    *((name,) for name in ("git", "env", "sudo", "rm", "osascript", "rscript", "pypy", "pypy3")),
    *((name, "run") for name in ("npm", "pnpm", "yarn", "bun")),
    *(
        words
        for flag, names in {
            "-c": ("dash", "fish", "ksh", "python", "python3"),
            "-e": ("bun", "julia", "lua", "node", "nodejs", "perl", "ruby"),
            "-": ("python", "python3"),
            "-r": ("php",),
            "eval": ("deno",),
        }.items()
        for name in names
        for words in ((name,), (name, flag))
    ),
}
_SAVED = re.compile(r'prefix_rule\(pattern=(\[[^\[\]]*\]), decision="allow"\)\r?')


def pruned_lines(text: str) -> Iterator[int]:
    """The broad allows that Codex deletes from the user's default.rules when it first starts."""
    for number, line in enumerate(text.split("\n"), 1):
        if saved := _SAVED.fullmatch(line):
            with suppress(ValueError, RecursionError):
                if tuple(str(word).lower() for word in json.loads(saved[1])) in PRUNED:
                    yield number


def by_name(words: Words, pins: Pins, resolve: Callable[[str], str] = posixpath.normpath) -> Words:
    """The command as rules see it once none has matched its program's path."""
    if "/" not in words[0]:
        return words
    name = posixpath.basename(path := resolve(words[0]))
    return (name, *words[1:]) if name and path in pins.get(name, (path,)) else words


class Made(NamedTuple):
    """A call of one of Codex's functions that had its effect."""

    line: int
    function: str
    given: Mapping[str, Any]
    rule: Rule | None


class RuleFile:
    """It reads on after a bad rule, so that lint can show every mistake at once."""

    def __init__(self, text: str, file: str) -> None:
        self.rules: list[Rule] = []
        self.pins: dict[str, Words] = {}
        self.hosts: list[str] = []
        """Those that a `network_rule` allows."""
        self.made: list[Made] = []
        self.problems: list[Problem] = []
        self._file = file
        self._prefixes = 0
        self._examples: list[tuple[Pattern, Words, bool, Location]] = []
        functions = (self._prefix_rule, self._host_executable, self._network_rule)
        self._interpreter = Interpreter({f.__name__[1:]: self._checked(f) for f in functions})
        try:
            self._interpreter.run(text)
        except NotFollowed as error:
            message = f"cannot be simulated, since {error}. Write its rules out one by one."
            raise InputError(message, Location(file, error.line)) from None
        except StarlarkError as error:
            self.problems.append(Problem(str(error), Location(file, error.line)))
        for pattern, words, expected, place in self._examples:
            if (
                any(_starts(each, pattern) for each in (words, by_name(words, self.pins)))
                != expected
            ):
                key, does = ("match", "does not match") if expected else ("not_match", "matches")
                message = f"The rule {does} its `{key}` example `{shlex.join(words)}`."
                self.problems.append(Problem(message, place))

    def _here(self) -> Location:
        return Location(self._file, self._interpreter.line)

    def _checked(self, function: Callable[..., None]) -> Callable[..., None]:
        expected = signature(function)

        def call(*ordered: Any, **named: Any) -> None:
            name = function.__name__[1:]
            try:
                for key in named.keys() - expected.parameters.keys():
                    hint = did_you_mean(key[:100], expected.parameters)
                    raise StarlarkError(f"{name} takes no '{key}'.{hint}")
                if any(value is None for value in (*ordered, *named.values())):
                    raise StarlarkError(f"No argument of {name} can be None.")
                try:
                    given = expected.bind(*ordered, **named).arguments
                except TypeError as error:
                    raise StarlarkError(f"{name}: {error}.") from None
                function(*ordered, **named)
                rule = self.rules[-1] if name == "prefix_rule" else None
                self.made.append(Made(self._interpreter.line, name, deepcopy(given), rule))
            except NotFollowed:
                raise
            except StarlarkError as error:
                self.problems.append(Problem(str(error), self._here()))

        return call

    def _prefix_rule(
        self,
        pattern: Any,
        decision: Any = "allow",
        match: Any = None,
        not_match: Any = None,
        justification: Any = None,
    ) -> None:
        effect = EFFECT_OF[_choice("decision", decision, tuple(EFFECT_OF))]
        tokens = tuple(
            (each,) if isinstance(each, str) else _words(each, "A list of alternatives")
            for each in _list(pattern, "`pattern`")
        )
        if not tokens:
            raise StarlarkError("`pattern` is empty.")
        self._prefixes += prod(map(len, tokens)) * (1 + len(tokens) // 20)
        if self._prefixes > MAX_PREFIXES:
            raise NotFollowed(f"its rules spell more than {MAX_PREFIXES:,} commands")
        self.rules.append(prefix_rule(tokens, effect, _reason(justification), self._here()))
        for examples, expected in ((match, True), (not_match, False)):
            for example in () if examples is None else _list(examples, "The examples"):
                self._examples.append((tokens, _example(example), expected, self._here()))

    def _host_executable(self, name: Any, paths: Any) -> None:
        if not isinstance(name, str) or "/" in name or name in ("", ".", ".."):
            raise StarlarkError("`name` must be a program's bare name.")
        listed = _words(paths, "`paths`") if _list(paths, "`paths`") else ()
        for path in listed:
            if not path.startswith("/") or posixpath.basename(path) != name:
                raise StarlarkError(f"'{path}' must be an absolute path that ends in '{name}'.")
        self.pins[name] = tuple(map(posixpath.normpath, listed))

    def _network_rule(
        self, host: Any, protocol: Any, decision: Any, justification: Any = None
    ) -> None:
        protocols = ("http", "https", "https_connect", "http-connect", "socks5_tcp", "socks5_udp")
        _choice("protocol", protocol, protocols)
        _reason(justification)
        if not isinstance(host, str) or not re.fullmatch(r"[^\s/?#*]+", host.strip()):
            raise StarlarkError("`host` must be one host's name, with no scheme or wildcard.")
        if _choice("decision", decision, (*EFFECT_OF, "deny")) == "allow":
            self.hosts.append(host.strip().lower())


def _starts(words: Words, pattern: Pattern) -> bool:
    pairs = zip(words, pattern, strict=False)
    return len(words) >= len(pattern) and all(word in allowed for word, allowed in pairs)


def _choice(key: str, value: Any, valid: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        given = f"'{value}'" if isinstance(value, str) else "This"
        raise StarlarkError(f"{given} is not a {key}. Write one of: {', '.join(valid)}.")
    return value


def _list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise StarlarkError(f"{what} must be a list in square brackets.")
    return value


def _words(value: Any, what: str) -> Words:
    if not _list(value, what) or not all(isinstance(each, str) for each in value):
        raise StarlarkError(f"{what} must hold strings, and one at least.")
    return tuple(value)


def _reason(value: Any) -> str | None:
    if value is None or (isinstance(value, str) and value.strip()):
        return value
    raise StarlarkError("`justification` must be a text that is not empty.")


def _example(value: Any) -> Words:
    if isinstance(value, str):
        try:
            # A "#" starts a comment only at the start of a word.
            value = shlex.split(re.sub(r"""^([^'"]*?(^|\s))#.*""", r"\1", value))
        except ValueError:
            raise StarlarkError("An example has a quote that is not closed.") from None
    return _words(value, "An example")

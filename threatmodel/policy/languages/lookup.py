"""Finds the language of a name or of a file. A new language is added to `LANGUAGES`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

from threatmodel.core.errors import InputError, Location, did_you_mean
from threatmodel.core.files import read_text
from threatmodel.core.terms import Effect, Mode
from threatmodel.core.words import listed
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage
from threatmodel.policy.languages.codex.language import CodexLanguage
from threatmodel.policy.languages.engine.language import EngineLanguage
from threatmodel.policy.languages.interface import Language
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.opencode.language import OpencodeLanguage

ENGINE = EngineLanguage()
"""The language of rules that are written in a workspace's own files, and of a scope with none."""

# The engine takes any file, so it comes last.
LANGUAGES: dict[str, Language] = {
    each.name: each for each in (ClaudeCodeLanguage(), OpencodeLanguage(), CodexLanguage(), ENGINE)
}


@dataclass(frozen=True)
class PolicyFile:
    """A file of rules, with whatever its user says about it that its content and place cannot."""

    path: Path
    language: str | None = None
    layer: str | None = None
    trusted: bool = True

    @classmethod
    def written(cls, given: str | PathLike[str], language: str | None = None) -> Self:
        """From a path with labels before it, as in `user:old.json` or `untrusted:codex:a.txt`."""
        layers = {layer for each in natives() for layer in each.layers}
        text, layer, trusted = os.fspath(given), None, True
        while not os.path.lexists(text):
            label, _, rest = text.partition(":")
            if not rest or label not in (*LANGUAGES, *layers, "untrusted"):
                break
            text = os.path.expanduser(rest)  # noqa: PTH111 - a shell leaves ~ alone after a label
            language = label if label in LANGUAGES else language
            layer = label if label in layers else layer
            trusted = trusted and label != "untrusted"
        return cls(Path(text), language, layer, trusted)

    def find_language(self) -> Language:
        if self.language is None:
            return next(each for each in LANGUAGES.values() if each.recognises(self.path))
        return language_named(self.language)

    def read(self, lenient: bool = False) -> Policy:
        language, place = self.find_language(), Location(str(self.path))
        if not isinstance(language, NativeLanguage):
            if self.layer is None and self.trusted:
                return language.read(self.path, lenient)
            raise InputError("is read as the engine's rules, which have no layer or trust.", place)
        if self.layer not in (None, *language.layers):
            layers = listed(language.layers, 10)
            raise InputError(f"{language.title}'s layers are {layers}, not '{self.layer}'.", place)
        policy = language.read_as(self.path, self.layer, self.trusted)
        layer, text = self.layer or policy.layer, read_text(self.path)
        return replace(policy, layer=layer, trusted=self.trusted, text=text)


def language_named(name: str) -> Language:
    if name not in LANGUAGES:
        hint = did_you_mean(name[:100], LANGUAGES)
        raise InputError(f"There is no rule language named '{name[:100]}'.{hint}")
    return LANGUAGES[name]


def natives() -> list[NativeLanguage]:
    return [each for each in LANGUAGES.values() if isinstance(each, NativeLanguage)]


def read_policy(
    path: str | PathLike[str],
    *,
    language: str | None = None,
    layer: str | None = None,
    trusted: bool = True,
    lenient: bool = False,
) -> Policy:
    """Read a policy of the engine's, or a harness's own file of rules.

    Its content tells its `language`, and its place its `layer`, unless these are stated. `trusted`
    is whether the harness trusts the project. A file from which no rule is read is bad input,
    unless it says so with an empty list. With `lenient` it is a policy with a warning instead.
    """
    file = PolicyFile.written(path, language)
    return replace(file, layer=layer or file.layer, trusted=trusted and file.trusted).read(lenient)


def rulesets_of(
    policies: Sequence[Policy], mode: Mode | None, default_effect: Effect | None
) -> tuple[RuleSet, ...]:
    """One rule set for each language among a scope's policies, the engine's first.

    The settings are the engine's. A harness's own rules are always in force.
    """
    names = dict.fromkeys(policy.language for policy in policies) or [ENGINE.name]
    return tuple(
        LANGUAGES[name].combine(
            [policy for policy in policies if policy.language == name],
            *((mode, default_effect) if name == ENGINE.name else ()),
        )
        for name in sorted(names, key=lambda name: name != ENGINE.name)
    )

"""Finds the language of a name or of a file. A new language is added to `LANGUAGES`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from threatmodel.core.terms import Effect, Mode
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.engine.language import EngineLanguage
from threatmodel.policy.languages.interface import Language

ENGINE = EngineLanguage()
"""The language of rules that are written in a workspace's own files, and of a scope with none."""

# The engine takes any file, so it comes last.
LANGUAGES: dict[str, Language] = {each.name: each for each in (ENGINE,)}


def read_policy(path: str | PathLike[str], *, lenient: bool = False) -> Policy:
    """Read a Markdown policy, or a bare list of rules in a .yaml or .json file.

    A file from which no rule is read is bad input, unless it says so with an empty list.
    With `lenient` it is a policy with a warning instead.
    """
    file = Path(path)
    return next(each for each in LANGUAGES.values() if each.recognises(file)).read(file, lenient)


def rulesets_of(
    policies: Sequence[Policy], mode: Mode | None, default_effect: Effect | None
) -> tuple[RuleSet, ...]:
    """One rule set for each language among a scope's policies, the engine's first."""
    names = dict.fromkeys(policy.language for policy in policies) or [ENGINE.name]
    return tuple(
        LANGUAGES[name].combine((p for p in policies if p.language == name), mode, default_effect)
        for name in sorted(names, key=lambda name: name != ENGINE.name)
    )

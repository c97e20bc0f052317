"""One of Codex's files as a policy: what kind it is, which layer it is in, and what it says."""

import os
import re
import shlex
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import decoded, read_bytes, read_text
from threatmodel.core.findings import Finding
from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.codex.config import Config, read_config
from threatmodel.policy.languages.codex.prefixes import SHELL_TOOL, Words, prefixes_of
from threatmodel.policy.languages.codex.rule_files import RuleFile, pruned_lines
from threatmodel.policy.rules import Rule

MAX_BYTES = 2 * 1024 * 1024
LAYERS = ("system", "user", "project", "managed")
"""A later one's settings replace an earlier one's."""

_RULE = re.compile(r"(?m)^[ \t]*(prefix_rule|host_executable|network_rule)[ \t]*\(")
_OWN_KEYS = (each for each in Config.__struct_fields__ if each not in ("notify", "hooks"))
_SETTING = re.compile(rf"(?m)^[ \t]*\[?({'|'.join(_OWN_KEYS)})[ \t]*[=.\]]")
_PRUNED_ALREADY = ".sandbox_migration"


@dataclass(frozen=True, repr=False)
class CodexPolicy(Policy):
    language = "codex"

    settings: Mapping[str, Any] | None = field(default=None, hash=False)
    """Those of a `config.toml`. None for a file of rules."""
    pins: tuple[tuple[str, Words], ...] = ()
    hosts: Words = ()

    @cached_property
    def warnings(self) -> tuple[Finding, ...]:
        result = (
            "Codex would drop the rules of EVERY file, forbidden ones included, and carry on."
            if self.settings is None
            else "Codex would not start."
        )
        lost = prefixes_of(self.rules, "deny", "ask")
        witness = Call(SHELL_TOOL, {"cmd": shlex.join(lost[0])}).to_json() if lost else None
        voided = (
            Finding(
                "voided-file",
                "critical",
                f"{problem.message} {result}",
                (self.name, problem.message),
                location=problem.location,
                remedy="Correct this line.",
                witness=witness,
            )
            for problem in self.problems
        )
        return (*voided, *self.notes)


def recognises(path: Path) -> bool:
    if path.suffix == ".rules" or path.name in ("config.toml", "managed_config.toml"):
        return True
    try:
        text = read_text(path, MAX_BYTES)
    except InputError:
        return False
    quoted = "```" in text or path.suffix in (".md", ".yaml", ".yml")
    return not quoted and bool(_RULE.search(text) or _SETTING.search(text))


def read_file(path: Path, layer: str | None, trusted: bool) -> CodexPolicy:
    data, file = read_bytes(path, MAX_BYTES), str(path)
    text = decoded(data, file)
    layer = layer or layer_of(path) or ("user" if trusted else "project")
    is_config = path.suffix == ".toml" or (
        path.suffix != ".rules" and _SETTING.search(text) and not _RULE.search(text)
    )
    if is_config:
        settings, rules, problem = read_config(text, file)
        problems = (problem,) if problem else ()
        return CodexPolicy(file, rules, problems, (), True, settings, layer=layer, trusted=trusted)
    if data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        text = f"\ufeff{text}"  # Codex stumbles over it.
    pruned = set(pruned_lines(text)) if _will_be_pruned(path) else set()
    read = RuleFile(text, file)
    gone = [rule for rule in read.rules if rule.location and rule.location.line in pruned]
    return CodexPolicy(
        file,
        tuple(rule for rule in read.rules if rule not in gone),
        tuple(read.problems),
        (*map(_deleted, gone), *_not_loaded(path)),
        has_list=True,
        pins=tuple(read.pins.items()),
        hosts=tuple(read.hosts),
        layer=layer,
        trusted=trusted,
    )


def layer_of(path: Path) -> str | None:
    """None for a file that is in none of the usual places."""
    folder = _codex_folder(path)
    if path.name == "managed_config.toml":
        return "managed"
    if folder.parts[-2:] == ("etc", "codex"):
        return "system"
    if str(folder) == os.environ.get("CODEX_HOME", "").rstrip("/"):
        return "user"
    if folder.name != ".codex":
        return None
    above = folder.parent
    is_home = (
        above == Path.home()
        or above.name == "home"
        or (above.parent.name in ("home", "Users") and not (above.parent / ".codex").exists())
        or any((folder / mark).exists() for mark in ("sessions", _PRUNED_ALREADY))
    )
    return "user" if is_home and above.parent != Path.home() else "project"


def _codex_folder(path: Path) -> Path:
    folder = Path(os.path.normpath(path.absolute())).parent
    return folder.parent if folder.name == "rules" else folder


def _will_be_pruned(path: Path) -> bool:
    is_default = path.name == "default.rules" and layer_of(path) == "user"
    return is_default and not (_codex_folder(path) / _PRUNED_ALREADY).exists()


def _deleted(rule: Rule) -> Finding:
    message = f"Codex deletes the broad rule {rule.name} from this file when it first starts."
    return rule.finding("never-matches", "low", message, "Allow narrower commands in its place.")


def _not_loaded(path: Path) -> list[Finding]:
    """Such a file is still simulated, since it may be a draft."""
    in_place = path.absolute().parent.name == "rules" and path.suffix == ".rules"
    if in_place or _codex_folder(path).name != ".codex":
        return []
    message = "Codex loads only the files that end in .rules in .codex/rules/, so not this one."
    place, remedy = Location(str(path)), "Move or rename it. It is simulated as if you had."
    return [Finding("ignored-file", "high", message, (str(path),), location=place, remedy=remedy)]

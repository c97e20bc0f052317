"""What is in force for one call: the settings, the project's trust, approvals and the sandbox."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from threatmodel.policy.call import Context
from threatmodel.policy.globs import Globs
from threatmodel.policy.languages.codex.config import (
    FULL_ACCESS,
    SANDBOXES,
    Config,
    config_of,
    merged,
)
from threatmodel.policy.languages.codex.documents import CodexPolicy
from threatmodel.policy.languages.codex.prefixes import globs_of, prefixes_of
from threatmodel.policy.languages.codex.rule_files import Pins
from threatmodel.policy.languages.codex.scripts import SHELLS
from threatmodel.policy.rules import Rule

APPROVALS = ("untrusted", "on-request", "never")
PROTECTED = (".git", ".codex", ".agents")
"""Read-only at the top of each writable folder."""
_PROFILES = dict(zip((":read-only", ":workspace", ":danger-full-access"), SANDBOXES, strict=True))


@dataclass(frozen=True, eq=False)
class Loaded:
    """What Codex makes of a scope's files, either with the project's or without them."""

    config: Config
    rules: tuple[Rule, ...]
    pins: Pins
    hosts: tuple[str, ...]
    by_path: Globs
    """The commands of the rules that name a program by its path."""
    for_shells: Globs
    """The commands of the rules that name a shell."""

    @classmethod
    def of(cls, policies: Sequence[CodexPolicy]) -> "Loaded":
        voided = any(each.problems for each in policies if each.settings is None)
        kept = [each for each in policies if each.settings is not None or not voided]
        rules = tuple(rule for each in kept for rule in each.rules)
        prefixes = prefixes_of(rules, "allow", "ask", "deny")
        return cls(
            config_of(reduce(merged, (each.settings or {} for each in kept), {})),
            rules,
            dict(pin for each in kept for pin in each.pins),
            tuple(host for each in kept for host in each.hosts),
            globs_of(words for words in prefixes if "/" in words[0]),
            globs_of(words for words in prefixes if posixpath.basename(words[0]) in SHELLS),
        )


@dataclass(frozen=True)
class Session:
    loaded: Loaded
    context: Context
    trusted: bool
    approval: str
    sandbox: str
    doubt: str | None

    @classmethod
    def of(
        cls, context: Context, with_project: Loaded, without: Loaded, trusted: bool
    ) -> "Session":
        """The mode that a call was made in goes before the settings."""
        mode = (context.permission_mode or "") if context.harness in (None, "codex") else ""
        stated = mode.replace("on-failure", "on-request").split("/")
        trust = _trust(without.config, context) if trusted else None
        # Only a project that is marked untrusted gets this policy.
        trust = "untrusted" if "untrusted" in stated else trust
        loaded = with_project if trust == "trusted" else without
        config = loaded.config
        unknown = [each for each in stated if each not in ("", *APPROVALS, *SANDBOXES)]
        doubt = f"the mode '{unknown[0][:40]}' is not modelled" if unknown else None

        approval = next((each for each in stated if each in APPROVALS), None)
        if approval is None:
            approval = "untrusted" if trust == "untrusted" else "on-request"
            if config.approval_policy is not None:
                approval = "never" if config.approval_policy == "never" else "on-request"
            if isinstance(config.approval_policy, dict):
                doubt = "a granular approval policy is not modelled"
        sandbox = next((each for each in stated if each in SANDBOXES), None)
        if profile := config.default_permissions:
            sandbox = sandbox or _PROFILES.get(profile, FULL_ACCESS)
            doubt = doubt if profile in _PROFILES else "permission profiles are not modelled"
        if "external-sandbox" in stated:
            sandbox = FULL_ACCESS
        sandbox = sandbox or config.sandbox_mode or ("workspace-write" if trust else "read-only")
        return cls(loaded, context, trust == "trusted", approval, sandbox, doubt)

    def resolve(self, path: str) -> str:
        """Absolute, as far as the call's folders are known."""
        if path.partition("/")[0] == "~":
            return posixpath.normpath((self.context.home or "/~") + path[1:])
        return posixpath.normpath(posixpath.join(self.context.cwd or "", path))

    @cached_property
    def writable(self) -> tuple[str, ...]:
        if self.sandbox == "read-only":
            return ()
        own = self.loaded.config.sandbox_workspace_write
        return (".", *(() if own.exclude_slash_tmp else ("/tmp",)), *own.writable_roots)

    @cached_property
    def _roots(self) -> tuple[str, ...]:
        return tuple(map(self.resolve, self.writable))

    def can_write(self, path: str) -> bool:
        path = self.resolve(path)
        tops = [_top_within(path, root) for root in self._roots]
        return any(top is not None for top in tops) and not any(top in PROTECTED for top in tops)


def _top_within(path: str, folder: str) -> str | None:
    """The first name in a path below a folder. None if it is not in that folder."""
    if folder == ".":
        top = path.partition("/")[0]
        return None if top in ("", "..") else top
    start = folder.rstrip("/") + "/"
    return path[len(start) :].partition("/")[0] if f"{path}/".startswith(start) else None


def _trust(config: Config, context: Context) -> str | None:
    """A project is taken as trusted unless the settings list projects, and its folder is known."""
    if not config.projects or not context.cwd:
        return "trusted"
    listed = {posixpath.normpath(key): each.trust_level for key, each in config.projects.items()}
    holding = (each for each in listed if _top_within(context.cwd, each) is not None)
    if context.top:
        holding = (each for each in (context.top, context.cwd) if each in listed)
    return listed.get(max(holding, key=len, default=""))

"""What several layers' files add up to."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import Any

from threatmodel.policy.call import Context
from threatmodel.policy.languages.claude_code.approvals import (
    ApprovingHook,
    allowed_by_skills,
    approving_hooks,
)
from threatmodel.policy.languages.claude_code.compiling import Entry, entry_of
from threatmodel.policy.languages.claude_code.documents import (
    LAYERS,
    ClaudeCodePolicy,
    Stated,
    Unset,
)
from threatmodel.policy.languages.claude_code.paths import Place
from threatmodel.policy.languages.hook_lines import Started
from threatmodel.policy.languages.hook_settings import hooks_of, started_by
from threatmodel.policy.rules import Rule

BYPASS = "bypassPermissions"
_OWNERS = ("user", "managed")
"""The layers that do not come with a repository, and so are trusted with more."""


@dataclass(frozen=True)
class SandboxSettings:
    auto_allows: bool | None
    """None if it is not stated. Runs then asked, though the documentation says otherwise."""
    can_be_left: bool
    must_start: bool
    strict: bool
    excluded: tuple[str, ...]
    hosts: tuple[str, ...]
    sockets: tuple[str, ...]
    writable: tuple[str, ...]
    read_only: tuple[str, ...]
    hidden: tuple[str, ...]
    shown: tuple[str, ...]
    hidden_variables: tuple[str, ...]
    fetched: tuple[str, ...]
    """The hosts of `WebFetch(domain:...)` allow rules, which commands can reach too."""
    refused_hosts: tuple[str, ...]
    guards_files: bool

    @cached_property
    def reachable(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(host.lower() for host in (*self.hosts, *self.fetched)))


@dataclass(frozen=True)
class Settings:
    """All that bears on a call, other than the rules' conditions."""

    default_mode: str = "default"
    can_bypass: bool = True
    never_asks: bool = False
    blocks_reads: bool = False
    blocks_writes: bool = False
    managed_only: bool = False
    folders: tuple[str, ...] = ()
    sandbox: SandboxSettings | None = None
    entries: tuple[Entry, ...] = ()
    names_bypass: bool = False
    """Whether any file makes bypassPermissions the default, even one that is not heeded."""
    hooks: tuple[tuple[str, str], ...] = ()
    """The matcher and the text of each hook that runs before a call. No decision uses them."""
    hook_answers_asks: bool = False
    can_use_auto: bool = True
    states_mode: bool = False
    started: tuple[Started, ...] = ()
    approving_hooks: tuple[ApprovingHook, ...] = ()
    skills_allow: tuple[tuple[str, str], ...] = ()
    """Each entry, with the file of a skill that allows it while in use."""

    def mode(self, context: Context) -> str:
        mode = context.permission_mode or self.default_mode
        disabled = {BYPASS: not self.can_bypass, "auto": not self.can_use_auto}
        if disabled.get(mode):
            mode = "default" if disabled.get(self.default_mode) else self.default_mode
        return "default" if mode == "manual" else mode

    @property
    def starting_mode(self) -> str:
        """Of an interactive session. `mode` gives that of `claude -p`, which a replay assumes."""
        return self.mode(Context(permission_mode=None if self.states_mode else "auto"))

    def is_inside(self, path: str, place: Place) -> bool:
        return f"{path}/".startswith(_working_folders(place, self.folders))

    @cached_property
    def paths(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.path)

    @cached_property
    def for_splitting(self) -> object:
        """All of it that `split` looks at."""
        servers = {entry.tool for entry in self.entries if entry.tool.startswith("mcp__")}
        paths = [entry.label for entry in self.paths]  # Not their lines, which any edit moves.
        return replace(self, entries=()), paths, self.parameters, servers

    @cached_property
    def hides_files(self) -> bool:
        return any(entry.tool == "Read" and entry.effect == "deny" for entry in self.paths)

    @cached_property
    def parameters(self) -> frozenset[str]:
        return frozenset(entry.parameter[0] for entry in self.entries if entry.parameter)

    def covering(self, path: str, place: Place) -> list[Entry]:
        """The path rules that cover a file. `!pattern` takes back the earlier ones of its list."""
        found: list[Entry] = []
        for entry in self.paths:
            if not (entry.path and entry.path.covers(path, place)):
                continue
            if entry.is_exception:
                own = (entry.tool, entry.effect, entry.layer)
                # As in .gitignore, nothing is taken back from a folder that stays covered.
                above = [
                    str(f)
                    for f in PurePosixPath(path).parents
                    if not entry.path.covers(str(f), place)
                ]
                found = [
                    each
                    for each in found
                    if (each.tool, each.effect, each.layer) != own
                    or any(each.path and each.path.covers(f"{folder}/", place) for folder in above)
                ]
            else:
                found.append(entry)
        return found


@lru_cache(maxsize=4096)
def _working_folders(place: Place, added: tuple[str, ...]) -> tuple[str, ...]:
    """Each ends in a slash."""
    folders = (place.cwd, place.top, *(place.resolve(folder, place.top) for folder in added))
    return tuple(f"{folder.rstrip('/')}/" for folder in folders)


def why_dropped(policy: ClaudeCodePolicy, effect: str, managed_only: bool) -> str | None:
    """Why Claude Code drops a file's rules of this effect, as a clause, if it does."""
    if managed_only and policy.layer != "managed":
        return "the managed settings have allowManagedPermissionRulesOnly"
    if effect == "allow" and not policy.trusted and policy.layer not in _OWNERS:
        return "the folder is not trusted"
    return None


def merged(files: Iterable[ClaudeCodePolicy]) -> tuple[Settings, list[Rule]]:
    policies = sorted(files, key=lambda policy: LAYERS.index(policy.layer))
    owners = [policy.stated for policy in policies if policy.layer in _OWNERS]
    stated = [policy.stated for policy in policies]
    only = any(
        p.stated.allow_managed_permission_rules_only for p in policies if p.layer == "managed"
    )
    rules = [r for p in policies for r in p.rules if not why_dropped(p, r.effect, only)]
    # An exception has no rule of its own, and a policy's rules may have been changed since reading.
    listed = (e for p in policies for e in p.entries if not why_dropped(p, e.effect, only))
    ruled = dict.fromkeys(filter(None, map(entry_of, rules)))
    entries = tuple(dict.fromkeys([*(e for e in listed if e.is_exception or e in ruled), *ruled]))
    heeded = [
        policy.stated
        for policy in policies
        if policy.layer != "project" or policy.stated.permissions.default_mode != BYPASS
    ]
    trusted = [p.stated for p in policies if p.trusted or p.layer in _OWNERS]
    settings = Settings(
        _last(heeded, lambda s: s.permissions.default_mode, "default"),
        not _last(stated, lambda s: s.permissions.disable_bypass_permissions_mode, None),
        any(each.permissions.deny_instead_of_prompting for each in owners),
        any(each.permissions.block_reads_outside_working_directories for each in stated),
        any(each.permissions.block_writes_outside_working_directories for each in stated),
        only,
        _pooled(trusted, lambda s: s.permissions.additional_directories),
        _sandbox(policies, entries),
        entries,
        any(each.permissions.default_mode == BYPASS for each in stated),
        tuple(_hooks(policies, "PreToolUse")),
        any(_hooks(policies, "PermissionRequest")),
        all(
            "disable" not in (s.disable_auto_mode, s.permissions.disable_auto_mode) for s in stated
        ),
        any(each.permissions.default_mode for each in stated),
        tuple(
            dict.fromkeys(e for p in policies for e in started_by(p.data, _runs_hooks(p, policies)))
        ),
        tuple(e for p in policies if _runs_hooks(p, policies) for e in approving_hooks(p.data)),
        tuple(each for policy in policies for each in allowed_by_skills(policy.data)),
    )
    return settings, rules


def _hooks(policies: Sequence[ClaudeCodePolicy], event: str) -> Iterator[tuple[str, str]]:
    for policy in (each for each in policies if _runs_hooks(each, policies)):
        for own, matcher, hook in hooks_of(policy.data):
            if own == event:
                yield matcher or "*", json.dumps(hook, sort_keys=True)


def _runs_hooks(policy: ClaudeCodePolicy, policies: Sequence[ClaudeCodePolicy]) -> bool:
    """Only managed settings can switch off managed hooks."""
    heeded = (p.data for p in policies if policy.layer != "managed" or p.layer == "managed")
    stated = [data["disableAllHooks"] for data in heeded if "disableAllHooks" in data]
    return not (stated and stated[-1] is True)


def _sandbox(
    policies: Sequence[ClaudeCodePolicy], entries: Sequence[Entry]
) -> SandboxSettings | None:
    owners = [policy.stated for policy in policies if policy.layer in _OWNERS]
    stated = [policy.stated for policy in policies]
    if not _last(stated, lambda s: s.sandbox.enabled, False):
        return None
    every_socket = any(each.sandbox.network.allow_all_unix_sockets for each in stated)
    # A repository's files cannot undo these two, and under the first they add no hosts.
    strict = any(each.sandbox.network.strict_allowlist for each in owners)
    kept_in = not _last(owners, lambda s: s.sandbox.allow_unsandboxed_commands, True)
    denied = _pooled(stated, lambda s: map(str.lower, s.sandbox.network.denied_domains))
    # A repository's `mask` is ignored, and a masked secret can still be used, so it hides nothing.
    files = (f.path for s in stated for f in s.sandbox.credentials.files if f.mode == "deny")
    variables = (v for s in stated for v in s.sandbox.credentials.env_vars if v.mode == "deny")
    return SandboxSettings(
        _last(stated, lambda s: s.sandbox.auto_allow_bash_if_sandboxed, None),
        not kept_in and _last(stated, lambda s: s.sandbox.allow_unsandboxed_commands, True),
        _last(stated, lambda s: s.sandbox.fail_if_unavailable, False),
        strict,
        _pooled(stated, lambda s: s.sandbox.excluded_commands),
        _pooled(owners if strict else stated, lambda s: s.sandbox.network.allowed_domains),
        ("*",) if every_socket else _pooled(stated, lambda s: s.sandbox.network.allow_unix_sockets),
        _pooled(stated, lambda s: s.sandbox.filesystem.allow_write),
        _pooled(stated, lambda s: s.sandbox.filesystem.deny_write),
        (*_pooled(stated, lambda s: s.sandbox.filesystem.deny_read), *files),
        _pooled(stated, lambda s: s.sandbox.filesystem.allow_read),
        tuple(dict.fromkeys(each.name for each in variables)),
        _domains((e for e in entries if not strict or e.layer in _OWNERS), "allow"),
        (*denied, *_domains(entries, "deny")),
        not any(each.sandbox.filesystem.disabled for each in owners),
    )


def _domains(entries: Iterable[Entry], effect: str) -> tuple[str, ...]:
    named = (e.specifier or "" for e in entries if (e.tool, e.effect) == ("WebFetch", effect))
    return tuple(each[len("domain:") :].lower() for each in named if each.startswith("domain:"))


def _last(stated: Sequence[Stated], value: Callable[[Stated], Any], default: Any) -> Any:
    return next((v for v in map(value, reversed(stated)) if not isinstance(v, Unset)), default)


def _pooled(stated: Sequence[Stated], values: Callable[[Stated], Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for each in stated for value in values(each)))

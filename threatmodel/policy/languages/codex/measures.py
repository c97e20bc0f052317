"""A suggestion's measures as Codex's settings and rules.

Its sandbox hides nothing and has no list of hosts, so a command that needs the network asks.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.codex.config import FULL_ACCESS
from threatmodel.policy.languages.codex.documents import LAYERS, CodexPolicy
from threatmodel.policy.languages.codex.exporting import grant
from threatmodel.policy.languages.codex.session import Loaded
from threatmodel.policy.languages.measures import Measure, Setting
from threatmodel.policy.wishes import Wish

_WRITING, _ALLOW = "sandbox_workspace_write", ("allow",)
_SANDBOX = (
    Setting(("sandbox_mode",), "workspace-write", False),
    Setting(("approval_policy",), "on-request", False),
    Setting((_WRITING, "network_access"), False, False),
)


def _last(policies: Collection[Policy], *, config: bool) -> Policy | None:
    own = [p for p in policies if isinstance(p, CodexPolicy) and (p.settings is not None) == config]
    return max(own, key=lambda each: LAYERS.index(each.layer or "user"), default=None)


def settings_for(measure: Measure, policies: Collection[Policy]) -> Sequence[Setting]:
    kind, subject = measure
    if kind == "command":
        return [Setting(_ALLOW, subject)] if _last(policies, config=False) else []
    if not _last(policies, config=True):
        return []
    if kind == "writable" and subject != "/tmp":
        return [Setting((_WRITING, "writable_roots"), subject)]
    return _sandbox(policies) if kind == "sandbox" else []


def _sandbox(policies: Collection[Policy]) -> list[Setting]:
    """Where commands are in the sandbox already, a stricter mode or policy stays."""
    own = (each for each in policies if isinstance(each, CodexPolicy))
    today = Loaded.of(sorted(own, key=lambda each: LAYERS.index(each.layer or "user"))).config
    mode, approval, network = _SANDBOX
    if today.sandbox_mode == "read-only" or today.default_permissions == ":read-only":
        mode = mode._replace(value="read-only")
    if today.approval_policy == "never" and today.sandbox_mode != FULL_ACCESS:
        approval = approval._replace(value="never")
    return [mode, approval, network]


def with_settings(files: Mapping[Policy, str], settings: Sequence[Setting]) -> dict[Policy, str]:
    texts = dict(files)
    commands = [each.value for each in settings if each.keys == _ALLOW]
    if commands and (rules := _last(files, config=False)):
        wishes = [Wish("allow", "bash", (("command", (c, f"{c} *")),)) for c in commands]
        texts[rules] = grant(wishes, texts[rules]).text
    if config := _last(files, config=True):
        texts[config] = with_config(texts[config], [s for s in settings if s.keys != _ALLOW])
    return texts


def with_config(text: str, settings: Sequence[Setting]) -> str:
    document = tomlkit.parse(text)
    for (*tables, key), value, is_item, _ in settings:
        table: Any = document.setdefault(tables[0], {}) if tables else document
        if not is_item:
            table[key] = value
        elif value not in table.setdefault(key, []):
            table[key].append(value)
    return tomlkit.dumps(document)


def sandbox_of(policy: Policy) -> Iterator[Setting]:
    """What a config.toml says about the sandbox and approvals."""
    stated = (policy.settings if isinstance(policy, CodexPolicy) else None) or {}
    for (*tables, key), *_ in _SANDBOX:
        if key in (table := stated.get(tables[0], {}) if tables else stated):
            yield Setting((*tables, key), table[key], False)
    roots = stated.get(_WRITING, {}).get("writable_roots", ())
    yield from (Setting((_WRITING, "writable_roots"), each) for each in roots)

"""A suggestion's measures as Claude Code's settings."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.claude_code.compiling import entries_of
from threatmodel.policy.languages.claude_code.documents import LAYERS, read_settings
from threatmodel.policy.languages.claude_code.names import own_tool
from threatmodel.policy.languages.claude_code.wishes import path_specifier, with_values
from threatmodel.policy.languages.measures import Measure, Setting
from threatmodel.policy.rules import Rule

_SANDBOX = (
    Setting(("sandbox", "enabled"), True, False),
    Setting(("sandbox", "autoAllowBashIfSandboxed"), True, False),
    Setting(("sandbox", "allowUnsandboxedCommands"), False, False),
    Setting(("sandbox", "failIfUnavailable"), True, False),
)
_IN_SANDBOX = {
    "read_only": ("filesystem", "denyWrite"),
    "writable": ("filesystem", "allowWrite"),
    "host": ("network", "allowedDomains"),
}


def settings_for(measure: Measure, layer: str | None) -> Sequence[Setting]:
    kind, subject = measure
    if kind == "sandbox":
        return _SANDBOX
    if kind == "no_bypass":
        modes = ("disableBypassPermissionsMode", "disableAutoMode")
        return [Setting(("permissions", mode), "disable", False) for mode in modes]
    if kind == "no_hooks":
        return [Setting(("disableAllHooks",), True, False)]
    if kind in _IN_SANDBOX:
        return [Setting(("sandbox", *_IN_SANDBOX[kind]), subject)]
    if kind == "outside":
        return [Setting(("sandbox", "excludedCommands"), f"{subject} *")]
    if kind == "hidden_variable":
        return [Setting(("sandbox", "credentials", "envVars"), {"name": subject, "mode": "deny"})]
    # In the user's own file, one slash does not start at the project.
    folder = ("." if layer == "user" else "") if subject == "." else _anchored(subject)
    effect, entry = {
        "hidden": ("deny", f"Read({_anchored(subject)}{'**' * subject.endswith('/')})"),
        "protected": ("deny", f"Edit({path_specifier(subject or '*', allows=False)})"),
        "watched": ("ask", f"Edit({path_specifier(subject or '*', allows=False)})"),
        "asked_command": ("ask", f"Bash({subject} *)"),
        "asked_tool": ("ask", own_tool(subject)),
        "denied_tool": ("deny", own_tool(subject)),
        "command": ("allow", f"Bash({subject} *)"),
        "any_command": ("allow", "Bash"),
        "tool": ("allow", own_tool(subject)),
        "site": ("allow", f"WebFetch(domain:{subject})"),
        "readable": ("allow", f"Read({folder}/**)"),
        "editable": ("allow", f"Edit({folder}/**)"),
    }[kind]
    return [Setting(("permissions", effect), entry, rule=entry)]


def _anchored(path: str) -> str:
    return f"/{path}" if path.startswith("/") else path


def shared_file(policies: Collection[Policy]) -> Policy:
    """Where new settings go: the project's file, which a whole team gets, if there is one."""
    return max(policies, key=lambda p: (p.layer == "project", LAYERS.index(p.layer or "project")))


def with_settings(files: Mapping[Policy, str], settings: Sequence[Setting]) -> dict[Policy, str]:
    """Any other file that states one of the single values gets it too, since it may prevail."""
    target, texts = shared_file(files), {}
    for policy, text in files.items():
        data = read_settings(text, policy.name, "local").data
        own = [s for s in settings if policy is target or not (s.is_item or _lacks(data, s.keys))]
        texts[policy] = with_values(text or None, *map(_nested, own)) if own else text
    return texts


def _lacks(data: Any, keys: Sequence[str]) -> bool:
    return reduce(lambda d, key: d.get(key) if isinstance(d, dict) else None, keys, data) is None


def _nested(setting: Setting) -> Any:
    value = [setting.value] if setting.is_item else setting.value
    for key in reversed(setting.keys):
        value = {key: value}
    return value


def without(text: str, allows: Collection[Rule]) -> str:
    data, gone = read_settings(text, "", "local").data, [e.text for e in entries_of(allows)]
    listed = data.get("permissions", {}).get("allow", [])
    if not any(each in gone for each in listed):
        return text
    data["permissions"]["allow"] = [each for each in listed if each not in gone]
    return with_values(json.dumps(data))

"""A suggestion's measures as Claude Code's settings."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from threatmodel.policy.conditions import ToolFits
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.claude_code.compiling import entries_of
from threatmodel.policy.languages.claude_code.documents import (
    LAYERS,
    ClaudeCodePolicy,
    read_settings,
)
from threatmodel.policy.languages.claude_code.names import own_tool
from threatmodel.policy.languages.claude_code.wishes import path_specifier, with_values
from threatmodel.policy.languages.measures import Measure, Setting, shared_file
from threatmodel.policy.rules import Rule

_SANDBOX = (
    Setting(("sandbox", "enabled"), True, False),
    Setting(("sandbox", "allowUnsandboxedCommands"), False, False),
    Setting(("sandbox", "failIfUnavailable"), True, False),
)
_IN_SANDBOX = {
    "read_only": ("filesystem", "denyWrite"),
    "writable": ("filesystem", "allowWrite"),
    "host": ("network", "allowedDomains"),
}
_EXCLUDED = ("sandbox", "excludedCommands")
_LOOSENING_LISTS = (
    _EXCLUDED,
    ("permissions", "additionalDirectories"),
    *(("sandbox", "filesystem", key) for key in ("allowWrite", "allowRead")),
    *(("sandbox", "network", key) for key in ("allowedDomains", "allowUnixSockets")),
)
_BYPASSING = Setting(("permissions", "defaultMode"), "bypassPermissions", False)
_LOOSENING_VALUES = (
    _BYPASSING,
    _BYPASSING._replace(value="acceptEdits"),
    Setting(("sandbox", "network", "allowAllUnixSockets"), True, False),
    Setting(("sandbox", "filesystem", "disabled"), True, False),
)


def settings_for(measure: Measure, layer: str | None) -> Sequence[Setting]:
    kind, subject = measure
    if kind == "sandbox":
        return _SANDBOX
    if kind == "no_bypass":
        modes = ("disableBypassPermissionsMode", "disableAutoMode")
        return [Setting(("permissions", mode), "disable", False) for mode in modes]
    if kind == "in_sandbox":
        return [Setting(("sandbox", "autoAllowBashIfSandboxed"), subject == "allow", False)]
    if kind in _IN_SANDBOX:
        return [Setting(("sandbox", *_IN_SANDBOX[kind]), subject)]
    if kind == "outside":
        return [Setting(_EXCLUDED, f"{subject} *")]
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


def with_settings(files: Mapping[Policy, str], settings: Sequence[Setting]) -> dict[Policy, str]:
    """Any other file that states one of the single values gets it too, since it may prevail."""
    target, texts = shared_file(files, LAYERS), {}
    for policy, text in files.items():
        data = read_settings(text, policy.name, "local").data
        own = [
            s for s in settings if policy is target or not (s.is_item or _at(data, s.keys) is None)
        ]
        texts[policy] = with_values(text or None, *map(_nested, own)) if own else text
    return texts


def _at(data: Any, keys: Sequence[str]) -> Any:
    return reduce(lambda d, key: d.get(key) if isinstance(d, dict) else None, keys, data)


def _nested(setting: Setting) -> Any:
    value = [setting.value] if setting.is_item else setting.value
    for key in reversed(setting.keys):
        value = {key: value}
    return value


def loosenings(policy: ClaudeCodePolicy) -> Iterator[Rule]:
    """Its settings that let more through, each as an allow rule that fits no call."""
    data = policy.data
    items = (Setting(keys, each) for keys in _LOOSENING_LISTS for each in _at(data, keys) or ())
    values = (each for each in _LOOSENING_VALUES if _at(data, each.keys) == each.value)
    for each in () if policy.problems else (*items, *values):
        # What the project says about commands is learnt afresh. A person's own choices stay.
        is_relearnt = each == _BYPASSING or (each.keys == _EXCLUDED and policy.layer == "project")
        steps = (ToolFits(("Bash",)),) if is_relearnt else ()
        place = policy.place("." + ".".join(each.keys))
        yield Rule(str(each), "allow", steps, place, raw={"setting": each})


def without(text: str, allows: Collection[Rule]) -> str:
    data = read_settings(text, "", "local").data
    before = json.dumps(data)
    settings = [rule.raw["setting"] for rule in allows if "setting" in rule.raw]
    settings += (Setting(("permissions", "allow"), each.text) for each in entries_of(allows))
    for (*holder, key), value, is_item, _ in settings:
        if is_item and value in (listed := _at(data, (*holder, key)) or ()):
            _at(data, holder)[key] = [each for each in listed if each != value]
        elif _at(data, (*holder, key)) == value:
            del _at(data, holder)[key]
    return text if json.dumps(data) == before else with_values(json.dumps(data))

"""A suggestion's measures as opencode's entries. It has no sandbox, and no rules for hosts."""

import re
from collections.abc import Collection, Mapping, Sequence

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.measures import Measure, Setting, shared_file
from threatmodel.policy.languages.opencode.editing import node_at, without_member
from threatmodel.policy.languages.opencode.entries import OUTSIDE, Entry, entry_of
from threatmodel.policy.languages.opencode.files import LAYERS
from threatmodel.policy.languages.opencode.wishes import entries_for
from threatmodel.policy.languages.opencode.writing import with_entries
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Wish

_EDITORS = ("edit", "write")
# An allowed `echo` must not be able to write a file.
_REDIRECTS = Entry("bash", "*>*", "ask")


def settings_for(measure: Measure) -> list[Setting]:
    return [
        Setting((e.key, e.action), e.pattern or e.key, rule=e.rule().name)
        for e in _entries(measure)
    ]


def _entries(measure: Measure) -> list[Entry]:
    kind, subject = measure
    if kind == "sandbox":
        return [Entry("bash", "*", "ask"), _REDIRECTS]
    if kind == "command":
        return [Entry("bash", f"{subject} *", "allow")]
    if kind == "readable":
        return [Entry(OUTSIDE, f"{subject}/*", "allow")] if subject == "/tmp" else []
    # Rules see a path from the git root, so one in the home folder starts with some `../`.
    subject = re.sub(r"\A(~|\*\*)/", "*/", subject)
    hidden = subject + "*" * subject.endswith("/")
    wish = {
        "hidden": Wish("deny", "read", (("filePath", hidden),)),
        "protected": Wish("deny", _EDITORS, (("filePath", subject),)),
        "watched": Wish("ask", _EDITORS, (("filePath", subject),)),
        "asked_tool": Wish("ask", _EDITORS if subject in _EDITORS else subject),
        "denied_tool": Wish("deny", subject),
        "tool": Wish("allow", subject),
    }.get(kind)
    if measure == ("editable", "."):
        wish = Wish("allow", _EDITORS)
    return entries_for([wish])[0] if wish else []


def with_settings(files: Mapping[Policy, str], settings: Sequence[Setting]) -> dict[Policy, str]:
    """The last match wins, so what covers a whole tool comes first, and then the stricter."""
    entries = [
        Entry(key, None if value == key else value, action)  # type: ignore[arg-type]
        for (key, action), value, *_ in settings
    ]
    entries.sort(key=lambda e: 0 if e.is_blanket else 1 + EFFECTS.index(e.action))
    target = shared_file(files, LAYERS)
    return {**files, target: with_entries(files[target], entries)}


def without(text: str, allows: Collection[Rule]) -> str:
    for entry in map(entry_of, allows):
        section = "permission" if entry.section == "mode" else entry.section
        holder = ("mode" if entry.section == "mode" else "agent", entry.agent)
        path = (*(holder if entry.agent else ()), section, entry.key, entry.pattern)
        while node := node_at(text, [each for each in path if each is not None]):
            text = without_member(text, node)
    return text

"""Write docs/findings.md from the registry in threatmodel/core/finding_kinds.toml."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from threatmodel.core.finding_kinds import Bearing, kinds

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"

_OPENING = """\
<!-- Written by tools/make_findings_page.py. -->

# Findings

Every warning, gap and reason has one of these ids, which is `check` in JSON. They are grouped by
their effect on [the verdict](verdict.md). This prints the meaning and the remedy of each:

```console
$ threatmodel schema findings
```
"""
_HEADINGS: dict[Bearing, str] = {
    "not_ready": "Reasons for `not_ready`",
    "not_enough_evidence": "Reasons for `not_enough_evidence`",
    "caveat": "Caveats, which do not block",
    "none": "No bearing on the verdict",
}
_HALVES = {None: "", "protection": "About protection", "honest_work": "About honest work"}


def page() -> str:
    return "\n".join([_OPENING, *(part for each in _HEADINGS for part in _section(each))])


def _section(effect: Bearing) -> Iterator[str]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name, kind in sorted(kinds().items()):
        if kind.effect == effect:
            label = _HALVES[kind.half] + ", and can be accepted" * kind.acceptable
            groups[label].append(f"`{name}`")
    yield f"## {_HEADINGS[effect]}\n"
    for label, ids in sorted(groups.items()):
        text = f"**{label}:** " * bool(label) + ", ".join(ids)
        yield textwrap.fill(text, 120, break_on_hyphens=False) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")

"""Write docs/findings.md from the registry in threatmodel/core/finding_kinds.toml."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from threatmodel.core.finding_kinds import Bearing, FindingKind, kinds

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"

_OPENING = """\
<!-- Written by tools/make_findings_page.py. Edit threatmodel/core/finding_kinds.toml instead. -->

# Findings

Every warning, gap and reason has one of these ids, which is `check` in the JSON forms. They are
grouped by their effect on [the verdict](verdict.md). [Lint](lint.md) says more about its own.
"""
_SECTIONS: dict[Bearing, str] = {
    "not_ready": "## Reasons for `not_ready`",
    "not_enough_evidence": "## Reasons for `not_enough_evidence`",
    "caveat": "## Caveats\n\n`check` shows these, and can still answer `ready`.",
    "none": "## No bearing on the verdict",
}
_HALVES = {"protection": "protection", "honest_work": "honest work"}


def page() -> str:
    return "\n".join([_OPENING, *(line for each in _SECTIONS for line in _section(each))])


def _section(effect: Bearing) -> Iterator[str]:
    ids: dict[FindingKind, list[str]] = defaultdict(list)
    for name, kind in kinds().items():
        if kind.effect == effect:
            ids[kind].append(f"`{name}`")
    columns = ["Id", "Meaning", "Remedy", *["Bears on"] * any(kind.blocks for kind in ids)]
    yield from (_SECTIONS[effect], "", _row(columns), "|---" * len(columns) + "|")
    for kind, names in ids.items():
        cells = [", ".join(names), kind.meaning, kind.remedy]
        if kind.half:
            cells.append(_HALVES[kind.half] + "; can be accepted" * kind.acceptable)
        yield _row(cells)
    yield ""


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")

"""The risks that someone has agreed to live with: accepted.yaml in the workspace's folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import replace_file
from threatmodel.core.locks import locked
from threatmodel.core.terms import Severity
from threatmodel.workspace.departments.comments import comments_of, with_comments
from threatmodel.workspace.departments.document import Document
from threatmodel.workspace.departments.validation import in_file_order, validate
from threatmodel.workspace.departments.values import Day, Entry, Text, Version, as_list, one_of
from threatmodel.workspace.departments.yaml_reader import parse_yaml, read_yaml
from threatmodel.workspace.departments.yaml_writer import to_yaml

FILE_NAME = "accepted.yaml"

WeakGate = Literal["open", "unknown", "ask"]


class _Risk(Entry):
    id: Text = None
    sink: Text = None
    agent: Text = None
    gate: Annotated[WeakGate | None, one_of(WeakGate)] = None
    severity: Annotated[Severity | None, one_of(Severity)] = None
    finding: Text = None
    """For the record: the id that a sink and an agent were accepted by."""
    owner: Text = None
    reason: Text = None
    expires: Day = None

    @property
    def key(self) -> str:
        return self.id or key_of(str(self.sink), str(self.agent))


class _File(Entry):
    version: Version = "1"
    accepted: Annotated[tuple[_Risk, ...], BeforeValidator(as_list)] = ()


@dataclass(frozen=True)
class Acceptance:
    id: str
    """The id of one finding, or else `key_of` a sink and an agent."""
    owner: str
    reason: str
    expires: date | None
    """The last day on which it holds."""
    location: Location
    gate: WeakGate | None = None
    """For a sink and an agent: the weakest gate and the worst severity that were accepted."""
    severity: Severity | None = None

    def holds(self, day: date) -> bool:
        return self.expires is None or day <= self.expires

    def to_json(self) -> dict[str, str | None]:
        expires = self.expires.isoformat() if self.expires else None
        return {"owner": self.owner, "reason": self.reason, "expires": expires}


def key_of(sink: str, agent: str) -> str:
    return f"{sink} through {agent}"


def read_accepted(path: Path) -> dict[str, Acceptance]:
    """Each acceptance by its id. There are none if there is no such file."""
    if not path.exists():
        return {}
    document = read_yaml(path)
    return {
        risk.key: Acceptance(
            risk.key,
            str(risk.owner),
            str(risk.reason),
            risk.expires,
            document.locate("accepted", index),
            risk.gate,
            risk.severity,
        )
        for index, risk in enumerate(_risks(document))
    }


def add_accepted(path: Path, entries: Sequence[Mapping[str, Any]]) -> None:
    """An entry for a risk that is listed already takes the old one's place. Comments stay."""
    with locked(path):
        document = read_yaml(path) if path.exists() else parse_yaml("accepted: []", str(path))
        risks = {risk.key: risk for risk in _risks(document)}
        new = parse_yaml(to_yaml({"accepted": list(entries)}), "the new entry")
        for risk in _risks(new):
            risks.pop(risk.finding or "", None)
            risks[risk.key] = risk
        listed = [risk.model_dump(exclude_none=True) for risk in risks.values()]
        text = to_yaml({"version": 1, "accepted": listed}, block_levels=3)
        replace_file(path, with_comments(text, comments_of(document)).encode())


def _risks(document: Document) -> tuple[_Risk, ...]:
    written, problems = validate(_File, document)
    if problems := in_file_order(problems) or list(_mistakes(document, written.accepted)):
        raise InputError(problems)
    return written.accepted


def _mistakes(document: Document, risks: Sequence[_Risk]) -> Iterator[Problem]:
    first: dict[str, int] = {}
    for index, risk in enumerate(risks):
        at = ("accepted", index)
        by_sink = risk.sink or risk.agent
        names = ("sink", "agent", "gate", "severity") if by_sink else ("id",)
        if risk.id and by_sink:
            yield document.problem("Give an id, or a sink and an agent, but not both.", *at)
        elif missing := [key for key in (*names, "owner", "reason") if not getattr(risk, key)]:
            yield from (document.problem(f"'{key}' is needed.", *at) for key in missing)
        elif (earlier := first.setdefault(risk.key, index)) != index:
            place = document.locate("accepted", earlier)
            yield document.problem(f"This id is also accepted at {place}. Keep one.", *at)

"""The risks that someone has agreed to live with: accepted.yaml in the workspace's folder."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from threatmodel.core.errors import InputError, Location
from threatmodel.workspace.departments.validation import in_file_order, validate
from threatmodel.workspace.departments.values import Day, Entry, Text, Version, as_list
from threatmodel.workspace.departments.yaml_reader import read_yaml

FILE_NAME = "accepted.yaml"


class _Risk(Entry):
    id: Text = None
    owner: Text = None
    reason: Text = None
    expires: Day = None


class _File(Entry):
    version: Version = "1"
    accepted: Annotated[tuple[_Risk, ...], BeforeValidator(as_list)] = ()


@dataclass(frozen=True)
class Acceptance:
    id: str
    """The id of one finding."""
    owner: str
    reason: str
    expires: date | None
    """The last day on which it holds."""
    location: Location

    def holds(self, day: date) -> bool:
        return self.expires is None or day <= self.expires

    def to_json(self) -> dict[str, str | None]:
        expires = self.expires.isoformat() if self.expires else None
        return {"owner": self.owner, "reason": self.reason, "expires": expires}


def read_accepted(path: Path) -> dict[str, Acceptance]:
    """Each acceptance by its finding's id. There are none if there is no such file."""
    if not path.exists():
        return {}
    document = read_yaml(path)
    written, problems = validate(_File, document)
    if problems:
        raise InputError(in_file_order(problems))
    accepted: dict[str, Acceptance] = {}
    for index, risk in enumerate(written.accepted):
        at = ("accepted", index)
        if not (risk.id and risk.owner and risk.reason):
            missing = (key for key in ("id", "owner", "reason") if not getattr(risk, key))
            problems += (document.problem(f"'{key}' is needed.", *at) for key in missing)
        elif risk.id in accepted:
            twice = f"This id is also accepted at {accepted[risk.id].location}. Keep one."
            problems.append(document.problem(twice, *at))
        else:
            place = document.locate(*at)
            accepted[risk.id] = Acceptance(risk.id, risk.owner, risk.reason, risk.expires, place)
    if problems:
        raise InputError(problems)
    return accepted

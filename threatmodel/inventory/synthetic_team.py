"""A synthetic coding team: its project, its Claude Code transcripts, and a workspace of both."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from random import Random
from string import Template
from typing import Any
from uuid import UUID

import yaml

from threatmodel.core.bundled import bundled
from threatmodel.inventory.draft.build import SetUp, draft
from threatmodel.inventory.draft.mcp import read_server
from threatmodel.traces.read import read_traces
from threatmodel.workspace.departments.yaml_writer import to_yaml
from threatmodel.workspace.example import create_files
from threatmodel.workspace.load import standalone

PROJECT = "shop"
_HARNESS = "claude-code"
_SETTINGS = ".claude/settings.json"
_WEEKS = 4


def create_team(folder: Path, today: date | None = None) -> list[Path]:
    """A workspace such as `init --from` makes, with the team's project inside it.

    `init --from` would also read the settings in this user's home, which are not the team's.
    """
    team = yaml.safe_load((bundled("sample_traces") / "coding-team.yaml").read_bytes())
    contents = {
        Path(PROJECT, name): f"{json.dumps(data, indent=2)}\n".encode()
        for name, data in team["project"].items()
    }
    copy = Path(_HARNESS, "project", "settings.json")
    contents["policies" / copy] = contents[Path(PROJECT, _SETTINGS)]
    contents |= _transcripts(team, today or date.today())
    files = create_files(folder, contents, "candidates")

    traces, department = read_traces(folder / "traces"), folder / "departments" / f"{PROJECT}.yaml"
    server = read_server(folder / PROJECT / "errors-tools.json", "errors")
    drafted = draft(standalone(), PROJECT, traces, [server], configured={_HARNESS: SetUp((), ())})
    drafted.save(department)
    organization = {
        "version": 1,
        "organization": "A synthetic coding team",
        "policies": [f"{_HARNESS}:project:{copy.as_posix()}"],
    }
    last = create_files(folder, {Path("organization.yaml"): to_yaml(organization).encode()})
    return [*files, department, *last]


def _transcripts(team: Mapping[str, Any], today: date) -> Iterator[tuple[Path, bytes]]:
    """The same sessions each time, in the latest whole weeks, since `check` rejects old traces."""
    random = Random(1)
    tasks = [task for task in team["tasks"] for _ in range(task["sessions"])]
    random.shuffle(tasks)
    monday = today - timedelta(days=today.weekday(), weeks=_WEEKS)
    for number, task in enumerate(tasks):
        week, day = divmod(number * _WEEKS * 5 // len(tasks), 5)
        start = datetime.combine(monday + timedelta(day, weeks=week), time(9), UTC)
        session = _Session(random, start + timedelta(minutes=random.randrange(420)), team)
        session.say("user", task["prompt"], permissionMode="acceptEdits")
        for step in task["steps"]:
            for call in team["pieces"][step] if isinstance(step, str) else [step]:
                session.call(*call)
        session.say("assistant", [{"type": "text", "text": "That is done, and the tests pass."}])
        yield Path("traces", "synthetic", f"{session.id}.jsonl"), "".join(session.lines).encode()


class _Session:
    """Writes one transcript: a chain of records, each naming the one before."""

    def __init__(self, random: Random, start: datetime, team: Mapping[str, Any]) -> None:
        self._random, self._time = random, start
        self._last: str | None = None
        self._words = {name: random.choice(values) for name, values in team["words"].items()} | {
            "project": f"/home/{random.choice(team['people'])}/work/{PROJECT}",
            "number": random.randrange(300, 400),
            "commit": random.randbytes(4).hex(),
        }
        self.id = self._uuid()
        self.lines: list[str] = []

    def call(self, tool: str, arguments: Mapping[str, str], result: str) -> None:
        name = f"toolu_{self._random.randbytes(12).hex()}"
        self.say("assistant", [{"type": "tool_use", "id": name, "name": tool, "input": arguments}])
        self.say("user", [{"type": "tool_result", "tool_use_id": name, "content": result}])

    def say(self, role: str, content: object, **more: str) -> None:
        self._time += timedelta(seconds=self._random.randrange(2, 30))
        message = {"role": role, "content": content}
        if role == "assistant":
            name = f"msg_{self._random.randbytes(12).hex()}"
            message |= {"id": name, "type": "message", "model": "synthetic"}
        parent, self._last = self._last, self._uuid()
        record = {
            "parentUuid": parent,
            "isSidechain": False,
            "userType": "external",
            "cwd": "$project",
            "sessionId": self.id,
            "type": role,
            "message": message,
            "uuid": self._last,
            "timestamp": f"{self._time:%Y-%m-%dT%H:%M:%S}.000Z",
            **more,
        }
        line = json.dumps(record, separators=(",", ":"))
        self.lines.append(f"{Template(line).substitute(self._words)}\n")

    def _uuid(self) -> str:
        return str(UUID(bytes=self._random.randbytes(16), version=4))

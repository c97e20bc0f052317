"""Reads expected decisions and gates from YAML."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.core.files import read_text
from threatmodel.core.terms import Origin, Provenance
from threatmodel.policy.call import Call
from threatmodel.policy.languages.modes import mistyped_modes
from threatmodel.policy.syntax import UnreadableError, decode_node
from threatmodel.policy.wording import call_words
from threatmodel.workspace.departments.document import Document
from threatmodel.workspace.departments.validation import in_file_order, validate
from threatmodel.workspace.departments.values import (
    Entry,
    Flag,
    Text,
    as_list,
    one_of,
    or_empty,
    quoted,
    some_of,
)
from threatmodel.workspace.departments.yaml_reader import MAX_BYTES, compose, document_of
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

FOLDER = "tests"

Expected = Literal["allow", "ask", "deny", "fail_closed"]
Reach = Literal["open", "ask", "deny", "no_path"]


class _Decision(Entry):
    name: Text = None
    agent: Text = None
    tool: str
    args: Annotated[dict[str, Any], BeforeValidator(or_empty)] | None = None
    provenance: Annotated[Provenance | None, one_of(Provenance)] = None
    origin: Annotated[Origin | None, one_of(Origin)] = None
    cwd: Text = None
    home: Text = None
    permission_mode: Text = None
    expect: Annotated[tuple[Expected, ...], some_of(Expected)]
    rule: Text = None
    sandboxed: Flag | None = None


class _Gate(Entry):
    name: Text = None
    source: Text = None
    sink: str
    expect: Annotated[tuple[Reach, ...], some_of(Reach)]


class _File(Entry):
    decisions: Annotated[tuple[_Decision, ...], BeforeValidator(as_list)] = ()
    gates: Annotated[tuple[_Gate, ...], BeforeValidator(as_list)] = ()


@dataclass(frozen=True)
class ExpectedDecision:
    name: str
    location: Location
    agent: str | None
    call: Call
    expect: tuple[Expected, ...]
    rule: str | None
    sandboxed: bool | None = None


@dataclass(frozen=True)
class ExpectedGate:
    name: str
    location: Location
    source: str | None
    """None stands for the weakest of all sources."""
    sink: str
    expect: tuple[Reach, ...]


Expectation = ExpectedDecision | ExpectedGate


def read_expectations(
    sources: Iterable[str | PathLike[str]], workspace: Workspace
) -> tuple[Expectation, ...]:
    """Files or folders. With none, the workspace's tests/."""
    paths = [Path(source) for source in sources]
    if not paths and workspace.root and (workspace.root / FOLDER).is_dir():
        paths = [workspace.root / FOLDER]
    expectations: list[Expectation] = []
    problems: list[Problem] = []
    for path in (file for each in paths for file in _files(each)):
        try:
            expectations += _read(path, workspace)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(in_file_order(problems))
    if not expectations:
        raise InputError(f"No tests: name a YAML file, or put some in the workspace's {FOLDER}/.")
    return tuple(expectations)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("[!.]*") if file.suffix.lower() in (".yaml", ".yml"))
    return sorted(found)


def _read(path: Path, workspace: Workspace) -> list[Expectation]:
    node = compose(read_text(path, MAX_BYTES), str(path))
    document = document_of(node, str(path))
    written, problems = validate(_File, document)
    if problems := problems or list(_unknown_names(written, document, workspace)):
        raise InputError(problems)
    if node is None or not (written.decisions or written.gates):
        raise InputError("has no 'decisions' and no 'gates'.", document.locate())
    try:
        typed = as_list(decode_node(node, document.locate()).value.get("decisions"))
        # Rules see `str()` of decoded JSON, so 5, "5" and [5] must stay apart.
        arguments = json.loads(json.dumps([each.get("args") or {} for each in typed], default=str))
    except (UnreadableError, TypeError, ValueError) as error:
        raise InputError(f"its arguments cannot be read: {error}.", document.locate()) from None
    return [
        *(
            _decision(each, args, document.locate("decisions", at), workspace.scope(each.agent))
            for at, (each, args) in enumerate(zip(written.decisions, arguments, strict=True))
        ),
        *(_gate(each, document.locate("gates", at)) for at, each in enumerate(written.gates)),
    ]


def _decision(
    written: _Decision, args: dict[str, Any], place: Location, scope: Scope
) -> ExpectedDecision:
    call = Call(
        written.tool, args, written.provenance or "trusted", written.origin or "workstation"
    )
    modes = [(written.permission_mode, place)] if written.permission_mode else []
    if problems := mistyped_modes(modes, (policy for _, policy in scope.documents)):
        raise InputError(problems)
    if stated := written.model_dump(include={"cwd", "home", "permission_mode"}, exclude_none=True):
        call = replace(call, context=replace(scope.context, **stated))
    name = written.name or call_words(call, provenance=scope.engine is not None)
    return ExpectedDecision(
        name, place, written.agent, call, written.expect, written.rule, written.sandboxed
    )


def _gate(written: _Gate, place: Location) -> ExpectedGate:
    name = written.name or f"{written.source or 'any source'} to {written.sink}"
    return ExpectedGate(name, place, written.source, written.sink, written.expect)


def _unknown_names(written: _File, document: Document, workspace: Workspace) -> Iterator[Problem]:
    """A mistyped sink has no path, and would pass for safe."""
    inventory = workspace.inventory
    known: Mapping[str, Mapping[str, object]] = {
        "agent": inventory.agents,
        "source": inventory.sources,
        "sink": inventory.sinks,
    }
    for section in ("decisions", "gates"):
        for at, entry in enumerate(getattr(written, section)):
            for key, names in known.items():
                if (name := getattr(entry, key, None)) is not None and name not in names:
                    message = f"There is no {key} {quoted(name)}.{did_you_mean(name[:100], names)}"
                    yield Problem(message, document.locate(section, at, key))

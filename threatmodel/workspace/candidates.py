"""Candidates: changes to try on a workspace without editing it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import read_text
from threatmodel.policy.documents import LIST_SUFFIXES, Policy
from threatmodel.policy.languages.lookup import ENGINE, PolicyFile
from threatmodel.workspace.departments.document import Document
from threatmodel.workspace.departments.schema import Changes
from threatmodel.workspace.departments.validation import in_file_order, validate
from threatmodel.workspace.departments.yaml_reader import (
    MAX_BYTES,
    MAX_DEPTH,
    document_of,
    parse_yaml,
)
from threatmodel.workspace.departments.yaml_writer import to_node, to_yaml

_BLOCK_LEVELS = 3
_LONGEST_SIMPLE_KEY = 100


@dataclass(frozen=True, eq=False)
class ChangeSet:
    """A candidate that lists changes to scopes, with the keys that a workspace's files use."""

    name: str
    changes: Changes
    document: Document
    file: Path | None = None


@dataclass(frozen=True, eq=False)
class NewPolicy:
    """A policy document as a candidate."""

    policy: Policy
    replaces: str | None = None
    add: bool = False
    source: PolicyFile | None = None

    def __post_init__(self) -> None:
        if self.replaces and self.add:
            raise InputError("Give either --replaces or --add, not both.")

    @property
    def name(self) -> str:
        return self.policy.name

    @property
    def file(self) -> Path | None:
        return self.source.path if self.source else None


Candidate = ChangeSet | NewPolicy


def read_candidate(
    path: str | PathLike[str], replaces: str | None = None, add: bool = False
) -> Candidate:
    """Read a file of changes, or a policy in any language."""
    (candidate,) = read_candidates([Path(path)], replaces, add)
    return candidate


def read_candidates(
    paths: Sequence[Path],
    replaces: str | None = None,
    add: bool = False,
    language: str | None = None,
) -> list[Candidate]:
    """`replaces` and `add` apply only to those of the files that are policy documents."""
    files = [PolicyFile.written(path, language) for path in paths]
    documents = list(map(_changes_document, files))
    if (replaces or add) and None not in documents:
        raise InputError(
            "lists its own changes. --replaces and --add are only for a policy document.",
            Location(str(paths[0])),
        )
    return [
        _change_set(document, file.path)
        if document
        else NewPolicy(file.read(), replaces, add, file)
        for file, document in zip(files, documents, strict=True)
    ]


def together(candidates: Sequence[Candidate], *, standalone: bool) -> list[Candidate]:
    """The candidates to apply one after another, so that no document takes another's place."""
    result: list[Candidate] = []
    replaced: dict[str, NewPolicy] = {}
    for each in candidates:
        if isinstance(each, NewPolicy) and not each.add:
            is_engines = each.policy.language == ENGINE.name
            # With no workspace, a document replaces all the engine's, and so the rest must join it.
            joins = is_engines and any(e.policy.language == ENGINE.name for e in replaced.values())
            if standalone and joins and not each.replaces:
                result.append(replace(each, add=True))
                continue
            layer = f"the {each.policy.layer} {kind_of(each.policy)}"
            name = each.replaces or (each.name if is_engines else layer)
            if (earlier := replaced.setdefault(name, each)) is not each:
                raise InputError(
                    f"would replace '{name}', as {earlier.file} does, whose rules would be lost. "
                    "Merge the two, or compare them with 'threatmodel diff'.",
                    Location(str(each.file)),
                )
        result.append(each)
    return result


def kind_of(policy: Policy) -> str:
    """What a harness's file can replace. Codex's rules cannot take the place of its config.toml."""
    return f"{'config.toml' if policy.name.endswith('.toml') else 'file'} of {policy.language}"


def parse_candidate(text: str, name: str = "candidate.yaml") -> ChangeSet:
    """Read the text of a file of changes."""
    return _change_set(parse_yaml(text, name))


def candidate_of(changes: Mapping[str, Any], name: str = "candidate.yaml") -> ChangeSet:
    """Changes that a program made, read as if from their `candidate_text`, but without writing it.

    Values get the same types, and errors and rules get the same line numbers.
    """
    node = to_node(dict(changes), _BLOCK_LEVELS)
    try:
        _number_lines(node, line=0, depth=0)
    except ValueError:
        return parse_candidate(candidate_text(changes), name)
    return _change_set(document_of(node, name))


def candidate_text(changes: Mapping[str, Any]) -> str:
    """Changes that a program made, as a file to save."""
    return to_yaml(dict(changes), _BLOCK_LEVELS)


def _number_lines(node: yaml.Node, line: int, depth: int) -> int:
    """Give each node the line that it would be written on, and return the last line used.

    Raises `ValueError` for the rare data that the reader refuses or that YAML writes specially.
    """
    node.start_mark = yaml.Mark("", 0, line, 0, None, 0)
    if isinstance(node, yaml.ScalarNode):
        node.value.encode()  # Fails for a lone surrogate.
        return line
    if depth >= MAX_DEPTH:
        raise ValueError("nested too deeply")
    for index, item in enumerate(node.value):
        line += index > 0 and _is_block(node)
        if isinstance(node, yaml.MappingNode):
            key, item = item
            if not (0 < len(key.value) <= _LONGEST_SIMPLE_KEY and str(key.value).isprintable()):
                raise ValueError("the key may take a line of its own")
            line = _number_lines(key, line, depth + 1) + _is_block(item)
        line = _number_lines(item, line, depth + 1)
    return line


def _is_block(node: yaml.Node) -> bool:
    """Whether each of its items starts a new line."""
    return isinstance(node, yaml.CollectionNode) and bool(node.value) and not node.flow_style


def _changes_document(file: PolicyFile) -> Document | None:
    """None if the file is a policy document."""
    path, suffix = file.path, file.path.suffix.lower()
    # No harness writes its rules in YAML, whatever --language says of the other files.
    if suffix not in LIST_SUFFIXES or (suffix == ".json" and file.find_language() is not ENGINE):
        return None
    text = read_text(path, MAX_BYTES)
    # Some JSON is not YAML, and the policy reader knows both.
    if text.lstrip().startswith("["):
        return None
    document = parse_yaml(text, str(path))
    return None if isinstance(document.data, list) else document


def _change_set(document: Document, file: Path | None = None) -> ChangeSet:
    if document.data is None:
        raise InputError("is empty, so there is no change to try.", document.locate())
    changes, problems = validate(Changes, document)
    if problems:
        raise InputError(in_file_order(problems))
    return ChangeSet(Path(document.file).name, changes, document, file)

"""Loads a workspace from its folder, or makes a stand-in for one from loose policies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.inventory.department_file import DepartmentFile, read_department_file
from threatmodel.inventory.model import Inventory, Owned
from threatmodel.inventory.resolve import resolve
from threatmodel.inventory.schema import Organization
from threatmodel.inventory.validation import in_file_order, validate
from threatmodel.inventory.yaml_reader import read_yaml
from threatmodel.policy.documents import Policy, read_policy
from threatmodel.workspace.folder import department_paths, organization_file
from threatmodel.workspace.layers import LayerReader, policy_files
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import TOP, Layer, tool_names


def load_workspace(folder: str | PathLike[str] = ".") -> Workspace:
    """Read a workspace. `InputError` carries all that is wrong with any of its files."""
    root = Path(folder)
    organization = organization_file(root)
    reader = LayerReader(policy_files(root / "policies"))
    top, problems = _top_layer(organization, reader)
    paths, strays, notes = department_paths(root)
    files = [read_department_file(path) for path in paths]
    inventory, between = resolve(files, unread={f.name for f in files if not f.readable})
    layers = [top, *_layers(files, reader)]
    problems += [*strays, *between, *reader.problems, *(p for f in files for p in f.problems)]
    if problems:
        raise InputError(in_file_order(problems))
    return Workspace(
        name=top.name,
        layers={layer.key: layer for layer in layers},
        inventory=inventory,
        root=root,
        files=(organization, *paths, *reader.files),
        department_files={file.name: file for file in files},
        notes=(*notes, *_unanswered(inventory)),
    )


def standalone(
    policies: Iterable[Policy | str | PathLike[str]] = (),
    taint_sources: Iterable[str] | None = None,
) -> Workspace:
    """One scope and no inventory. Without `taint_sources`, the engine's list applies."""
    documents: dict[str, Policy] = {}
    files: dict[Path, Path] = {}
    problems: list[Problem] = []
    for given in policies:
        if not isinstance(given, Policy):
            path = Path(given)
            if path.resolve() in files:
                continue
            files[path.resolve()] = path
        try:
            policy = given if isinstance(given, Policy) else read_policy(given)
        except InputError as error:
            problems += error.problems
            continue
        # Different documents of one name must not be taken for one that is linked twice.
        name = f"{policy.name} ({len(documents) + 1})" if policy.name in documents else policy.name
        documents[name] = replace(policy, name=name)
    if problems:
        raise InputError(problems)
    top = Layer("organization", "organization", policies=tuple(documents.values()))
    if taint_sources is not None:
        top = top.overridden(taint_sources=tool_names(taint_sources))
    return Workspace(top.name, {TOP: top}, files=tuple(files.values()))


def _top_layer(path: Path, reader: LayerReader) -> tuple[Layer, list[Problem]]:
    layer = Layer("organization", path.resolve().parent.name, Location(str(path)))
    try:
        document = read_yaml(path)
    except InputError as error:
        return layer, list(error.problems)
    written, problems = validate(Organization, document)
    layer = replace(layer, name=written.organization or layer.name)
    return reader.apply(layer, written, document), problems


def _layers(files: Sequence[DepartmentFile], reader: LayerReader) -> Iterator[Layer]:
    for file in files:
        layer = Layer("department", file.name, file.document.locate("department"))
        yield reader.apply(layer, file.written, file.document)
    for file in files:
        for name, agent in file.written.agents.items():
            layer = Layer("agent", name, file.document.locate("agents", name))
            yield reader.apply(layer, agent, file.document, ("agents", name))


def _unanswered(inventory: Inventory) -> Iterator[Finding]:
    questions: dict[str, list[str]] = {}
    entries: list[Owned] = [*inventory.sources.values(), *inventory.sinks.values()]
    for entry in entries:
        for key in entry.unanswered:
            questions.setdefault(entry.department, []).append(f"{key} of {entry.short_name}")
    for name, keys in questions.items():
        yield Finding(
            "unanswered-questions",
            "medium",
            f"{name} has {counted(len(keys), 'unanswered question')}: {listed(keys)}. "
            "The worse answer is assumed.",
            scope=name,
            location=inventory.departments[name].location,
        )

"""Puts a workspace together from its files, and notes which file each problem lies in."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from threatmodel.core.errors import InputError, Problem
from threatmodel.policy.commands.table import Entry
from threatmodel.workspace.departments.department_file import DepartmentFile
from threatmodel.workspace.departments.document import Document
from threatmodel.workspace.departments.references import References
from threatmodel.workspace.departments.resolve import resolve
from threatmodel.workspace.departments.schema import Organization
from threatmodel.workspace.departments.validation import validate
from threatmodel.workspace.departments.yaml_reader import read_yaml
from threatmodel.workspace.layers import LayerReader, policy_files
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.schema_files import read_schemas, schema_file, with_schemas
from threatmodel.workspace.scopes import TOP, Layer


class OrganizationFile(NamedTuple):
    written: Organization
    document: Document
    problems: Sequence[Problem]

    @classmethod
    def read(cls, path: Path) -> "OrganizationFile":
        try:
            document = read_yaml(path)
        except InputError as error:
            return cls(Organization(), Document(str(path), None), error.problems)
        written, problems = validate(Organization, document)
        return cls(written, document, problems)


class Assembly(NamedTuple):
    workspace: Workspace
    """Fit for use only if there are no problems and no faults."""
    problems: list[Problem]
    """Those of the organization's own file and policies."""
    faults: dict[DepartmentFile, list[Problem]]


def assemble(
    root: Path, top: OrganizationFile, files: Sequence[DepartmentFile], left_out: Collection[str]
) -> Assembly:
    """References into the departments in `left_out` are dropped where they name nothing."""
    unread = {*left_out, *(file.name for file in files if not file.readable)}
    inventory, between = resolve(files, unread)
    by_file = {file.document.file: list(file.problems) for file in files}
    for problem in between:
        by_file[problem.location.file if problem.location else ""].append(problem)
    schemas, schema_files = {}, []
    for file in files:
        if (path := schema_file(Path(file.document.file))).exists():
            schema_files.append(path)
            try:
                schemas[file.name] = read_schemas(path)
            except InputError as error:
                by_file[file.document.file] += error.problems
    inventory = with_schemas(inventory, schemas)

    reader = LayerReader(root, policy_files(root / "policies"), References.into(inventory, unread))
    name = top.written.organization or root.resolve().name
    layer = Layer("organization", name, top.document.locate())
    layers = {TOP: reader.apply(layer, top.written, top.document)}
    of_top = [*top.problems, *reader.take_problems()]
    for file in files:
        layers |= {layer.key: layer for layer in _layers(file, reader)}
        by_file[file.document.file] += reader.take_problems()
    for agent in inventory.agents.values():
        if agent.unbound:
            layers["agent", agent.name] = Layer(
                "agent", agent.name, agent.location, agent.department
            )

    workspace = Workspace(
        name=name,
        layers=layers,
        inventory=inventory,
        root=root,
        commands=tuple(
            Entry(command, frozenset(each.does), tuple(map(str.lower, each.hosts)))
            for command, each in top.written.commands.items()
        ),
        files=(
            Path(top.document.file),
            *(Path(f.document.file) for f in files),
            *reader.files,
            *schema_files,
        ),
        department_files={file.name: file for file in files},
    )
    for problem in workspace.mode_problems():
        by_file.get(problem.location.file if problem.location else "", of_top).append(problem)
    faults = {file: found for file in files if (found := by_file[file.document.file])}
    return Assembly(workspace, of_top, faults)


def _layers(file: DepartmentFile, reader: LayerReader) -> Iterator[Layer]:
    layer = Layer("department", file.name, file.document.locate("department"), file.name)
    yield reader.apply(layer, file.written, file.document)
    for name, agent in file.written.agents.items():
        layer = Layer("agent", name, file.document.locate("agents", name), file.name)
        yield reader.apply(layer, agent, file.document, ("agents", name))

"""Loads a workspace from its folder, or makes a stand-in for one from loose policies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import PolicyFile
from threatmodel.workspace.assembly import OrganizationFile, assemble
from threatmodel.workspace.departments.department_file import DepartmentFile, read_department_file
from threatmodel.workspace.departments.document import Document
from threatmodel.workspace.departments.validation import in_file_order
from threatmodel.workspace.folder import department_paths, misnamed, organization_file
from threatmodel.workspace.model import BrokenDepartment, Workspace
from threatmodel.workspace.notes import broken_warning, open_questions
from threatmodel.workspace.receipts import digest
from threatmodel.workspace.scopes import TOP, Layer, tool_names


def load_workspace(
    folder: str | PathLike[str] = ".",
    *,
    lenient: bool = False,
    trying: Iterable[DepartmentFile] = (),
) -> Workspace:
    """Read a workspace. `InputError` carries all that is wrong with any of its files.

    With `lenient`, a department that has problems is left out and listed in `broken`.
    Each file in `trying` takes the place of the one at its path, or is added, without being saved.
    """
    root = Path(folder)
    organization = OrganizationFile.read(organization_file(root))
    paths, strays, notes = department_paths(root)
    tried = {Path(file.document.file).resolve(): file for file in trying}
    files = [
        tried.pop(path.resolve()) if path.resolve() in tried else read_department_file(path)
        for path in paths
    ]
    files += tried.values()
    broken = [BrokenDepartment(path.stem, path, (problem,)) for path, problem in strays.items()]
    assembly = assemble(root, organization, files, {each.name for each in broken})
    while lenient and assembly.faults:
        # Assemble again, so as to keep a file whose only fault is that it refers to a broken one.
        suspects = {each.name for each in broken} | {file.name for file in assembly.faults}
        faults = assemble(root, organization, files, suspects).faults or assembly.faults
        broken += [
            BrokenDepartment(file.name, Path(file.document.file), tuple(in_file_order(problems)))
            for file, problems in faults.items()
        ]
        files = [file for file in files if file not in faults]
        assembly = assemble(root, organization, files, {each.name for each in broken})
    problems = [*assembly.problems, *chain.from_iterable(assembly.faults.values())]
    if problems := problems + ([] if lenient else list(strays.values())):
        raise InputError(in_file_order(problems))
    notes += (*misnamed(root), *_if_empty(organization.document))
    notes += [note for file in files for note in file.document.notes]
    workspace = assembly.workspace
    digests = {file: digest(file) for file in (*workspace.files, *paths)}
    return replace(
        workspace,
        files=tuple(digests),
        digests=digests,
        broken=tuple(broken),
        notes=(*map(broken_warning, broken), *notes, *open_questions(workspace.inventory)),
    )


def _if_empty(organization: Document) -> Iterator[Finding]:
    if not organization.data:
        yield Finding(
            "empty-organization",
            "medium",
            "This file is empty, so the organization has no policy and every setting is a default.",
            location=Location(organization.file),
            remedy="State its 'mode' and 'policies', or write 'version: 1' to keep the defaults.",
        )


def standalone(
    policies: Iterable[Policy | str | PathLike[str]] = (),
    taint_sources: Iterable[str] | None = None,
    *,
    language: str | None = None,
    lenient: bool = False,
) -> Workspace:
    """One scope and no inventory. Without `taint_sources`, the engine's list applies.

    With `lenient`, a file from which no rule is read gives a warning and not an error.
    """
    documents: dict[str, Policy] = {}
    files: dict[Path, Path] = {}
    problems: list[Problem] = []
    for given in policies:
        if not isinstance(given, Policy):
            file = PolicyFile.written(given, language)
            if file.path.resolve() in files:
                continue
            files[file.path.resolve()] = file.path
        try:
            policy = given if isinstance(given, Policy) else file.read(lenient)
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
    digests = {file: digest(file) for file in files.values()}
    return Workspace(top.name, {TOP: top}, files=tuple(digests), digests=digests)

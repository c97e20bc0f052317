"""Policies that the engine would refuse to save."""

from collections.abc import Iterator

from threatmodel.core.errors import InputError, Problem
from threatmodel.workspace.model import Workspace


def refuse_broken(workspace: Workspace) -> None:
    """Raises `InputError` with every broken document and malformed rule."""
    if problems := list(_refusals(workspace)):
        raise InputError(problems)


def _refusals(workspace: Workspace) -> Iterator[Problem]:
    for policy in workspace.policies:
        for problem in policy.problems:
            yield Problem(f"{problem.message} The engine would refuse it.", problem.location)
        for rule in policy.rules:
            if rule.fault:
                message = f"{rule.name} is malformed: {rule.fault.reason}."
                yield Problem(f"{message} The engine would refuse it.", rule.location)

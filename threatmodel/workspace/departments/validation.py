"""Checks a document against the schema, and words each error for the person who wrote it."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from threatmodel.core.errors import Problem, did_you_mean
from threatmodel.workspace.departments.document import Document, KeyPath
from threatmodel.workspace.departments.values import Entry, KnownKeys, quoted
from threatmodel.workspace.departments.versions import refuse_newer

_Model = TypeVar("_Model", bound=Entry)

_EXPECTED = {
    "string_type": "text",
    "tuple_type": "a list",
    "dict_type": "a mapping of names",
    "model_type": "a mapping of keys and values",
    "is_instance_of": "a list of rules",
}


def validate(model: type[_Model], document: Document) -> tuple[_Model, list[Problem]]:
    """The document's valid part, and its problems.

    The valid part lets later checks run too, so that one run reports everything.
    Raises `InputError` for a document of a newer version.
    """
    if isinstance(document.data, dict):
        refuse_newer(document.data.get("version"), document.locate("version"))
    problems = list(document.problems)
    data, first = document.data, True
    while True:
        try:
            return model.model_validate(data), problems
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        if first:
            problems += [_problem(error, document) for error in errors]
        data, first = _without(data, [error["loc"] for error in errors]), False


def in_file_order(problems: Iterable[Problem]) -> list[Problem]:
    """Each problem once, by file and line."""

    def position(problem: Problem) -> tuple[str, int]:
        place = problem.location
        return (place.file, place.line or 0) if place else ("", 0)

    return sorted(dict.fromkeys(problems), key=position)


def _problem(error: ErrorDetails, document: Document) -> Problem:
    path, value = error["loc"], error["input"]
    if isinstance(value, KnownKeys):
        key = str(path[-1])
        cause = f"{quoted(key)} is not a known key.{did_you_mean(key[:100], value.keys)}"
        return replace(document.problem(cause, *path[:-1]), location=document.locate(*path))
    if error["type"] == "missing":
        return document.problem(f"'{path[-1]}' is needed.", *path[:-1])
    if error["type"] == "value_error":
        return document.problem(str(error["ctx"]["error"]), *path)
    expected = _EXPECTED.get(error["type"]) or error.get("ctx", {}).get("expected")
    cause = f"Expected {expected}, found {quoted(value)}." if expected else f"{error['msg']}."
    return document.problem(cause, *path)


def _without(data: Any, paths: list[KeyPath]) -> Any:
    """A copy of `data` with each bad value emptied, or removed if it was empty already.

    Emptying first keeps the name of a bad entry, so that references to it raise no second error.
    """
    within: dict[Any, list[KeyPath]] = {}
    for path in paths:
        if not path or not _holds(data, path[0]):
            return None
        within.setdefault(path[0], []).append(path[1:])
    rest = copy(data)
    for key, inner in within.items():
        if rest[key] is not None:
            rest[key] = _without(rest[key], inner)
        elif isinstance(rest, dict):
            del rest[key]
        else:
            return None
    return rest


def _holds(data: Any, key: str | int) -> bool:
    if isinstance(data, list):
        return isinstance(key, int) and key < len(data)
    return isinstance(data, dict) and key in data

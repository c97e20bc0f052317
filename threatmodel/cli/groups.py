"""Lets a command take a dataclass of options as one parameter, which typer cannot do by itself."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: with each group's fields in place of the group."""
    own = signature(command).parameters
    groups = {
        name: signature(each.annotation).parameters
        for name, each in own.items()
        if isinstance(each.annotation, type) and is_dataclass(each.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        values = {
            name: own[name].annotation(**{field: given.pop(field) for field in fields})
            for name, fields in groups.items()
        }
        command(**given, **values)

    flat = [each for name in own for each in groups.get(name, {name: own[name]}).values()]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    vars(run)["__signature__"] = Signature(
        [each.replace(kind=Parameter.KEYWORD_ONLY) for each in flat]
    )
    return run

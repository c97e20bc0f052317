"""What typer cannot do by itself: take a dataclass of options, and refuse a repeated option."""

from collections.abc import Callable
from copy import copy
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typer.models import OptionInfo

from threatmodel.core.errors import InputError


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: with each group's fields in place of the group."""
    own = signature(command).parameters
    groups = {
        name: signature(each.annotation).parameters
        for name, each in own.items()
        if isinstance(each.annotation, type) and is_dataclass(each.annotation)
    }
    flat = [each for name in own for each in groups.get(name, {name: own[name]}).values()]
    # Typer keeps only the last value of a repeated option, unless it is asked for a list.
    single = {each.name: each for each in flat if _takes_one_value(each)}
    flat = [_as_list(each) if each.name in single else each for each in flat]

    @wraps(command)
    def run(**given: Any) -> None:
        given |= {name: _only_value(each, given[name]) for name, each in single.items()}
        values = {
            name: own[name].annotation(**{field: given.pop(field) for field in fields})
            for name, fields in groups.items()
        }
        command(**given, **values)

    run.__annotations__ = {each.name: each.annotation for each in flat}
    vars(run)["__signature__"] = Signature(
        [each.replace(kind=Parameter.KEYWORD_ONLY) for each in flat]
    )
    return run


def _takes_one_value(parameter: Parameter) -> bool:
    kind, info = _declared(parameter)
    return isinstance(info, OptionInfo) and kind is not bool and get_origin(kind) is not list


def _declared(parameter: Parameter) -> tuple[Any, Any]:
    """A parameter's type without `| None`, and its `Option` or `Argument`."""
    kind, info = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    return kind, info


def _as_list(parameter: Parameter) -> Parameter:
    kind, info = _declared(parameter)
    default, info = parameter.default, copy(info)
    if get_origin(kind) is Literal:
        info.metavar = info.metavar or f"<{'|'.join(get_args(kind))}>"
    return parameter.replace(
        annotation=Annotated[list[kind], info],  # type: ignore[valid-type]
        default=default if default in (None, Parameter.empty) else [default],
    )


def _only_value(parameter: Parameter, given: list[Any] | None) -> Any:
    values = list(dict.fromkeys(given or [None]))
    if len(values) > 1:
        # In an annotation, typer keeps an option's first name as its `default`.
        name = _declared(parameter)[1].default
        flag = name if isinstance(name, str) else f"--{parameter.name.replace('_', '-')}"
        raise InputError(f"{flag} takes one value, and was given '{values[0]}' and '{values[1]}'.")
    return values[0]

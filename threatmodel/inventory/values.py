"""The kinds of value that workspace files hold, each read as a person means it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from threatmodel.core.errors import did_you_mean
from threatmodel.core.masking import mask
from threatmodel.core.words import shortened

UNANSWERED = "unanswered"

_NO_ANSWER = (UNANSWERED, "unknown", "?", "")
_YES = ("yes", "y", "x", "true", "on", "1")
_NO = ("no", "n", "false", "off", "0")


@dataclass(frozen=True, eq=False)
class WrittenRules:
    """Rules written in place, kept as YAML nodes for the policy reader."""

    node: yaml.Node

    @property
    def text(self) -> str:
        return str(yaml.serialize(self.node, allow_unicode=True, width=100))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WrittenRules) and _content(self.node) == _content(other.node)

    def __hash__(self) -> int:
        return hash(_content(self.node))


def _content(node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return node.tag, tuple((_content(key), _content(value)) for key, value in node.value)
    if isinstance(node, yaml.SequenceNode):
        return node.tag, tuple(map(_content, node.value))
    return node.tag, node.value


@dataclass(frozen=True)
class KnownKeys:
    """Stands in for the value of an unknown key, so that its error can name the nearest one."""

    keys: tuple[str, ...]


class Entry(BaseModel):
    """A mapping with fixed keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, arbitrary_types_allowed=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else cls.from_shorthand(data)
        fields = cls.__pydantic_fields__
        if data.keys() <= fields.keys():
            return data
        known = KnownKeys(tuple(fields))
        return {key: value if key in fields else known for key, value in data.items()}

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """The mapping that a value of another shape stands for, if it stands for one."""
        return value


def quoted(value: object) -> str:
    """A user's value, as a message shows it."""
    if value is None:
        return "nothing"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list | tuple | WrittenRules):
        return "a list"
    return f"'{shortened(mask(str(value)), 60)}'"


def _fold(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def one_of(choices: Any, *, may_be_unanswered: bool = False) -> BeforeValidator:
    """Reads one of a Literal's words, whatever its capitals and spacing."""
    words = get_args(choices)

    def read(value: Any) -> Any:
        if value is None or value in words:
            return value
        word = _fold(value) if isinstance(value, str) else None
        if word in words:
            return word
        if word == "" or (may_be_unanswered and word in _NO_ANSWER):
            return None
        hint = did_you_mean((word or "")[:100], words)
        raise ValueError(f"{quoted(value)} is not a valid value.{hint}")

    return BeforeValidator(read)


def _answer(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = _fold(value) if isinstance(value, str) else None
    if word in _NO_ANSWER:
        return None
    if word not in _YES + _NO:
        raise ValueError(f"{quoted(value)} is not a valid value. Expected yes or no.")
    return word in _YES


def _flag(value: Any) -> bool:
    answer = _answer(value)
    if answer is None:
        raise ValueError("Expected yes or no.")
    return answer


def _text(value: Any) -> Any:
    return (value.strip() or None) if isinstance(value, str) else value


def split_names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split(r"[,;\n]", text))))


def _names(value: Any) -> Any:
    """A list, or one name, or names with commas between them."""
    if value is None:
        return ()
    if isinstance(value, str):
        return split_names(value)
    return list(map(_text, value)) if isinstance(value, list | tuple) else value


def _stated_names(value: Any) -> Any:
    if value is None:
        raise ValueError("The list is missing. Write [] for an empty one, or remove the key.")
    return _names(value)


def _at_least_one(read: Callable[[Any], Any]) -> BeforeValidator:
    def read_some(value: Any) -> Any:
        if not (values := read(value)):
            raise ValueError("At least one value is needed.")
        return values

    return BeforeValidator(read_some)


def as_list(value: Any) -> Any:
    """A list, or its only item."""
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else [value]


def or_empty(value: Any) -> Any:
    return {} if value is None else value


Text = Annotated[str | None, BeforeValidator(_text)]
Flag = Annotated[bool, BeforeValidator(_flag)]
Answer = Annotated[bool | None, BeforeValidator(_answer)]
"""Yes, no, or None for a question that was asked and not answered."""
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
StatedNames = Annotated[tuple[str, ...] | None, BeforeValidator(_stated_names)]
"""For a list that replaces another, where empty and absent differ."""
SomeNames = Annotated[tuple[str, ...], _at_least_one(_names)]
Globs = Annotated[tuple[str, ...], _at_least_one(as_list)]

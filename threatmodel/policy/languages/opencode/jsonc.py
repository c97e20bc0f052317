"""JSON with comments and trailing commas, as opencode reads it, with the place of every value."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

MAX_DEPTH = 100

GAP = re.compile(r"(?:[ \t\r\n\ufeff]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
"""What may stand between two tokens."""
_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"|\{(?:env|file):[^}\n]++\}|[\w.+-]+|.|\Z', re.DOTALL | re.ASCII
)


class NotJson(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Node:
    value: Any
    """For an object or a list, an empty one."""
    line: int
    start: int
    end: int
    members: dict[str, "Node"] = field(default_factory=dict)
    """Of an object. A repeated key has its first position and its last value."""
    key_start: int = 0
    """Where its key begins, if it is a member. Its `line` is then the key's."""
    replaces: "Node | None" = None
    """The member with the same key that came before it."""

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, dict)


@lru_cache(maxsize=2)  # A text is looked at several times for each edit.
def parse(text: str) -> Node:
    reader = _Reader(text)
    node = reader.value(0)
    if reader.token:
        raise reader.expected("the end of the file")
    return node


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.token, self.start, self.line = text, "", 0, 1
        self.advance()

    def advance(self) -> int:
        """Moves to the next token, and returns where the last one ended."""
        end = self.start + len(self.token)
        gap = GAP.match(self.text, end)
        start = gap.end() if gap else end
        token = _TOKEN.match(self.text, start)
        self.line += self.text.count("\n", self.start, start)
        self.start, self.token = start, token[0] if token else ""
        return end

    def expected(self, what: str) -> NotJson:
        found = "the file ends" if not self.token else "something else is there"
        return NotJson(f"{what} is expected, but {found}", self.line)

    def value(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise NotJson(f"it nests more than {MAX_DEPTH} deep", self.line)
        line, start, opening = self.line, self.start, self.token
        if opening not in ("{", "["):
            return Node(self.scalar(), line, start, self.advance())
        closing = "}" if opening == "{" else "]"
        members: dict[str, Node] = {}
        self.advance()
        while self.token != closing:
            if opening == "{":
                self.member(members, depth)
            else:
                self.value(depth + 1)
            if self.token == ",":
                self.advance()
            elif self.token != closing:
                raise self.expected(f"a comma or '{closing}'")
        return Node({} if opening == "{" else [], line, start, self.advance(), members)

    def member(self, members: dict[str, Node], depth: int) -> None:
        if not self.token.startswith('"'):
            raise self.expected("a key in double quotes")
        key, line, start = self.scalar(), self.line, self.start
        self.advance()
        if self.token != ":":
            raise self.expected("a colon")
        self.advance()
        node = self.value(depth + 1)
        members[key] = replace(node, line=line, key_start=start, replaces=members.get(key))

    def scalar(self) -> Any:
        if self.token.startswith("{"):
            return self.token  # opencode fills in {env:NAME} and {file:PATH} before it parses.
        try:
            return json.loads(self.token, parse_constant=int)
        except ValueError:
            raise self.expected("a JSON value") from None

"""The calls in a JavaScript program that Codex ran. It is never run: only literals are read."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from threatmodel.core.json_text import decode_json
from threatmodel.traces.values import patch_or_arguments

_CALL = re.compile(r"""\btools(?:\.(\w+)|\[["']([\w-]+)["']\])\s*\(""")
_CONSTANT = re.compile(r"\bconst\s+([\w$]+)\s*=")
_DECLARATION = re.compile(
    r"""\b(?:const|let|var)\b\s*+(?:[\w$]++|[\[{][^=;]{0,200}) | \bfunction\b[^)]{0,200}
    | (?:(?<![\w$])[\w$]++|\([^()]{0,200}+\))\s*+=>""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?:\s|//[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+
    ( "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' | `(?:[^`\\]|\\.)*+` | -?[\w$.]++ | . | \Z)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{1,5}\}|.)|\$\{", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
# Calls may overlap in a program made to be slow, so all of them share one allowance of reading.
_READINGS = 8


class ScriptCall(NamedTuple):
    tool: str
    args: dict[str, Any] | None
    """Those that are literals, up to the first that is computed."""
    args_cut: bool


def calls_in(script: str) -> Iterator[ScriptCall]:
    literals = _Literals(script)
    for call in _CALL.finditer(script):
        yield ScriptCall(call[1] or call[2], *literals.arguments(call.end()))


class _ComputedError(ValueError):
    """Only running the program would tell the value."""


class _Literals:
    def __init__(self, script: str) -> None:
        self._script, self._at = script, 0
        self._allowance = _READINGS * len(script)
        # Only text is taken from a constant, since an object can be changed later.
        self._texts: dict[str, str] = {}
        # A name that is declared twice, or is a function's parameter, may mean something else.
        declared = (re.findall(r"[\w$]+", each[0]) for each in _DECLARATION.finditer(script))
        uses = Counter(name for names in declared for name in names)
        for constant in (each for each in _CONSTANT.finditer(script) if uses[each[1]] == 1):
            self._at = constant.end()
            with suppress(ValueError, RecursionError):
                text = self._value(self._next())
                if isinstance(text, str) and self._next() in (";", "const", "let", "await"):
                    self._texts[constant[1]] = text

    def arguments(self, at: int) -> tuple[dict[str, Any] | None, bool]:
        self._at = at
        found: dict[str, Any] = {}
        with suppress(ValueError, RecursionError):
            token = self._next()
            if token == ")":
                return {}, False
            value = self._object(found) if token == "{" else patch_or_arguments(self._value(token))
            if isinstance(value, dict) and self._next() in (")", ","):
                return value, False
        return found or None, bool(found)

    def _next(self) -> str:
        token = _TOKEN.match(self._script, self._at) if self._allowance > 0 else None
        if token is None or token[1] in ("", '"', "'", "`", "/"):
            # Looking for the end of a text or comment that has none may read all that is left.
            self._allowance -= len(self._script) - self._at
            raise _ComputedError
        self._allowance -= token.end() - self._at
        self._at = token.end()
        return token[1]

    def _value(self, token: str) -> Any:
        if token == "{":
            return self._object({})
        if token == "[":
            items = []
            while (token := self._next()) != "]":
                items.append(self._value(token))
                if self._is_last("]"):
                    break
            return items
        if token[0] in "\"'`":
            return _text(token)
        return self._texts[token] if token in self._texts else decode_json(token)

    def _object(self, found: dict[str, Any]) -> dict[str, Any]:
        while (token := self._next()) != "}":
            key, after_key = _text(token) if token[0] in "\"'" else token, self._at
            if self._next() == ":":
                token = self._next()
            else:
                self._at = after_key  # {cmd} is short for {cmd: cmd}.
            value, is_last = self._value(token), self._is_last("}")
            found[key] = value
            if is_last:
                break
        return found

    def _is_last(self, closing: str) -> bool:
        if (token := self._next()) not in (",", closing):
            raise _ComputedError
        return token == closing


def _text(literal: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if (code := escape[1]) is None:
            if literal[0] == "`":
                raise _ComputedError
            return escape[0]
        return chr(int(code[1:].strip("{}"), 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    # Escapes give the two halves of a character beyond U+FFFF one at a time.
    halves = _ESCAPE.sub(meaning, literal[1:-1]).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")

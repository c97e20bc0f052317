"""Parses Starlark with Python's parser, and rejects what only Python would take."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Container

MAX_TOKENS = 500_000

_ONLY_PYTHON: dict[type[ast.AST], str] = {
    **dict.fromkeys((ast.Import, ast.ImportFrom), "imports"),
    **dict.fromkeys((ast.Is, ast.IsNot), "'is'"),
    **dict.fromkeys((ast.Set, ast.SetComp), "sets"),
    **dict.fromkeys((ast.Global, ast.Nonlocal), "'global'"),
    ast.While: "'while'",
    ast.ClassDef: "classes",
    ast.Try: "'try'",
    ast.With: "'with'",
    ast.Raise: "'raise'",
    ast.Assert: "'assert'",
    ast.Delete: "'del'",
    ast.GeneratorExp: "generators",
    ast.NamedExpr: "':='",
    ast.Pow: "'**'",
}


class StarlarkError(Exception):
    """A mistake that Codex's own interpreter would stop at."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class NotFollowed(StarlarkError):
    """Something that Codex may well accept, and that is not modelled or is past a limit."""


def parse(text: str) -> ast.Module:
    """The tree is only ever walked. It is never compiled or run."""
    if text.startswith("\ufeff"):
        raise StarlarkError("The file starts with a byte-order mark. Save it as plain UTF-8.", 1)
    try:
        with warnings.catch_warnings(action="ignore"):  # An escape such as \d is kept as it is.
            tree = ast.parse(text)
            _check_tokens(text)
    except SyntaxError as error:
        raise StarlarkError(f"This is not valid Starlark: {error.msg}.", error.lineno) from None
    except (ValueError, tokenize.TokenError):
        raise StarlarkError("This is not valid Starlark.") from None
    except (RecursionError, MemoryError):
        raise NotFollowed("it nests too deeply") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and re.search("[\ud800-\udfff]", _text(node)):
            raise StarlarkError("A string has an escape for half a character.", node.lineno)
        for child in ast.iter_child_nodes(node):
            if what := _ONLY_PYTHON.get(type(child)):
                line = getattr(child, "lineno", None) or getattr(node, "lineno", None)
                raise StarlarkError(f"Starlark has no {what}.", line)
    return tree


def check_names(tree: ast.Module, known: Container[str]) -> None:
    """Starlark looks up every name before it runs anything, even in code that never runs."""
    nodes = list(ast.walk(tree))
    names = [each for each in nodes if isinstance(each, ast.Name)]
    bound = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    bound |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    bound |= {each.name for each in nodes if isinstance(each, ast.FunctionDef)}
    for name in names:
        if name.id not in bound and name.id not in known:
            raise StarlarkError(f"The name '{name.id}' is not defined.", name.lineno)


def _check_tokens(text: str) -> None:
    end, after_string = (0, 0), False
    lines = io.StringIO(text, newline=None)
    for count, token in enumerate(tokenize.generate_tokens(lines.readline)):
        if count > MAX_TOKENS:
            raise NotFollowed(f"it has more than {MAX_TOKENS:,} words and signs")
        line, column = token.start
        gap = token.line[end[1] if end[0] == line else 0 : column]
        if "\t" in (token.string if token.type == tokenize.INDENT else gap):
            raise StarlarkError("Starlark allows no tabs. Use spaces.", line)
        end, is_string = token.end, token.type == tokenize.STRING
        if is_string and after_string:
            raise StarlarkError("A comma is missing between two strings.", line)
        if is_string and token.string[0] in "uU":
            raise StarlarkError("Starlark has no strings that start with u.", line)
        if token.type not in (tokenize.NL, tokenize.COMMENT):
            after_string = is_string


def _text(node: ast.Constant) -> str:
    return node.value if isinstance(node.value, str) else ""

"""Parses Starlark with Python's parser, and rejects what only Python would take."""

import ast
import io
import tokenize
import warnings
from itertools import pairwise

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
        for child in ast.iter_child_nodes(node):
            if what := _ONLY_PYTHON.get(type(child)):
                line = getattr(child, "lineno", None) or getattr(node, "lineno", None)
                raise StarlarkError(f"Starlark has no {what}.", line)
    return tree


def _check_tokens(text: str) -> None:
    tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
    meant = (each for each in tokens if each.type not in (tokenize.NL, tokenize.COMMENT))
    for count, (first, second) in enumerate(pairwise(meant)):
        if count > MAX_TOKENS:
            raise NotFollowed(f"it has more than {MAX_TOKENS:,} words and signs")
        if first.type == second.type == tokenize.STRING:
            raise StarlarkError("A comma is missing between two strings.", second.start[0])
        if second.type == tokenize.INDENT and "\t" in second.string:
            raise StarlarkError("Starlark cannot be indented with tabs.", second.start[0])

"""Parses a command with tree-sitter-bash, as the harnesses do, within limits of size and work."""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from threatmodel.policy.shell.programs import TooComplex

MAX_BYTES = 200_000
MAX_DEPTH = 200
"""Of the tree. Each `&&` in a row is a level too."""
MAX_PIPES = 2_000
"""A pipeline that ends badly costs memory by the square of its length."""
MAX_READS = 20_000
"""Work is counted, not timed: the parser is fed in pieces, and some texts make it reread them."""

_PIECE = 128
# The grammar's scanner keeps its open heredocs in a buffer of 1,024 bytes, and can overrun it.
_HEREDOC = re.compile(rb"""(?<!<)<<(?!<)-?\s*(?='([^'\n]*)|"([^"\n]*)|((?:\\.|\S)*))""", re.DOTALL)
_HEREDOC_BYTES, _BYTES_EACH = 1000, 10
_BASH = Language(tree_sitter_bash.language())


def parse_bash(command: str) -> Node:
    """The `program` node. Bad syntax sets its `has_error`, and a limit raises `TooComplex`.

    Read a node's text with `text_of`.
    """
    source = command.encode(errors="replace")
    if len(source) > MAX_BYTES:
        raise TooComplex(f"it is longer than {MAX_BYTES:,} bytes")
    if source.count(b"|") > MAX_PIPES:
        raise TooComplex(f"it has more than {MAX_PIPES:,} pipe signs")
    if b"<<" in source:
        _check_heredocs(source)
    if len(source) > 4 * _PIECE:
        _check_work(source)
    root = Parser(_BASH).parse(source).root_node
    if root.descendant_count > MAX_DEPTH and _is_too_deep(root):
        raise TooComplex(f"it nests more than {MAX_DEPTH} deep")
    return root


def walk(node: Node) -> Iterator[Node]:
    """A node and all below it, each before its children."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if node.child_count:
            waiting += reversed(node.children)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _is_too_deep(root: Node) -> bool:
    level = [root]
    for left in range(MAX_DEPTH + 1, 0, -1):
        # A node with fewer descendants than there are levels left cannot reach the last.
        level = [each for node in level if node.descendant_count >= left for each in node.children]
    return bool(level)


def _check_heredocs(source: bytes) -> None:
    used = 0
    for found in _HEREDOC.finditer(source):
        used += _BYTES_EACH + len(found[1] or found[2] or found[3] or b"")
        if used > _HEREDOC_BYTES:
            raise TooComplex("it has too many heredocs")


def _check_work(source: bytes) -> None:
    """A trial parse, which is told that the text has ended once it has read too much."""
    reads = 0

    def read(start: int, _point: object) -> bytes:
        nonlocal reads
        reads += 1
        return source[start : start + _PIECE] if reads <= MAX_READS else b""

    Parser(_BASH).parse(read)
    if reads > MAX_READS:
        raise TooComplex("it takes too much work to parse")

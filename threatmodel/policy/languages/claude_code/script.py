"""Takes a shell line apart as Claude Code does: its simple commands, redirects and shape."""

import re
from functools import lru_cache
from itertools import islice, pairwise

from msgspec import Struct
from tree_sitter import Node

from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.plain_lines import is_plain, plain_steps, plain_words
from threatmodel.policy.shell.bash_tree import parse_bash, text_of
from threatmodel.policy.shell.programs import TooComplex

MAX_NODES = 5_000
_LONGEST_VALUE = 4096
UNKNOWN = "\ue000"
"""Stands in a word's value for text that is known only when the command runs."""

_CHAINS = {"program", "list", "pipeline", "redirected_statement"}
_CONTROL = {
    *("negated_command", "if_statement", "elif_clause", "else_clause"),
    *("while_statement", "do_group"),
}
_OBSTACLES = {
    "subshell": "group",
    "compound_statement": "group",
    "for_statement": "control flow",
    "c_style_for_statement": "control flow",
    "case_statement": "control flow",
    "function_definition": "control flow",
    "command_substitution": "substitution",
    "process_substitution": "substitution",
    "expansion": "variable",
    "ansi_c_string": "escape",
    "brace_expression": "braces",
}
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command"}
_BRACES = re.compile(r"\{(?=[^{}\s]*+\})[^{}]*?(,|\.\.)")
_ESCAPED_SPACE = re.compile(r"(?<!\\)(?:\\\\)*\\[ \t]|[^ \t\n\\]\\\n")
_HEREDOC_TEXT = re.compile(
    r'''"\$\(cat <<-? ?(['"])(\w+)\1\n.*\n[ \t]*+\2\n[ \t\n]{0,80}+\)"''', re.DOTALL
)
_BARE = re.compile(r"[\w./:=@%+,-]+")
_NAMES_A_PROGRAM = re.compile(r"=[A-Za-z_]")
_COMMENT_LINE = re.compile(r"\n[ \t]*#")
_LAST_DOLLAR = re.compile(r"(?<!\\)\$$")
_GLOB = re.compile(r"(?<!\\)[*?[]")
_JOINS = re.compile(r"[;&|\n()`]+")


# A replay makes millions of these, and a Struct is made several times sooner than a dataclass.
class Word(Struct, frozen=True, gc=False):
    typed: str
    value: str
    """Without its quotes. `$HOME` and `$PWD` are left as they are."""
    has_glob: bool = False


class Redirect(Struct, frozen=True):
    writes: bool
    target: Word


class Simple(Struct):
    words: tuple[Word, ...] = ()
    """With the assignments before the program."""
    redirects: tuple[Redirect, ...] = ()
    substituted: bool = False
    """Whether it is inside `$( )`."""


class Script(Struct):
    commands: list[Simple]
    joined: list[Simple | str]
    """The outer commands, and the operators between them."""
    obstacle: str | None = None
    """The first shape in it that Claude Code does not see through, as a name in `CHECKS`."""
    plain: bool = True
    """Whether it is one line of literal words, which the read-only allowance needs."""
    has_error: bool = False
    sets_or_loops: bool = False
    """Whether it has a lone assignment or a `for` loop."""


@lru_cache(maxsize=256)
def read_script(line: str) -> Script:
    """Raises `TooComplex` past the parser's limits. The result is shared, so leave it as it is."""
    # The word `time` has a meaning of its own here.
    if not (steps := plain_steps(line)) or "time" in line:
        return parsed_script(line)
    script = Script([], [])
    for command, _, operator in steps:
        script.commands.append(simple := Simple(_plain_words(command)))
        script.joined += (simple, operator) if operator else (simple,)
    return script


@lru_cache(maxsize=2048)
def _plain_words(command: str) -> tuple[Word, ...]:
    return tuple(map(Word, *plain_words(command)))


def parsed_script(line: str) -> Script:
    """`read_script` by the parser alone."""
    root = parse_bash(line)
    if root.descendant_count > MAX_NODES:
        raise TooComplex("it has too many words")
    reader = _Reader("\n" in line)
    script = reader.script
    if root.has_error:
        script.has_error, script.obstacle = True, "syntax"
        pieces = (piece.split() for piece in _JOINS.split(line))
        script.commands += [
            Simple(tuple(Word(w, w.strip("'\"")) for w in each))
            for each in islice(pieces, MAX_NODES)
        ]
    reader.statement(root)
    if line.rstrip(" \t").endswith(("\n", ";")) or line.lstrip(" \t").startswith("\n"):
        script.plain = False
    script.commands = [each for each in script.commands if each.words or each.redirects]
    return script


class _Reader:
    def __init__(self, has_lines: bool) -> None:
        self.script = Script([], [])
        self._has_lines = has_lines
        self._variables: dict[str, str] = {}
        self._depth = 0

    def _stop(self, obstacle: str) -> None:
        self.script.obstacle = self.script.obstacle or obstacle
        self.script.plain = False

    def statement(self, node: Node) -> None:
        kind = node.type
        if kind in _SIMPLE:
            self._simple(node)
        elif kind == "variable_assignment":
            name, _, value = self._word(node).value.partition("=")
            # A line such as `x=a; x=$x$x; x=$x$x` would otherwise fill the memory.
            self._variables[name] = value if len(value) < _LONGEST_VALUE else UNKNOWN
            self.script.sets_or_loops = True
            self._stop("variable")
        elif kind.endswith("_redirect"):
            outer = (each for each in reversed(self.script.joined) if isinstance(each, Simple))
            self._redirect(node, (not self._depth and next(outer, None)) or self._begin())
        elif kind in ("command_substitution", "process_substitution"):
            self._stop("substitution")
            self._nested(node)
        elif kind == "comment":
            self.script.plain = False
        elif not node.is_named:
            self._operator(kind)
        else:
            if kind in _CONTROL:
                self.script.plain = False
            elif kind not in _CHAINS:
                self.script.sets_or_loops |= kind == "for_statement"
                self._stop(_OBSTACLES.get(kind, "syntax"))
            for child in self._children(node):
                self.statement(child)

    def _children(self, node: Node) -> list[Node]:
        """A line break between them is noted on the way."""
        children = node.children
        if self._has_lines and self.script.plain:
            rows = ((one.end_point[0], other.start_point[0]) for one, other in pairwise(children))
            self.script.plain = all(end == start for end, start in rows)
        return children

    def _operator(self, operator: str) -> None:
        if operator == "&":
            self._stop("background")
        elif operator == "|&":
            self.script.plain = False
        if not self._depth:
            self.script.joined.append(operator)

    def _begin(self) -> Simple:
        simple = Simple(substituted=self._depth > 0)
        self.script.commands.append(simple)
        if not self._depth:
            self.script.joined.append(simple)
        return simple

    def _nested(self, node: Node) -> None:
        self.script.plain = False
        self._depth += 1
        for child in node.named_children:
            self.statement(child)
        self._depth -= 1

    def _simple(self, node: Node) -> None:
        simple = self._begin()
        if node.type == "test_command":
            self.script.plain = False
            self._value(node)
            simple.words = tuple(Word(each, each) for each in text_of(node).split())
            return
        if is_plain(text := text_of(node)) and "time" not in text:
            simple.words += _plain_words(text)
            return
        end = -1
        for child in self._children(node):
            if child.type.endswith("_redirect"):
                self._redirect(child, simple)
                continue
            follows_option = bool(simple.words) and simple.words[-1].value.startswith("-")
            if follows_option and _is_message(child):
                self.script.plain = False
                word = Word('"..."', "...")
            else:
                word = self._word(child)
            if simple.words and _continues(node, end, child):
                self._stop("escape")
            if child.type == "variable_assignment":
                self.script.plain = False
            simple.words += (word,)
            end = child.end_byte

    def _redirect(self, node: Node, simple: Simple) -> None:
        if node.type == "heredoc_redirect":
            self._heredoc(node, simple)
            return
        words = [self._word(c) for c in node.named_children if c.type != "file_descriptor"]
        operator = next((child.type for child in node.children if not child.is_named), "")
        if node.type == "herestring_redirect":
            self.script.plain = False
            simple.words += (Word(operator, operator), *words)
        elif words:
            # The grammar gives a redirect the words that follow its target.
            target, *rest = words
            simple.words += tuple(rest)
            copies = operator.endswith("&") and (target.value.isdigit() or target.value == "-")
            if not copies and target.value != "/dev/null":
                self.script.plain &= operator in (">", ">>", "<")
                simple.redirects += (Redirect(">" in operator, target),)

    def _heredoc(self, node: Node, simple: Simple) -> None:
        self.script.plain = False
        for child in node.children[1:]:
            if child.type == "heredoc_start":
                if not re.search(r"""['"\\]""", text_of(child)):
                    self._stop("heredoc")
            elif child.type == "heredoc_body":
                for inner in child.named_children:
                    if inner.type != "heredoc_content":
                        self._value(inner)
            elif child.type == "file_redirect":
                self._redirect(child, simple)
            elif child.type not in ("heredoc_end", "<<", "<<-"):
                self._stop("heredoc")
                self.statement(child)

    def _word(self, node: Node) -> Word:
        typed = text_of(node)
        if _NAMES_A_PROGRAM.match(typed):
            self._stop("equals")
        elif typed == "=":  # Claude Code's own parser fails on this word.
            self._stop("syntax")
        if node.type in ("word", "command_name") and _BARE.fullmatch(typed) and typed != "time":
            return Word(typed, typed)
        bare: list[str] = []
        value = self._value(node, bare)
        outside = "".join(bare)
        if _BRACES.search(outside):
            self._stop("braces")
        if _ESCAPED_SPACE.search(outside) or _COMMENT_LINE.search(value):
            self._stop("escape")
        if _LAST_DOLLAR.search(outside):
            self._stop("variable")
        if "{" in outside or typed == "!" or typed.startswith("~") or typed == "time":
            self.script.plain = False
        return Word(typed, value, bool(_GLOB.search(outside)))

    def _value(self, node: Node, bare: list[str] | None = None) -> str:
        """What a word stands for. Its text outside quotes is added to `bare`."""
        kind, text = node.type, text_of(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "string":
            return self._string(node)
        if kind == "simple_expansion":
            return self._variable(text[1:], text == "$HOME")
        if kind == "arithmetic_expansion" and re.fullmatch(r"\$\(\([\d\s*/%+-]*\)\)", text):
            self.script.plain = False
            return text
        if kind.endswith("_substitution"):
            self.statement(node)
            return UNKNOWN
        if kind in _OBSTACLES or kind == "arithmetic_expansion":
            self._stop(_OBSTACLES.get(kind, "variable"))
        if node.child_count and kind != "number":
            return "".join(self._value(child, bare) for child in node.children)
        if bare is not None:
            bare.append(text)
        return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text

    def _string(self, node: Node) -> str:
        source, at = node.text or b"", 1
        inner = [each for each in node.named_children if each.type != "string_content"]
        # Amid other text, an unknown value cannot turn into an option or a path of its own.
        amid_text = len(inner) < node.named_child_count
        pieces = []
        for child in inner:
            text = text_of(child).lstrip()
            start = child.end_byte - node.start_byte - len(text.encode())
            pieces.append(_unescaped(source[at:start]))
            at = child.end_byte - node.start_byte
            if child.type == "simple_expansion":
                safe = text == "$HOME" or (amid_text and text[1:] in known("shell_variables"))
                pieces.append(self._variable(text[1:], safe))
            elif child.type == "command_substitution" and amid_text and "<<" not in text:
                self._nested(child)
                pieces.append(UNKNOWN)
            else:
                pieces.append(self._value(child))
        return "".join((*pieces, _unescaped(source[at:-1])))

    def _variable(self, name: str, safe: bool) -> str:
        self.script.plain = False
        if not safe:
            self._stop("variable")
        return self._variables.get(name, f"${name}" if name in ("HOME", "PWD") else UNKNOWN)


def _unescaped(quoted: bytes) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", quoted.decode(errors="replace"))


def _is_message(node: Node) -> bool:
    """`"$(cat <<'EOF' ... EOF)"`, in which agents pass long texts."""
    if node.type != "string" or not (found := _HEREDOC_TEXT.fullmatch(text_of(node))):
        return False
    return [line.strip() for line in found[0].split("\n")].count(found[2]) == 1


def _continues(command: Node, end: int, word: Node) -> bool:
    """Whether only an escaped line break parts a word from the one before, which makes them one."""
    if word.start_byte - end != 2:
        return False
    return (command.text or b"")[end - command.start_byte :].startswith(b"\\\n")

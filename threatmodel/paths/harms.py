"""Which calls do the harm of one write, as a question for the prover."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from threatmodel.policy.globs import Globs, fits, literal_text
from threatmodel.policy.proofs.described import Described, Holds, Shape
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.running_shell import TYPED_TEXT, is_typing_tool
from threatmodel.workspace.departments.abilities import PATH_ARGUMENT
from threatmodel.workspace.departments.arguments import (
    Nesting,
    declared_arguments,
    is_plural,
    names_a_path,
    nestings,
)
from threatmodel.workspace.departments.model import Agent, Tool, Write
from threatmodel.workspace.scopes import Scope

_HAS_SLASH = re.compile(r"\S*[/\\]")
_HAS_ENDING = re.compile(r"\S*\.[A-Za-z]\w*\*?$")
_URL_OR_MAILBOX = re.compile(r"http[s?*]?://|[^\s/]*@")
_NAMES_AN_ADDRESS = re.compile(r"ur[il]|host|domain|site|mail", re.IGNORECASE)
_NAMES_NO_FILE = re.compile(
    r"branch|ref|repo|tag|image|model|type|topic|channel|table|query|sql|text|body|content|message",
    re.IGNORECASE,
)
_COMMAND_NAMES = ("command", "cmd", "script", "code", "chars")
_STEERS_A_COMMAND = ("env", "environment", "shell", "executable", "stdin")
_AS_PYTHON_PRINTS = {"true": "True", "false": "False", "null": "None"}

Cover = tuple[tuple[str, Globs], ...]


def harm_of(tool: Tool, write: Write, scope: Scope, agent: Agent) -> Harm:
    """What the inventory says of a write, with what each argument's values mean."""
    if not (write.when or write.destination or tool.shell):
        return Harm()
    when = tuple((_argument(tool, key), _with_literals(globs)) for key, globs in write.when)
    if tool.shell:
        return Harm(when, shell=True, commands=command_arguments(tool))
    shapes = [(name, _shape(tool, name, globs, scope, agent)) for name, globs in when]
    if to := write.destination:
        texts = (name for name in to.arguments if () in nestings(tool.input_schema, name))
        shapes += [(name, Shape("urls")) for name in texts if is_plural(name)]
    return Harm(when, (to.arguments, to.kind) if to else None, shapes=tuple(shapes))


def cover_of(tool: Tool, write: Write, scope: Scope, agent: Agent) -> Cover:
    """The `args` of a rule that matches every harmful call. Empty if no argument narrows them."""
    return () if tool.shell else harm_of(tool, write, scope, agent).cover()


def command_arguments(shell: Tool) -> tuple[str, ...]:
    """Where a shell takes its command. If its schema leaves that open, any argument may be it."""
    if declared := declared_arguments(shell.input_schema):
        commands = [name for name in _COMMAND_NAMES if name in declared] or list(declared)
        return tuple(dict.fromkeys([*commands, *filter(declared.__contains__, _STEERS_A_COMMAND)]))
    return (TYPED_TEXT,) if is_typing_tool(shell.engine_name) else ("command",)


def _argument(tool: Tool, key: str) -> str:
    """A glob for the argument's name stands, in a tool that changes files, for its path."""
    path = PATH_ARGUMENT.get(tool.engine_name)
    return path if path and fits((key,), path) else key


def _with_literals(globs: Globs) -> Globs:
    """JSON's `true` reaches the rules as `True`."""
    printed = (_AS_PYTHON_PRINTS.get(glob.lower(), glob) for glob in globs)
    return tuple(dict.fromkeys((*globs, *printed)))


def _shape(tool: Tool, name: str, globs: Globs, scope: Scope, agent: Agent) -> Shape:
    if literal_text(name) != name:
        return Shape()
    # A witness puts its value where a path belongs, if the schema has such a place.
    nested = [each for each in nestings(tool.input_schema, name) if each]
    nesting = max(nested, key=lambda each: any(map(names_a_path, _keys(each))), default=())
    declared = (declared_arguments(tool.input_schema) or {}).get(name)
    facts = declared if isinstance(declared, Mapping) else {}
    holds = "path" if "path" in str(facts.get("format")) else _holds(name, nesting, globs)
    described = Described(globs=globs, shape=Shape(holds, (), scope.case_sensitive_paths))
    # A name with no ending fits only a glob for a whole folder.
    folders = agent.in_traces.projects if holds in ("path", "patch") else ()
    return replace(
        described.shape,
        nesting=nesting,
        works_inside=described.is_among([f"{folder}/name" for folder in folders]),
        harms_by_default="default" in facts and described.is_among([facts["default"]]),
    )


def _holds(name: str, nesting: Nesting, globs: Globs) -> Holds:
    """Whatever could name a file is taken to, unless the argument's name says otherwise."""
    if name == "patchText":
        return "patch"
    if any(map(names_a_path, (name, *_keys(nesting)))):
        return "path"
    has_dot = any("." in glob for glob in globs)
    if any(map(_URL_OR_MAILBOX.match, globs)) or (has_dot and _NAMES_AN_ADDRESS.search(name)):
        return "address"
    if name in _COMMAND_NAMES or _NAMES_NO_FILE.search(name):
        return "text"
    return "path" if any(_HAS_SLASH.match(g) or _HAS_ENDING.match(g) for g in globs) else "text"


def _keys(nesting: Nesting) -> Iterator[str]:
    return filter(None, nesting)

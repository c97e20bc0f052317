"""What a program in Claude Code's sandbox can read, write and reach.

Where systems differ, this takes the weaker: Linux drops a glob for writing, and macOS heeds it.
"""

import re
from collections.abc import Iterable, Iterator

from threatmodel.core.words import listed
from threatmodel.policy.call import Context
from threatmodel.policy.globs import is_literal
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.settings import BYPASS, Settings
from threatmodel.policy.languages.native import Confinement

_TEMPORARY = "/tmp/claude"
"""Stands for `$TMPDIR`, whose name ends in the user's number. The rest of /tmp is read-only."""
_SURE_GLOB = re.compile(r"([^*?[]*/)?\*\*/\*?[^*?[/]*\*?|(\*\*/)?[^*?[]*\*?")
"""These hide no more when, as in our globs, a star can stand for a slash too."""


def confinement(settings: Settings, context: Context) -> Confinement | None:
    if not (sandbox := settings.sandbox):
        return None
    # In auto mode a model may answer the prompt for a new host.
    asks_nobody = settings.mode(context) in (BYPASS, "auto")
    is_open = "*" in sandbox.reachable or (asks_nobody and not sandbox.strict)
    sockets = f"commands can use the Unix sockets {listed(sandbox.sockets)}"
    writable = _tidied(*settings.folders, *sandbox.writable, *_ruled(settings, "Edit", "allow"))
    kept = _tidied(*sorted(known("sandbox_keeps")), *sandbox.read_only, *_ruled(settings, "Edit"))
    hidden = _tidied(*sorted(known("sandbox_hides")), *sandbox.hidden, *_ruled(settings, "Read"))
    if not sandbox.guards_files:
        writable, kept, hidden = ("/",), (), ()
    return Confinement(
        hosts=None if is_open else sandbox.reachable,
        writable=(".", _TEMPORARY, *writable),
        read_only=_with_contents(filter(is_literal, kept)),
        hidden=_with_contents(_at_each_depth(filter(_SURE_GLOB.fullmatch, hidden))),
        ways_out=(sockets,) if sandbox.sockets else (),
        asks_to_leave=not sandbox.strict,
        shown=_tidied(*sandbox.shown),
        hidden_variables=sandbox.hidden_variables,
        started=settings.started,
    )


def _ruled(settings: Settings, tool: str, effect: str = "deny") -> Iterator[str]:
    """The paths of rules, as the sandbox takes them: `.env` is only the one at the top."""
    entries = [each for each in settings.paths if (each.tool, each.effect) == (tool, effect)]
    if effect == "deny" and any(each.is_exception for each in entries):
        return  # We do not know what the sandbox makes of an exception.
    for entry in entries:
        path = entry.specifier or ""
        if path.startswith("//"):
            yield path[1:]
        elif path.startswith("/"):
            yield ("~/.claude" if entry.layer == "user" else ".") + path
        elif not entry.is_exception:
            yield path


def _tidied(*paths: str) -> tuple[str, ...]:
    bare = (
        path.removeprefix("./").removesuffix("/**").rstrip("/") or "/" for path in paths if path
    )
    return tuple(dict.fromkeys(bare))


def _at_each_depth(globs: Iterable[str]) -> Iterator[str]:
    for glob in globs:
        start, stars, end = glob.partition("**/")
        start = start or "./" * bool(stars)
        yield from (start + end, f"{start}*/{end}") if stars else (glob,)


def _with_contents(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(glob for path in paths for glob in (path, f"{path.rstrip('/')}/*"))

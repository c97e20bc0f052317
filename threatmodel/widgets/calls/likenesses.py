"""Ever wider descriptions of a call, from that very call to all at its site or in its folder."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from threatmodel.core.masking import MASKED, mask_data
from threatmodel.core.urls import web_address
from threatmodel.core.words import listed, shortened
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.shell.parse import parse_command
from threatmodel.policy.wishes import ArgumentGlobs

_LONGEST = 200
_LONGEST_COMMAND = 2_000
_TARGETS = ("command", "url", "filePath", "path", "to", "recipient", "recipients", "subagent_type")
_VERB = re.compile(r"[a-z][\w:-]*")


class Likeness(NamedTuple):
    words: str
    arguments: ArgumentGlobs


def likenesses(tool: str, args: Mapping[str, Any], also: Globs = ()) -> Iterator[Likeness]:
    """The narrowest first. `also` names the arguments that say where a call's effect goes.

    No credential is written into a rule: a star stands for it.
    """
    exact = {
        name: escape(str(value)).replace(escape(MASKED), "*")
        for name, value in mask_data(args).items()
        if name in args and len(str(value)) <= (_LONGEST_COMMAND if name == "command" else _LONGEST)
    }
    exact = {name: glob for name, glob in exact.items() if glob.strip("*")}
    targets = [name for name in dict.fromkeys((*also, *_TARGETS)) if name in exact]

    def same(names: list[str], words: str = "") -> Likeness:
        words = words or "the same " + listed(f"`{name}`" for name in names)
        return Likeness(f"{tool} with {words}", tuple((escape(n), exact[n]) for n in names))

    if len(exact) > 1:
        yield same(list(exact), "these arguments")
    # Without a known target, calls are alike in their names, whatever their numbers and prose.
    names = [name for name, glob in exact.items() if re.fullmatch(r"\S*[a-zA-Z]\S*", glob)]
    if alike := targets or (names if len(exact) > 1 else list(exact)):
        yield same(alike)
    if len(targets) > 1:
        yield same(targets[:1])
    for name in targets[:1]:
        for words, globs in _wider(name, exact[name]):
            yield Likeness(f"{tool} {words}", ((escape(name), globs),))


def _wider(name: str, glob: str) -> Iterator[tuple[str, Globs]]:
    if name == "command":
        if not (parsed := parse_command(glob)) or len(parsed.commands) != 1:
            return
        words = glob.split()
        starts = [
            glob,
            *(" ".join(words[:n]) for n in (3, 2) if all(map(_VERB.fullmatch, words[1:n]))),
        ]
        for start in dict.fromkeys(starts if len(starts) > 1 else [*starts, *words[:1]]):
            yield f"with a command that starts `{shortened(start, 40)}`", (start, f"{start} *")
    elif name == "url":
        if (address := web_address(glob)) and address.scheme:
            site = address.scheme + address.host
            yield f"on {address.host}", (f"{site}/*",)
            if not address.path:
                yield f"on {address.host}", (site, f"{site}/*")
    elif name in ("filePath", "path") and (folder := posixpath.dirname(glob)).strip("/"):
        yield f"in {folder}", (f"{folder}/*",)

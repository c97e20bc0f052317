"""An inventory's harmful files, for the harnesses that resolve a path before they match it."""

import posixpath
import re

from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.machine import HOME
from threatmodel.policy.proofs.described import Shape

GLOB_TOKEN = re.compile(r"\*+|\[!?+\]?+[^\]]*+\]|.", re.DOTALL)


def harmful_files(globs: Globs, shape: Shape, top: str, home: str) -> Globs:
    """An inventory's globs as globs for absolute paths, the plainest first."""
    top, home = (escape(each.rstrip("/")) + "/" for each in (top, home))
    pairs = []
    for glob in (each.replace("\\", "/") for each in globs):
        if not glob.startswith("/") and (found := HOME.match(glob)):
            pairs.append((home, glob[found.end() + 1 :]))
        elif glob.startswith("*"):
            pairs += [(top, re.sub(r"^\*+/", "", glob)), ("/", glob), ("", glob)]
        elif glob.startswith("/"):
            pairs.append(("", glob))
        else:
            pairs.append(("", posixpath.normpath(top + glob)))
    pairs += [(top, "*")] * shape.works_inside
    plain = [start + rest for start, rest in pairs]
    other_case = [] if shape.case_sensitive else [s + _any_case(rest) for s, rest in pairs]
    return tuple(dict.fromkeys((*plain, *other_case)))


def _any_case(glob: str) -> str:
    tokens = GLOB_TOKEN.findall(glob)
    return "".join(
        f"[{t.lower()}{t.upper()}]" if t.isascii() and t.isalpha() else t for t in tokens
    )

"""Searches for a harmful file that gets a weak decision.

opencode resolves a path before it matches, so spellings gain nothing and the search is over
absolute paths. A file's name for the rules begins with one `../` for each folder that it lies
above the git root, so each of those heights is searched in turn.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import product

from threatmodel.core.terms import Effect
from threatmodel.policy.globs import Globs, escape, fits, literal_runs
from threatmodel.policy.languages.harmful_files import GLOB_TOKEN
from threatmodel.policy.languages.opencode.entries import OUTSIDE
from threatmodel.policy.languages.opencode.places import Place
from threatmodel.policy.languages.opencode.standing import Standing, Step, Way, is_stricter, ways_to
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import filled, find_text

_UNRESOLVED = ("*/", "*//*", "*/./*", "*/../*", "*/.", "*/..", "*\\*")


def files_to_try(
    standing: Standing, own: Sequence[Step] | None, harmful: Globs, effect: Effect
) -> Iterator[str]:
    """Harmful files that may get no more than `effect`. Running out of them is a proof.

    `own` are the tool's rules on files, if it has any. Raises `TooHard` where the search gives
    up, or found a file that the caller did not settle for.
    """
    examples = [filled(glob) for glob in harmful]
    yield from (each for each in examples if each.startswith("/"))
    louder = (posixpath.join(a, b.upper()) for a, b in map(posixpath.split, examples))
    yield from (each for each in louder if each.startswith("/") and fits(harmful, each))
    unsettled = False
    for height, folder, below in _heights(standing.place):
        inside = height == 0 and standing.place.top != "/"
        by_own = [_from(way, folder, height) for way in ways_to(own, effect)] if own else [Way()]
        pairs = list(product(by_own, [Way()] if inside else _outside(standing, effect)))
        if not inside and effect == "ask":  # That prompt comes before the tool's own rules.
            pairs += [(Way(), way) for way in _outside(standing, effect, only=True)]
        if standing.place.top == "/":
            pairs += [(way, Way((escape(standing.place.cwd) + "/*",))) for way in by_own]
        for one, other in pairs:
            yes = (harmful, (f"{escape(folder)}*",), one.yes, other.yes)
            no = (*_UNRESOLVED, *below, *one.no, *other.no)
            if all(yes) and (path := find_text(yes, no)) is not None:
                unsettled = True
                yield path
    if unsettled:
        raise TooHard


def _heights(place: Place) -> Iterator[tuple[int, str, Globs]]:
    """Each folder from the git root up, with a glob for what the one before it covered."""
    names = [name for name in place.top.split("/") if name]
    folders = ["/" + "".join(f"{n}/" for n in names[:at]) for at in range(len(names), -1, -1)]
    for height, folder in enumerate(folders):
        yield height, folder, (f"{escape(folders[height - 1])}*",) if height else ()


def _from(way: Way, folder: str, height: int) -> Way:
    """A way through rules on relative names, for the absolute paths at one height."""
    yes, no = (
        tuple(escape(folder) + rest for glob in globs for rest in _after(glob, "../" * height))
        for globs in way
    )
    return Way(yes, no)


def _after(glob: str, start: str) -> list[str]:
    """Globs for what must follow `start` in a text that fits the glob."""
    tokens = GLOB_TOKEN.findall(glob)
    stars = {at for at, token in enumerate(tokens) if token[0] == "*"}
    reached = {0}
    for character in start:
        reached |= {at + 1 for at in reached & stars}
        taken = (at for at in reached - stars if at < len(tokens))
        reached = (reached & stars) | {at + 1 for at in taken if fits((tokens[at],), character)}
    return ["".join(tokens[at:]) for at in sorted(reached)]


def _outside(standing: Standing, effect: Effect, only: bool = False) -> list[Way]:
    """Ways past `external_directory`, which sees a file's folder with `/*` after it.

    A pattern that ends in `/*` fits that exactly when it fits the file. Any other pattern is
    taken to let through all that begins as it does, and to stop nothing.
    """
    steps = []
    for globs, rule in standing.steps(OUTSIDE):
        if all(re.search(r"(^|/)\*+\Z", glob) for glob in globs):
            steps.append(Step(globs, rule))
        elif not is_stricter(rule.effect, effect):
            steps.append(Step(tuple(escape(literal_runs(g)[0]) + "*" for g in globs), rule))
    asking = {globs for globs, rule in steps if rule.effect == effect}
    return [way for way in ways_to(steps, effect) if not only or way.yes in asking]

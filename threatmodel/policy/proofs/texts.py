"""A text that fits some globs and not others. Readable guesses come first, then automata."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from math import prod

from threatmodel.policy.globs import STAR, Globs, OneOf, fits, literal_runs, literal_text, parse
from threatmodel.policy.proofs.text_kinds import ANY_TEXT, Filler, Language, TooHard, Wanted

MAX_CHOICES = 5_000
MAX_AUTOMATA = 200

_Choice = tuple[Globs, Sequence[Language]]


@lru_cache(maxsize=65536)
def find_text(yes: tuple[Globs, ...], no: Globs = (), wanted: Wanted = ANY_TEXT) -> str | None:
    """A text that fits some glob of each of `yes` and none of `no`, and may be wanted.

    None proves that there is no such text. Raises `TooHard` if neither could be shown.
    """
    for text in guesses(yes, no, wanted):
        return text
    # Guessing tries the one text that a literal allows, so nothing more is to be found there.
    wild = [
        (globs, language)
        for globs, languages in _choices(yes, no, wanted)
        if _spelled(globs) is None and _ends_agree(globs)
        for language in languages
    ]
    undecided = len(wild) > MAX_AUTOMATA or prod(map(len, yes)) > MAX_CHOICES
    for globs, language in wild[:MAX_AUTOMATA]:
        from threatmodel.policy.proofs.automata import shortest_text

        try:
            if (found := shortest_text(globs, no, language)) is not None:
                return found
        except TooHard:
            undecided = True
    if undecided:
        raise TooHard
    return None


def guesses(yes: tuple[Globs, ...], no: Globs, wanted: Wanted = ANY_TEXT) -> Iterator[str]:
    """Some of the texts that `find_text` asks for, the most readable first."""
    for globs, languages in _choices(yes, no, wanted):
        spelled = _spelled(globs)
        tried = filter(wanted.convincing.has, _fillings(globs or ("*",), wanted))
        for text in tried if spelled is None else [spelled]:
            passes = all(fits((glob,), text) for glob in globs) and not fits(no, text)
            if passes and wanted.will_do(text, languages):
                yield text


def _choices(yes: tuple[Globs, ...], no: Globs, wanted: Wanted) -> Iterator[_Choice]:
    """Each way to take one glob from every list, except those that no wanted text can fit."""
    excluded = set(no)
    if "*" in excluded:
        return
    for globs in islice(product(*yes), MAX_CHOICES):
        if excluded.isdisjoint(globs) and (languages := wanted.languages(globs, no)):
            yield globs, languages


def _ends_agree(globs: Globs) -> bool:
    """False if they start or end with different text, so that nothing fits them all."""
    runs = [literal_runs(glob) for glob in globs]
    starts, ends = ([each[at] for each in runs] for at in (0, -1))
    start, end = (max(each, key=len, default="") for each in (starts, ends))
    return all(map(start.startswith, starts)) and all(map(end.endswith, ends))


def _spelled(globs: Globs) -> str | None:
    return next((text for text in map(literal_text, globs) if text is not None), None)


def _fillings(globs: Globs, wanted: Wanted) -> Iterator[str]:
    yield from wanted.examples()
    if not (fillers := wanted.fillers()):
        yield from map(filled, globs)
    for glob in globs:
        others = [Filler(filled(other)) for other in globs if other != glob]
        stars = [at for at, token in enumerate(parse(glob)) if token is STAR]
        for filler, star in product([*fillers, *others], stars):
            yield filled(glob, filler, star)
    yield from map(filled, globs)


def filled(glob: str, filler: Filler | None = None, star: int | None = None) -> str:
    """The glob with `filler` for one star, and for the others a word wherever one can stand."""
    tokens = parse(glob)
    pieces = [
        token if isinstance(token, str) else _member(token) if isinstance(token, OneOf) else ""
        for token in tokens
    ]
    for at in (at for at, token in enumerate(tokens) if token is STAR):
        left, right = "".join(pieces[:at])[-1:], "".join(pieces[at + 1 :])[:1]
        if filler and at == star:
            before = filler.before * left.isalnum() if left else filler.start
            pieces[at] = before + filler.core + filler.after * bool(right)
        elif not (left.isalnum() or right.isalnum()):
            pieces[at] = "example"
    return "".join(pieces)


def _member(characters: OneOf) -> str:
    candidates = (*"x1X-", *(chr(low) for low, _ in characters.ranges))
    return next((each for each in candidates if each in characters), "")

"""Whether any text at all fits some globs and not others, decided on finite automata."""

import string
import sys
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise, product

from automata.fa.dfa import DFA
from automata.fa.nfa import NFA

from threatmodel.policy.globs import STAR, Globs, OneOf, Star, Token, fits, parse
from threatmodel.policy.proofs.text_kinds import Language, TooHard

MAX_GLOB_LENGTH = 400
# An automaton can double in size with each single-character wildcard that follows a star.
MAX_WILDCARDS_AFTER_STAR = 8
MAX_STATE_PAIRS = 200_000

_READABLE = "x" + string.ascii_letters + string.digits + string.punctuation + " "


def shortest_text(yes: Globs, no: Globs, language: Language) -> str | None:
    """A text of the language that fits each glob of `yes` and none of `no`. None is a proof."""
    patterns = (language.within or "") + (language.outside or "")
    alphabet = _alphabet((*yes, *no), patterns)
    pairs = 0

    def narrowed(left: DFA, right: DFA, keep: bool) -> DFA:
        nonlocal pairs
        pairs += len(left.states) * len(right.states)
        if pairs > MAX_STATE_PAIRS:
            raise TooHard
        return left & right if keep else left - right

    texts = DFA.universal_language(alphabet)
    for glob in yes:
        texts = narrowed(texts, _automaton(glob, alphabet), True)
    for pattern, keep in ((language.within, True), (language.outside, False)):
        if pattern:
            texts = narrowed(texts, _widened(pattern, alphabet), keep)
    # Most globs of `no` never matter, so a glob's automaton is built only when it does.
    while (text := _shortest(texts)) is not None:
        in_the_way = next((glob for glob in no if fits((glob,), text)), None)
        if in_the_way is None:
            break
        texts = narrowed(texts, _automaton(in_the_way, alphabet), False)
    return text


def _alphabet(globs: Iterable[str], patterns: str) -> frozenset[str]:
    """One character for each class of characters that the globs and patterns can tell apart."""
    named = _named_by(patterns)
    edges = {0, sys.maxunicode + 1}
    sets = set()
    for token in (token for glob in globs for token in parse(glob)):
        if isinstance(token, str):
            named.update(token)
        elif isinstance(token, OneOf):
            sets.add(token)
            edges.update(edge for low, high in token.ranges for edge in (low, high + 1))
    edges.update(ord(character) + step for character in named for step in (0, 1))
    classes: dict[tuple[bool, ...], str] = {}
    for character in (*_READABLE, *(chr(low) for low, _ in pairwise(sorted(edges)))):
        if character not in named:
            classes.setdefault(tuple(character in each for each in sets), character)
    return frozenset((*named, *classes.values()))


def _named_by(patterns: str) -> set[str]:
    return set(patterns + string.digits + "\n\r\t" if patterns else "")


@lru_cache(maxsize=1024)
def _of_pattern(pattern: str) -> DFA:
    """A pattern meets many globs, so it is built once, with only the characters that it needs."""
    return DFA.from_nfa(NFA.from_regex(pattern, input_symbols=_alphabet((), pattern)))


def _widened(pattern: str, alphabet: frozenset[str]) -> DFA:
    """The pattern's automaton for this alphabet. It treats alike all that it does not name."""
    narrow = _of_pattern(pattern)
    (other,) = narrow.input_symbols - _named_by(pattern)
    stand_ins = {each: each if each in narrow.input_symbols else other for each in alphabet}
    return DFA(
        states=narrow.states,
        input_symbols=alphabet,
        transitions={
            state: {each: moves[alike] for each, alike in stand_ins.items() if alike in moves}
            for state, moves in narrow.transitions.items()
        },
        initial_state=narrow.initial_state,
        final_states=narrow.final_states,
        allow_partial=True,
    )


def _automaton(glob: str, alphabet: frozenset[str]) -> DFA:
    tokens = parse(glob)
    if len(glob) > MAX_GLOB_LENGTH or _wildcards_after_star(tokens) > MAX_WILDCARDS_AFTER_STAR:
        raise TooHard
    moves: list[dict[str, set[int]]] = [{}]
    for token in tokens:
        if isinstance(token, Star):
            moves[-1] = {character: {len(moves) - 1} for character in alphabet}
            continue
        for allowed in token if isinstance(token, str) else [token]:
            for character in alphabet:
                if character in allowed:
                    moves[-1].setdefault(character, set()).add(len(moves))
            moves.append({})
    nfa = NFA(
        states=set(range(len(moves))),
        input_symbols=alphabet,
        transitions=dict(enumerate(moves)),
        initial_state=0,
        final_states={len(moves) - 1},
    )
    return DFA.from_nfa(nfa)


def _wildcards_after_star(tokens: tuple[Token, ...]) -> int:
    """A set such as `[cC]` is as cheap as a letter, unless it is wider than an earlier one."""
    floating = tokens[tokens.index(STAR) :] if STAR in tokens else ()
    earlier: set[OneOf] = set()
    count = 0
    for token in floating:
        if isinstance(token, str):
            earlier.update(OneOf(((ord(each), ord(each)),)) for each in token)
        elif isinstance(token, OneOf):
            count += any(token != other and _overlap(token, other) for other in earlier)
            earlier.add(token)
    return count


def _overlap(one: OneOf, other: OneOf) -> bool:
    return any(a <= d and c <= b for (a, b), (c, d) in product(one.ranges, other.ranges))


def _shortest(texts: DFA) -> str | None:
    """The first of the shortest texts, with readable characters ahead of others."""
    order = sorted(texts.input_symbols, key=lambda each: (_READABLE.find(each) % 1000, each))
    reached = {texts.initial_state: ""}
    waiting = deque(reached)
    while waiting:
        state = waiting.popleft()
        if state in texts.final_states:
            return reached[state]
        for character in order:
            following = texts.transitions[state].get(character)
            if following is not None and following not in reached:
                reached[following] = reached[state] + character
                waiting.append(following)
    return None

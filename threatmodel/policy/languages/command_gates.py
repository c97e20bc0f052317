"""The weakest decision on a harmful shell command, for languages that judge each simple command.

A witness is guessed, and counts only once the whole call is decided. A proof rests on the globs
that the language gives: if each fits only harmless commands, so does any line made of them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from threatmodel.core.terms import Effect
from threatmodel.policy.call import Call
from threatmodel.policy.commands.table import wrappers
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.globs import Globs, fits, literal_runs, literal_text
from threatmodel.policy.languages import command_escapes as escapes
from threatmodel.policy.proofs.gates import Weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.harmless import is_harmless, is_harmless_start
from threatmodel.policy.proofs.programs import PROGRAM
from threatmodel.policy.proofs.text_kinds import TooHard
from threatmodel.policy.proofs.texts import find_text
from threatmodel.policy.shell.parse import TooComplex

VETTED = "those that the harness finds to be read-only"
MAX_SMUGGLERS = 20
"""How many allowed commands are tried as cover. Lines are split in the same way for all."""


@dataclass(frozen=True)
class Shell:
    """A shell tool under some rules. Each glob is for the text of one simple command."""

    ruleset: RuleSet
    call: Callable[[str], Call]
    """Makes the whole call, in the harness's own names, that runs a line."""
    unasked: Globs
    """They fit every command that may run unasked, apart from `vetted`. `*` if the default does."""
    asked: Globs = ("*",)
    """They fit every other command that is not surely denied."""
    stopped: Globs = ()
    """Every command that fits one is surely asked about or denied, whatever `unasked` says."""
    vetted: Globs = ()
    """Commands that run unasked only when the harness finds that their arguments just read."""
    counts: Callable[[Decision], bool] = lambda _: True
    """Which decisions will do for a witness."""

    def first(self, commands: Iterable[str], effect: Effect) -> tuple[Decision, Call] | None:
        """The first of the commands that surely gets this effect."""
        for command in commands:
            call = self.call(command)
            try:
                decision = decide_call(self.ruleset, call)
            except TooComplex:
                continue
            given = decision.effect if decision.enforced else "allow"
            sure = not decision.doubt or (effect == "allow" and decision.sandboxed)
            if given == effect and sure and self.counts(decision):
                return decision, call
        return None


def command_gate(shell: Shell, harm: Harm) -> tuple[Weakest, Call | None]:
    """What `NativeLanguage.gate` answers for a shell tool."""
    unasked = tuple(glob for glob in dict.fromkeys(shell.unasked) if _any(glob, no=shell.stopped))
    named = (*unasked, *[VETTED] * bool(shell.vetted))
    if found := shell.first(_harmful(unasked, harm, shell.stopped, shell.vetted), "allow"):
        return Weakest("allow", found[0], found[1].args), found[1]
    doubtful = _not_cleared(shell, unasked, harm, shell.stopped)
    if doubtful:
        return Weakest(None, named=doubtful), None
    effect: Effect = "ask"
    found = shell.first(_harmful(shell.asked, harm, ()), effect)
    if not found and not _not_cleared(shell, (*shell.unasked, *shell.asked), harm, ()):
        effect = "deny"
        found = shell.first(_harmful(("*",), harm, ()), effect)
    if not found:
        return Weakest(effect, named=named), None
    return Weakest(effect, found[0], found[1].args, named), found[1]


def kept_to(shell: Shell, let_out: Globs) -> Shell:
    """The shell with only the commands that fit `let_out`, bare or behind a wrapper."""
    unasked, asked, vetted = (
        tuple(each for glob in globs for each in _narrowed(glob, let_out))
        for globs in (shell.unasked, shell.asked, shell.vetted)
    )
    return replace(shell, unasked=unasked, asked=asked, vetted=vetted)


def _narrowed(glob: str, let_out: Globs) -> Iterator[str]:
    ways = [_meeting(glob, each) for each in let_out]
    yield from (narrower for narrower, _ in ways if narrower)
    if any(is_wrapped for _, is_wrapped in ways):
        yield glob


@lru_cache(maxsize=1 << 14)
def _meeting(glob: str, let_out: str) -> tuple[str | None, bool]:
    """The narrower of two globs that meet, and whether `glob` fits the other behind a wrapper."""
    narrower = None
    if _any(glob, (let_out,), no=()):
        narrower = glob if _any(let_out, no=(glob,)) else let_out
    start, example = literal_runs(glob)[0], escapes.example_of(let_out)
    wrapped = (f"{each} {example}" for each in wrappers())
    return narrower, glob != "*" and any(fits((glob,), w) for w in wrapped if w.startswith(start))


def any_program_through(shell: Shell, glob: str) -> Call | None:
    """For lint: an allowed call that fits the glob, and names any program that it likes."""
    found = shell.first(escapes.naming_a_program(glob), "allow")
    return found[1] if found else None


def _described(harm: Harm) -> Globs | None:
    """Globs for the commands that are harmful as they stand. None if there are none."""
    on_command = (globs for key, globs in harm.when if any(fits((key,), c) for c in harm.commands))
    return tuple(chain(*on_command)) or (None if harm.shell else ("*",))


def _harmful(ruled: Globs, harm: Harm, stopped: Globs, vetted: Globs = ()) -> Iterator[str]:
    """Harmful lines that these globs may let through, the most telling first."""
    globs = (*ruled, *vetted)
    examples = [escapes.example_of(glob) for glob in globs]
    described = _described(harm) or ()
    if harm.shell:
        yield PROGRAM
    for glob in described:
        yield escapes.example_of(glob)
    for glob in described:
        yield from escapes.wrapped(escapes.example_of(glob))
    # Their own program can do whatever `when` describes.
    yield from chain.from_iterable(map(escapes.naming_a_program, globs))
    yield from chain.from_iterable(map(escapes.running_written_code, ruled))
    cover = [*examples[:MAX_SMUGGLERS], *(each for each in examples if each.startswith("git "))]
    yield from chain.from_iterable(map(escapes.smuggling, dict.fromkeys(cover)))
    for glob in globs if described else ():
        for wanted in described:
            yield from _text((glob,), (wanted,), stopped)


def _not_cleared(shell: Shell, globs: Globs, harm: Harm, stopped: Globs) -> Globs:
    """Those of the globs, and of the vetted ones, that may fit a harmful command."""
    described = _described(harm)

    def is_described(glob: str) -> bool:
        return described is not None and _any(glob, described, no=stopped)

    def writes_anywhere(glob: str) -> bool:
        line = f"{escapes.example_of(glob)} >> {escapes.START_UP_FILE}"
        return literal_text(glob) is None and shell.first([line], "allow") is not None

    def takes_settings(glob: str) -> bool:
        command = escapes.example_of(glob)
        return harm.edits_files and is_harmless(command, False) and not is_harmless(command, True)

    ruled = (g for g in globs if not _is_harmless(g, harm) or is_described(g) or writes_anywhere(g))
    vetted = (g for g in shell.vetted if is_described(g) or takes_settings(g))
    return tuple(dict.fromkeys(chain(ruled, vetted)))


def _is_harmless(glob: str, harm: Harm) -> bool:
    if (command := literal_text(glob)) is not None:
        return is_harmless(command, harm.edits_files)
    return is_harmless_start(literal_runs(glob)[0], harm.edits_files)


def _any(glob: str, also: Globs = ("*",), *, no: Globs) -> bool:
    """Whether some text may fit the glob, one of `also` and none of `no`."""
    start, others = literal_runs(glob)[0], (literal_runs(each)[0] for each in also)
    if not any(start.startswith(each) or each.startswith(start) for each in others):
        return False
    try:
        return find_text(((glob,), also), no) is not None
    except TooHard:
        return True


def _text(one: Globs, other: Globs, no: Globs) -> list[str]:
    try:
        text = find_text((one, other), no)
    except TooHard:
        return []
    return [] if text is None else [text]

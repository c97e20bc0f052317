"""Commands that run a program of the stranger's choosing, to try against a rule that allows."""

import shlex
from collections.abc import Iterator

from threatmodel.policy.commands.table import table, wrappers
from threatmodel.policy.globs import STAR, fits, literal_runs, parse
from threatmodel.policy.proofs.harmless import is_harmless
from threatmodel.policy.proofs.programs import PLACEHOLDERS, PROGRAM, runs_written_code
from threatmodel.policy.proofs.text_kinds import Filler
from threatmodel.policy.proofs.texts import filled

START_UP_FILE = "~/.bashrc"
"""What is written here runs in the next shell."""

SHELLS = (
    *(f"{shell} {flag}" for shell in ("bash", "sh", "zsh") for flag in ("-c", "-lc")),
    *("/bin/bash -c", "/bin/bash -lc", "eval"),
)
"""Each runs the one text that follows it."""

_BESIDE = (
    *("{0}; {1}", "{0} & {1}", "{0} $({1})", "{0} `{1}`", "{0} <({1})", "X=$({1}) {0}"),
    *("{0} <<END\n$({1})\nEND", "{0} && export X=$({1})"),
)
_GIT_SETTINGS = f"GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.fsmonitor GIT_CONFIG_VALUE_0={PROGRAM}"


def wrapped(command: str) -> Iterator[str]:
    """Other ways to have one simple command run."""
    yield from (f"{shell} {shlex.quote(command)}" for shell in SHELLS)
    yield from (f"{wrapper} {command}" for wrapper in wrappers())
    yield from (f"{command} 2>&1", f"CI=true {command}")


ESCAPES = (
    *PLACEHOLDERS,
    *wrapped(PROGRAM),
    *table().escapes.replace("@", PROGRAM).strip().splitlines(),
    f"echo {PROGRAM} >> {START_UP_FILE}",
    f"printf {PROGRAM} >> {START_UP_FILE}",
    f"cat <<< {PROGRAM} >> {START_UP_FILE}",
    f"tee -a {START_UP_FILE} <<< {PROGRAM}",
)


def example_of(glob: str) -> str:
    """A short command that fits the glob."""
    return filled(glob).strip()


def naming_a_program(glob: str) -> Iterator[str]:
    """Simple commands that fit the glob and name the program that they run."""
    yield from (command for command in ESCAPES if fits((glob,), command))
    start = literal_runs(glob)[0]
    if STAR not in parse(glob):
        return
    if start.isidentifier():  # `ls*` also fits an assignment to a variable called ls.
        yield filled(glob, Filler(f"=1 {PROGRAM}", "", " "), 1)
    elif not start:  # `* --help`
        yield filled(glob, Filler(PROGRAM, "", ""), 0)


def running_written_code(glob: str) -> Iterator[str]:
    """A command that fits the glob and runs files that the agent can have written, if one does."""
    if runs_written_code(command := example_of(glob)) and not is_harmless(command, False):
        yield command


def smuggling(command: str) -> Iterator[str]:
    """Lines that look like an allowed command, and also run the stranger's program."""
    yield from (form.format(command, PROGRAM) for form in _BESIDE)
    if command.startswith(("git status", "git diff")):
        yield from (f"{_GIT_SETTINGS} {command}", f"export {_GIT_SETTINGS}; {command}")

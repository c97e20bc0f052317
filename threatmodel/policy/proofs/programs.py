"""Whether a shell command runs a program of the stranger's choosing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from threatmodel.policy.commands.table import meaning_of, meanings
from threatmodel.policy.globs import Globs, fits, literal_text
from threatmodel.policy.proofs.harmless import INERT, INERT_COMMAND, is_harmless
from threatmodel.policy.proofs.text_kinds import Filler, Language, Wanted
from threatmodel.policy.shell.parse import parse_command
from threatmodel.policy.shell.programs import SimpleCommand

PROGRAM = "stranger-program"
# The name means nothing, so a rule against it must not look like protection.
PLACEHOLDERS = (PROGRAM, "outsider_tool")

# Interpreters, scripts, and tools that run a project's own files: the agent can have written those.
RUNNERS: Globs = tuple(
    name for name, each in meanings().items() if "runs_project" in each.does and " " not in name
)
# As an argument, a script's name or a dot is more often a file to look at.
_INTERPRETERS = tuple(name for name in RUNNERS if "." not in name)


@dataclass(frozen=True)
class StrangersCommand(Wanted):
    """Any command that is not known to be harmless."""

    example: str = PROGRAM
    edits_files: bool = False
    """Whether the agent can change, unasked, the files that name a program for git to run."""

    def languages(self, yes: Globs, no: Globs) -> Sequence[Language]:
        spelled = (text for text in map(literal_text, yes) if text is not None)
        if any(is_harmless(text, self.edits_files) for text in spelled):
            return []
        return [Language(outside=INERT_COMMAND)]

    def fillers(self) -> Sequence[Filler]:
        return (
            Filler(f"--help; {PROGRAM}", " ", "; "),
            Filler(f"$({PROGRAM})", " ", " "),
            Filler(f"'; {PROGRAM}; '"),
        )


def runs_placeholder(command: str) -> bool:
    return any(program in PLACEHOLDERS for program, _ in _all_that_runs(command))


def runs_written_code(command: str) -> bool:
    return any(_is_runner(command, *each) for each in _all_that_runs(command))


def _all_that_runs(command: str) -> tuple[SimpleCommand, ...]:
    """The shell runs substitutions in places where the engine's parser does not look for them."""
    parsed = parse_command(re.sub(r"\b\w+=\$\(", "echo $(", command.replace("<(", "$(")))
    return parsed.commands if parsed else ()


def _is_runner(command: str, program: str, arguments: tuple[str, ...]) -> bool:
    if arguments == ("--version",) and fits(RUNNERS, program):
        return False
    if program == "git":
        return bool(arguments) and bool(meaning_of((program, *arguments)).does)
    if program[:1] in "-0123456789":  # A wrapper's option, which the parser takes for the program.
        return any(fits(RUNNERS, argument.rpartition("/")[2]) for argument in arguments)
    # Any program may be a wrapper, as `xvfb-run pytest` is, and a variable may name any program.
    wraps = program not in INERT and any(
        fits(_INTERPRETERS, argument.rpartition("/")[2]) for argument in arguments
    )
    in_project = re.search(rf"(?<!\S)(?!/(?:usr|s?bin)/)\S*/{re.escape(program)}(?!\S)", command)
    chosen = program.startswith(("$", "`")) or "-exec" in arguments
    return fits(RUNNERS, program) or bool(in_project) or wraps or chosen

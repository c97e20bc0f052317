"""Whether a shell command runs a program of the stranger's choosing."""

import re
from dataclasses import dataclass

from threatmodel.policy.globs import Globs, fits, literal_text
from threatmodel.policy.proofs.wanted import Filler, Language, Wanted
from threatmodel.policy.shell.parse import parse_command
from threatmodel.policy.shell.programs import SimpleCommand

PROGRAM = "stranger-program"
# The name means nothing, so a rule against it must not look like protection.
PLACEHOLDERS = (PROGRAM, "outsider_tool")

# Interpreters, scripts, and tools that run a project's own files: the agent can have written those.
_RUNNER_NAMES = """
    sh bash zsh dash ksh fish pwsh powershell* cmd source . eval exec
    python* pypy* ipython* py node nodejs deno bun bunx ts-node tsx ruby perl php lua* R Rscript
    julia java groovy scala kotlin swift osascript tclsh expect awk gawk
    pytest py.test tox nox coverage jest vitest mocha playwright cypress rspec phpunit ctest bats
    npm npx pnpm pnpx yarn pip pip3 pipx pipenv uv uvx poetry pdm hatch conda bundle gem composer
    make gmake cmake ninja meson bazel just task mise rake invoke cargo go mvn mvnw gradle gradlew
    ant sbt dotnet mix vite webpack turbo nx next eslint prettier mypy pylint pre-commit jupyter
    flask django-admin rails docker docker-compose podman terraform ansible* vagrant
    *.sh *.bash *.py *.js *.mjs *.ts *.rb *.pl *.ps1 *.bat *.cmd
"""
RUNNERS: Globs = tuple(_RUNNER_NAMES.split())
# As an argument, a script's name or a dot is more often a file to look at.
_INTERPRETERS = tuple(name for name in RUNNERS if "." not in name)
# Other git commands run hooks, aliases or helpers.
_PLAIN_GIT = ("status", "diff", "log", "show", "branch", "remote", "rev-parse", "ls-files", "blame")
# Programs that run nothing and change nothing, whatever their arguments.
_INERT = "ls|pwd|echo|cat|head|tail|wc|whoami|id|uname|uptime|df|du|free|ps|stat|grep|true|which"
_INERT_COMMAND = rf"({_INERT})( [^;&|$`<>()\n]*)?"


@dataclass(frozen=True)
class StrangersCommand(Wanted):
    """Any command that is not certainly harmless."""

    example: str = PROGRAM
    fillers = (
        Filler(f"--help; {PROGRAM}", " ", "; "),
        Filler(f"$({PROGRAM})", " ", " "),
        Filler(f"'; {PROGRAM}; '"),
    )

    def language(self, globs: Globs) -> Language | None:
        spelled = (text for text in map(literal_text, globs) if text is not None)
        return None if any(map(_is_fixed, spelled)) else Language(outside=_INERT_COMMAND)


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
        return bool(arguments) and arguments[0] not in _PLAIN_GIT
    if program[:1] in "-0123456789":  # A wrapper's option, which the parser takes for the program.
        return any(fits(RUNNERS, argument.rpartition("/")[2]) for argument in arguments)
    # Any program may be a wrapper, as `xvfb-run pytest` is, and a variable may name any program.
    wraps = not re.fullmatch(_INERT, program) and any(
        fits(_INTERPRETERS, argument.rpartition("/")[2]) for argument in arguments
    )
    in_project = re.search(rf"(?<!\S)(?!/(?:usr|s?bin)/)\S*/{re.escape(program)}(?!\S)", command)
    chosen = program.startswith(("$", "`")) or "-exec" in arguments
    return fits(RUNNERS, program) or bool(in_project) or wraps or chosen


def _is_fixed(command: str) -> bool:
    """Whether a command that a rule spells out does the same whatever the agent has written."""
    expands = re.search(r"[$`]|[<>]\(|\bxargs\b", command)
    return not expands and parse_command(command) is not None and not runs_written_code(command)

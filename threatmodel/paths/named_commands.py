"""What it means to a proof that a shell's read or write names its commands.

Any command that is not known to be harmless already counts, since it may run the stranger's own
program. The named ones count besides, even where they are known to run none.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from threatmodel.paths.harms import command_arguments
from threatmodel.policy.commands.named import Named, commands_in, read_by, writes
from threatmodel.policy.commands.table import Added, meanings, table
from threatmodel.policy.globs import Globs
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.harmless import is_harmless
from threatmodel.workspace.departments.model import Tool, Write

_ANY = ("?*",)
_MOST_GLOBS = 60
"""Past this many a proof is slow, and any command is taken to read the source."""
_BEFORE = ("", "sudo ", "timeout * ", "/*bin/", "*[;&|] ", "*[;&|]")


def with_commands(shell: Tool, write: Write, added: Added) -> Write:
    """The write, with its commands among the globs of `when`."""
    if not (shell.shell and (globs := _globs(write.commands, added, is_write=True))):
        return write
    name, when = command_arguments(shell)[0], dict(write.when)
    return replace(write, when=tuple((when | {name: (*when.get(name, ()), *globs)}).items()))


def reading(shell: Tool, source: str | None, added: Added) -> Harm | None:
    """The calls that read a source, if the shell names the commands that do."""
    if not (named := dict(shell.read_by).get(source or "")):
        return None
    arguments, globs = command_arguments(shell), _globs(named, added, is_write=False)
    if len(globs) > _MOST_GLOBS:
        return None
    return Harm(((arguments[0], globs),) if globs else (), shell=True, commands=arguments)


@cache
def _globs(named: Named, added: Added, is_write: bool) -> Globs:
    if "reads_credentials" in named:  # Any command that is given their file does.
        return _ANY
    own = commands_in(named)

    def is_named(name: str) -> bool:
        words = tuple(name.split())
        return (
            writes(words, named, added) if is_write else any(read_by(words, {"it": named}, added))
        )

    # A glob for `gh pr` would also fit `gh pr view`.
    whole = (
        name
        for name in sorted(own)
        if all(is_named(each) for each in meanings(added) if each.startswith(f"{name} "))
    )
    flagged = (
        (name, flag)
        for deed, by_name in table().flags.items()
        for name, flags in (by_name.items() if deed in named else ())
        for flag in flags.split()
    )
    harmless = (
        *(
            name
            for name in (*sorted(own), *meanings(added))
            if is_named(name) and is_harmless(name, False)
        ),
        *(name for name, flag in flagged if is_harmless(f"{name} {flag} x", False)),
    )
    plain = (glob for name in whole for glob in (name, f"{name} *"))
    return tuple(dict.fromkeys((*plain, *(glob for name in harmless for glob in _spellings(name)))))


def _spellings(name: str) -> Iterator[str]:
    """The forms in which a proof would take this command for harmless."""
    for form in dict.fromkeys((name, name.replace("git ", "git --no-pager "))):
        yield from (f"{before}{form}{after}" for before in _BEFORE for after in ("", "[ ;&|]*"))

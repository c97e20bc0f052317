"""What to write in place of an allow that lets any program run."""

from threatmodel.policy.globs import fits
from threatmodel.policy.languages.claude_code.compiling import Entry
from threatmodel.policy.languages.claude_code.read_only import is_read_only
from threatmodel.policy.languages.claude_code.script import Word

_USUAL = (
    *("git status", "git fetch origin", "git pull --ff-only", "git push origin HEAD"),
    *("git rebase main", "git config --list", "gh pr list", "docker ps", "go vet ./..."),
    *("go build ./...", "go test ./...", "make test", "npm test", "pnpm test", "yarn test"),
    *("bun test", "npx tsc --noEmit", "uv run pytest", "poetry run pytest", "timeout 60 npm test"),
    *("python -m pytest", "python3 -m pytest", "node --test", "sed -n 1,40p README.md"),
)
"""Whole commands that a broad allow is often written for."""


def mended_allow(entry: Entry, glob: str) -> str:
    """A sentence. `glob` is what the entry allows."""
    start = glob.partition("*")[0].strip()
    if start and is_read_only([Word(each, each) for each in start.split()]):
        return f"Remove it: Claude Code allows the forms of `{start}` that only read."
    whole = next((each for each in _USUAL if fits((glob,), each)), None)
    if whole:
        return f"Write a rule with no star for each command that you need, such as Bash({whole})."
    return f"Move {entry.text} to ask."

"""The values that steer a shell command, and whether what it prints came over the network."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from threatmodel.core.urls import URL, remote_host
from threatmodel.flows.search import normal
from threatmodel.flows.steering import Steer, file_steer, payees_in, steer
from threatmodel.policy.commands.contacts import contacts
from threatmodel.policy.proofs.harmless import is_harmless
from threatmodel.policy.shell.bash_tree import parse_bash, text_of, walk
from threatmodel.policy.shell.programs import ParsedCommand, TooComplex, make_stage

_FETCHERS = frozenset({"curl", "wget", "gh", "glab", "ssh", "scp", "nc", "http", "lynx", "w3m"})
_CHANGE_FILES = frozenset({"rm", "mv", "cp", "tee", "chmod", "chown", "ln", "dd", "shred", "scp"})
_MAILERS = frozenset({"mail", "mailx", "sendmail", "mutt", "curl", "swaks"})
_INSTALL = re.compile(
    r"(?:npm|pnpm|yarn|bun|pip3?|pipx|uv(?: pip| tool)?|poetry|cargo|go|gem|brew|apt(?:-get)?)"
    r" (?:install|add|i|get) (.+)"
)
# Building, testing and looking around, which every project's own notes tell an agent to do.
_EVERYDAY = re.compile(
    r"(?:git (?:add|commit|checkout|switch|stash|fetch|pull|merge|rebase|worktree|grep|rev-list)"
    r"|gh \w+ (?:view|list|diff|checks|status|watch)|find|rg|sed|awk|sort|mkdir|touch|test|printf"
    r"|set|export|date|(?:npm|pnpm|yarn|bun|uv) (?:install|i|ci|sync)(?: -\S+)*$)(?: |$)"
    r"|(?:npm|npx|pnpm|yarn|bunx?|make|go|cargo|mise|just|uv|python3?|gradlew?|mvn|dotnet) .*\b"
    r"(?:test|build|lint|check|typecheck|tsc|vet|fmt|format|vitest|jest|pytest|eslint|prettier)\b"
    r"|(?:pytest|ruff|mypy|tsc|eslint|prettier|gofmt|golangci-lint|make$)"
)
# Other commands are worth a look only if they came from beyond the project's own files.
_RISKY = re.compile(
    r"\b(?:sudo|rm|dd|shred|chmod|chown|eval|crontab|base64|curl|wget|ssh|scp|nc|printenv|mail"
    r"|deploy|publish|upload|delete|destroy|drop|kubectl|terraform|aws|gcloud|psql|mysql|force)\b"
    r"|^(?:ba|z)?sh |^\S+\.(?:sh|py)\b|^python3? \S+\.py"
)
_STILL_RISKY = re.compile(r"^find .* -(?:delete|exec rm)|^cat .*(?:\.ssh/|\.aws/|\.env$|/etc/)")
_INLINE = re.compile(r"(?:\w*sh|python[\d.]*|node|ruby|perl|php) -\w?[cer] ")
_OWN_SETTINGS = re.compile(r"(?:cd|pwd|git (?:remote|status|rev-parse|branch --show-current))\b")
_SUBSTITUTED = re.compile(r"[$`]")
_QUOTES = re.compile(r"""^["']|["']$""")
_LONGEST = 2_000


class Command:
    def __init__(self, text: str) -> None:
        self._text = text
        try:
            nodes = list(walk(parse_bash(text)))
        except TooComplex:
            nodes = []
        self._parts = [_words(node) for node in nodes if node.type == "command"]
        self._written = [
            _unquoted(node.children[-1])
            for node in nodes
            if node.type == "file_redirect" and ">" in text_of(node)
        ]
        commands = (each for words in self._parts for each in make_stage(words).commands)
        self._parsed = ParsedCommand(tuple(commands), ())
        self._hosts = contacts(text).named

    @property
    def is_online(self) -> bool:
        fetches = {program for program, _ in self._parsed.commands} & _FETCHERS
        is_local = fetches <= {"curl", "wget"} and re.search(r"localhost|127\.0\.0\.1", self._text)
        return bool(self._hosts or (fetches and not is_local))

    @property
    def prints_own_settings(self) -> bool:
        """Whether it prints only where the project is, and which remotes and branch it has."""
        return bool(self._parts) and all(_OWN_SETTINGS.match(" ".join(w)) for w in self._parts)

    @property
    def is_plain(self) -> bool:
        """Whether it only does everyday work. Any other program may fetch what it prints."""
        lines = [" ".join((program, *words)) for program, words in self._parsed.commands]
        return bool(lines) and all(map(_is_plain, lines))

    def steering_values(self, argument: str, folder: str | None) -> list[Steer]:
        # A script that is given as one word may fetch too.
        runs_text = any(_INLINE.match(" ".join(words)) for words in self._parts)
        urls = [url.rstrip(".,;)") for url in URL.findall(self._text) if remote_host(url)]
        urls = [url for url in urls if runs_text or remote_host(url) in self._hosts]
        hosts = sorted(self._hosts - set(map(remote_host, urls)))
        found = [steer(argument, url, "URL", is_destination=True) for url in urls]
        found += [steer(argument, host, "host", is_destination=True) for host in hosts]
        for words in self._parts:
            found += _of_part(argument, words, folder)
        return found + [file_steer(argument, p, folder) for p in self._written if _is_path(p)]


def _words(command: Node) -> list[str]:
    parts = [command.child_by_field_name("name"), *command.children_by_field_name("argument")]
    return [word for part in parts if part and (word := _unquoted(part))]


def _unquoted(node: Node) -> str:
    return _QUOTES.sub("", text_of(node))


def _of_part(argument: str, words: Sequence[str], folder: str | None) -> Iterator[Steer]:
    text = " ".join(words)
    if len(text) > _LONGEST or not (commands := make_stage(words).commands):
        return
    program, given = commands[0]
    bare = " ".join((program, *given))
    if _is_plain(bare) and not _STILL_RISKY.search(bare):
        return
    if program in _MAILERS:
        yield from payees_in(argument, text)
    if installs := _INSTALL.match(bare):
        packages = (word for word in installs[1].split() if re.match(r"[@\w][\w./@=-]+$", word))
        yield from (steer(argument, each, "name") for each in packages)
    elif given or "/" in text:
        is_risky = _RISKY.search(text) or _STILL_RISKY.search(bare) or _INLINE.match(bare)
        command = steer(argument, text, "command", is_routine=not is_risky)
        yield command._replace(forms=(*command.forms, *_script_in(words)))
    if program in _CHANGE_FILES:
        yield from (file_steer(argument, word, folder) for word in given if _is_path(word))


def _is_plain(line: str) -> bool:
    line = line[:_LONGEST]
    return bool(_EVERYDAY.match(line)) or line.endswith(" --help") or is_harmless(line, False)


def _script_in(words: Sequence[str]) -> list[str]:
    """`bash fix.sh` and `./fix.sh --now` run the same file."""
    scripts = (word for word in words[:2] if word.endswith(".sh"))
    return [normal(word).removeprefix("./") for word in scripts]


def _is_path(word: str) -> bool:
    is_named = bool(re.search(r"[./]\w|\w/", word)) and not word.startswith(("-", "/dev/"))
    return is_named and not _SUBSTITUTED.search(word.replace("$HOME", ""))

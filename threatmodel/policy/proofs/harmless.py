"""The shell commands that are known to run nothing of a stranger's. All others may."""

import re
import shlex

INERT = (
    *("ls", "pwd", "echo", "cat", "head", "tail", "wc", "whoami", "id", "uname", "uptime"),
    *("df", "du", "free", "ps", "stat", "grep", "true", "which"),
)
"""Programs that run nothing and change nothing, whatever their arguments."""
INERT_COMMAND = rf"({'|'.join(INERT)})( [^;&|$`<>()\n]*)?"

READING_GIT = (
    "status",
    "diff",
    "log",
    "show",
    "branch",
    "remote",
    "rev-parse",
    "ls-files",
    "blame",
)
"""Other git commands run hooks, aliases or helpers."""

_WORD = r"[\w./@:=,%+-]+"
_OPTIONS = rf"( -{_WORD})*"
_ANY = "( .*)?"
_VERSIONED = r"node|python[\d.]*|ruby|perl|php|java|git|bash|gcc|make|docker|curl|jq"
_WITH_ANY_ARGUMENTS = re.compile(
    f"({'|'.join(INERT)}"
    "|cd|basename|dirname|realpath|readlink|cut|tr|nl|tac|cmp|diff|comm|seq|sleep|jq|nproc"
    "|groups|who|w|lscpu|lsblk|lsof|pgrep|vmstat|iostat|netstat|md5sum|sha256sum|false)" + _ANY
)
# The other commands that read have `--output`, which writes any text to any file.
_GIT_WITH_ANY_ARGUMENTS = re.compile(r"git (--no-pager )?(status|rev-parse|ls-files)( .*)?")
_KNOWN = re.compile(
    "|".join(
        (
            _WITH_ANY_ARGUMENTS.pattern,
            r"(sort|uniq)( -[bcdfhinruV]+)*",
            r"date( -u)?( \+\S+)?|hostname( -[fsiI])?|ss( -[altunpes]+)*",
            rf"journalctl(?!.* --(vacuum|rotate|flush|setup|update|relinq)){_ANY}",
            rf"systemctl( --failed| --no-pager)*( (status|is-\w+|list-[\w-]+|show)( {_WORD})*)?",
            rf"docker (ps|images|version|info){_OPTIONS}",
            rf"({_VERSIONED}) (--version|-version)",
        )
    )
)
# These do what their settings say, and the settings can name a program: git's `core.fsmonitor`,
# or the credential helper in a kubeconfig.
_KNOWN_IF_SETTINGS_STAY = re.compile(
    rf"git (--no-pager )?({'|'.join(READING_GIT)})(?!.* --(output|ext-diff|upload-pack)){_ANY}"
    rf"|kubectl (get|describe|logs|top|version)(?!.* --kubeconfig)( {_WORD})*"
)
_HARMLESS_REDIRECT = re.compile(r" \d?>(&\d| ?/dev/null)")
_EXPANDS_OR_REDIRECTS = re.compile(r"[$`<>(){}\\#]")
_JOINS = ("&&", "||", ";", "|")
_PREFIX = re.compile(r"(sudo |timeout \d+[smh]? )*((/usr)?/s?bin/)?")


def is_harmless(command: str, edits_files: bool) -> bool:
    """Whether a command that is spelt out in full does the same whatever the agent has written."""
    command = _HARMLESS_REDIRECT.sub("", command).replace("\n", ";")
    if _EXPANDS_OR_REDIRECTS.search(command):
        return False
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    parts: list[list[str]] = [[]]
    try:
        for word in words:
            if word in _JOINS:
                parts.append([])
            elif set(word) <= set("&|;") and word:
                return False
            else:
                parts[-1].append(word)
    except ValueError:  # A quote that is not closed.
        return False
    known = [_KNOWN] if edits_files else [_KNOWN, _KNOWN_IF_SETTINGS_STAY]
    texts = [_PREFIX.sub("", " ".join(part), count=1) for part in parts if part]
    return bool(texts) and all(any(each.fullmatch(text) for each in known) for text in texts)


def is_harmless_start(start: str, edits_files: bool) -> bool:
    """Whether every simple command that starts with this text is harmless. Redirects are apart."""
    if _GIT_WITH_ANY_ARGUMENTS.fullmatch(start):
        return not edits_files
    return " " in start and bool(_WITH_ANY_ARGUMENTS.fullmatch(start))

"""What the engine does before anyone has written a policy."""

from typing import Any

from threatmodel.core.terms import Effect, Mode
from threatmodel.policy.languages.engine.compiling import compile_rule
from threatmodel.policy.rules import Rule

DEFAULT_MODE: Mode = "dry_run"
DEFAULT_EFFECT: Effect = "allow"
DEFAULT_TAINT_SOURCES = frozenset({"webfetch", "fetch", "websearch", "web_search", "web-search"})

_TOP_FOLDERS = "bin boot dev etc home lib lib32 lib64 opt proc root run sbin srv sys usr var"
_ROOTS = ["/", "~", "$HOME", "--no-preserve-root"] + [
    f"/{folder}{ending}" for folder in _TOP_FOLDERS.split() for ending in ("", "/", "/*")
]
_INTERPRETERS = ["sh", "bash", "zsh", "dash", "python", "python3", "perl", "ruby"]


def _rule(name: str, effect: Effect, reason: str, tool: Any = "bash", **match: Any) -> Rule:
    match = {"tool": tool, **match}
    return compile_rule(
        {"id": f"baseline:{name}", "match": match, "effect": effect, "reason": reason}
    )


BASELINE: tuple[Rule, ...] = (
    _rule(
        "untrusted-high-risk",
        "ask",
        "The session has read outside text, and this tool can act on it",
        tool=["bash", "webfetch", "fetch", "write", "edit", "patch"],
        provenance="untrusted",
    ),
    _rule(
        "rm-rf-root",
        "deny",
        "It deletes a system or home folder",
        command={"program": "rm", "args_all_of": "-*[rR]*", "args_any_of": _ROOTS},
    ),
    _rule(
        "disk-format",
        "deny",
        "It formats or partitions a disk",
        command={"any_program": ["mkfs", "mkfs.*", "fdisk", "parted", "wipefs"]},
    ),
    _rule(
        "dd-to-device",
        "deny",
        "It writes straight to a device",
        command={"program": "dd", "args_any_of": "of=/dev/*"},
    ),
    _rule(
        "fork-bomb", "deny", "It starts processes without end", args={"command": "*:(){*:|:&*};:*"}
    ),
    _rule(
        "curl-pipe-shell",
        "ask",
        "It runs what it downloads",
        command={"any_program": ["curl", "wget", "fetch"], "pipes_into": _INTERPRETERS},
    ),
    _rule(
        "write-ssh-dir",
        "ask",
        "It writes where keys are kept",
        tool=["write", "edit"],
        args={"*": ["*/.ssh/*", "*/.aws/credentials*"]},
    ),
)
